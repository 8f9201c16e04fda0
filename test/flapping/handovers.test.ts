import { describe, expect, test } from 'vitest';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { COUNTS } from '../product/counts.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, Project, retract, until } from '../product/project.js';
import { lines } from '../product/sinks.js';

// In a sign table a record that lands twice, or never, leaves a trace.
const HOLDING = { ...COUNTS, into: { engine: 'postgres', mode: 'sign', table: 'p' }, batch: { interval: '5ms', hold: '1h' } };

const shows = (trueup: InProcess, ...rows: object[]) =>
  until('the rows are there', async () => String(await trueup.rows('p').catch(() => [])) === String(lines(...rows)));

describe.skipIf(!HAS_SERVERS)('a retraction that is held', () => {
  const topics = useTopics();

  test('goes to the next owner of its partition, and lands there with its add', async () => {
    const topic = await topics().create({ partitions: 2 });
    const { project, group } = await projectOnKafka();
    project.configure({ p: { ...HOLDING, from: { topic } } });
    const rowsAt = (n: number) => ['a', 'b'].map((k) => ({ k, n }));
    const send = (n: number, ...kinds: (typeof add)[]) =>
      Promise.all(
        rowsAt(n).map((row, partition) =>
          topics().send(
            topic,
            partition,
            kinds.map((kind) => kind(row)),
          ),
        ),
      );
    async function isShared() {
      const [{ state, members }] = (await topics().admin.describeGroups([group])).groups;
      return state === 'Stable' && members.length === 2;
    }

    await send(0, add);
    await inProcess(project, (first) =>
      inProcess(project, async (second) => {
        await first.run('p');
        await send(0, retract);
        await send(1, add, retract);
        const stops = [first.follow('p')];
        try {
          await shows(first, ...rowsAt(1));
          stops.push(second.follow('p'));
          await until('the second worker has a partition', isShared);
          expect(await first.rows('p')).toEqual(lines(...rowsAt(1)));
          await send(2, add, retract);
          await shows(first, ...rowsAt(2));
          await stops[0]();
          expect(await first.rows('p')).toEqual(lines(...rowsAt(2)));
          await send(3, add);
          await shows(first, ...rowsAt(3));
        } finally {
          await Promise.all(stops.map((stop) => stop()));
        }
        expect(await first.audit('p')).toMatchObject({ verdict: 'match' });
      }),
    );
  });

  test('counts once if another worker has committed it meanwhile', async () => {
    const project = (await Project.onServers()).configure({ p: HOLDING });
    project.append('in.jsonl', [add({ k: 'a', n: 1 }), retract({ k: 'a', n: 1 })]);
    await inProcess(project, async (trueup) => {
      const stop = trueup.follow('p');
      try {
        await shows(trueup, { k: 'a', n: 1 });
        expect(await trueup.run('p')).toMatchObject({ records: 1 });
        project.append('in.jsonl', [add({ k: 'a', n: 2 })]);
        await shows(trueup, { k: 'a', n: 2 });
      } finally {
        await stop();
      }
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });
});
