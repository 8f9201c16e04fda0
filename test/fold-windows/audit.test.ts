import { describe, expect, test } from 'vitest';
import { createFolder } from '../../auditor/fold.js';
import { restartFold } from '../../auditor/restart.js';
import { STEP_FIRINGS } from '../../auditor/step.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { readPositions } from '../../store/ledger/positions.js';
import { projectOnKafka, useTopics } from '../faults/on-kafka.js';
import { anyPane, dumpOf, expectedRows, keyJson, model, pane, RULES, settingsOf, valueOf, type Pane } from '../panes/model.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, Project, until } from '../product/project.js';
import { SINKS, TRUNCATE } from '../product/sinks.js';
import { rebuild } from '../rebuild/rebuilding.js';
import { repair, vandal } from '../repair/repairing.js';
import { chunked, draw, exactly, realFirings } from './streams.js';

const [DELTA, MERGING, BOTH] = RULES;
const INTO = { engine: 'postgres', table: 'p' };
const MATCH = { verdict: 'match' };

describe.skipIf(!HAS_SERVERS)('an audit of deltas and merging sessions', () => {
  const topics = useTopics();
  const send = (topic: string, partition: number, panes: readonly Pane[]) =>
    topics().send(
      topic,
      partition,
      panes.map((it) => ({ key: keyJson(it), value: valueOf(it) })),
    );

  // Each rule meets both engines.
  const CASES = [
    ...SINKS.map((sink, s) => ({ sink, ...sink, ...[DELTA, MERGING, MERGING, DELTA][s] })),
    ...SINKS.filter(({ mode }) => mode === 'upsert').map((sink) => ({ sink, ...sink, ...BOTH })),
  ];

  test.each(CASES)('goes on from a repair and from a restart: $changelog, $merging, $engine $mode', async (it) => {
    const project = (await Project.onServers()).configure({ p: { ...settingsOf(it), into: { ...it.sink, table: 'p' } } });
    const [first, second, third] = chunked(draw(exactly(anyPane, 300)), 100);
    const panes: Pane[] = [];
    await inProcess(project, async (trueup) => {
      async function feed(more: readonly Pane[]) {
        project.append('in.kcat', dumpOf(more, panes.length));
        panes.push(...more);
        await trueup.run('p');
        expect(await trueup.rows('p')).toEqual(expectedRows(it, panes));
      }
      await feed([...first, pane('kept', 0, 9, 1, 1), pane('kept', 2, 3, 2, 1), pane('edited', 0, 9, 4, 1)]);
      await vandal(project, it.engine).remove(`k = 'a'`);
      await vandal(project, it.engine).edit('n = 99', `k = 'edited'`);
      const sink = model(it, panes).filter(({ k }) => k === 'a' || k === 'edited').length;
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { sink, job: 0 } });
      expect(await repair(trueup)).toMatchObject({ mended: { sink } });

      await feed([...second, pane('edited', 1, 2, 8, 0), pane('edited', 3, 4, 16, 1)]);
      expect(await trueup.audit('p')).toMatchObject(MATCH);
      await restartFold(trueup.context, trueup.pipeline('p'));
      await feed([...third, pane('kept', 4, 5, 32, 0), pane('kept', 6, 7, 64, 1)]);
      expect(await trueup.audit('p')).toMatchObject(MATCH);
    });
  });

  test.each(RULES)("matches a topic that spreads a key's firings over partitions: $changelog, $merging", async (rule) => {
    const topic = await topics().create({ partitions: 3 });
    const { project } = await projectOnKafka();
    project.configure({ p: { ...settingsOf(rule), from: { topic }, into: INTO } });
    const panes = realFirings(rule, 200).map((it, i) =>
      rule.changelog === 'delta' ? { ...it, partition: i % 3, values: { ...it.values!, note: null } } : it,
    );
    await inProcess(project, async (trueup) => {
      for (const partition of [2, 1, 0]) {
        const own = panes.filter((it) => it.partition === partition);
        await send(topic, partition, own);
        await trueup.run('p');
      }
      expect(await trueup.rows('p')).toEqual(expectedRows(rule, panes));
      expect(await trueup.audit('p')).toMatchObject(MATCH);
    });
  });

  test('does not bring back a session whose successor compaction has left only the tombstone of', async () => {
    const config = { 'cleanup.policy': 'compact', 'segment.ms': 1, 'min.cleanable.dirty.ratio': 0 };
    const topic = await topics().create({ config });
    const { project } = await projectOnKafka();
    project.configure({ p: { ...settingsOf(MERGING), from: { topic }, into: INTO } });
    await inProcess(project, async (trueup) => {
      await send(topic, 0, [pane('a', 0, 3, 1), pane('b', 1, 2, 2)]);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject(MATCH);
      await send(topic, 0, [pane('a', 0, 9, 3), pane('b', 0, 9, 4)]);
      await trueup.run('p');
      await send(topic, 0, [pane('a', 0, 9, null), pane('b', 0, 9, 5)]);
      const source = await trueup.context.source(trueup.pipeline('p'));
      const { partitions } = await source.survey(new Map());
      const range = { from: { ...partitions.get(0)!.start, offset: 2 }, to: 4 };
      await until('the broker has compacted the topic', async () => {
        await send(topic, 0, [pane('filler', 0, 1, 0)]);
        let left = 0;
        for await (const { messages } of source.read(new Map([[0, range]]), new AbortController().signal)) left += messages.count;
        return left === 0;
      });
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(expectedRows(MERGING, [pane('b', 0, 9, 5), pane('filler', 0, 1, 0)]));
      expect(await trueup.audit('p')).toMatchObject(MATCH);
    });
  });

  test('folds a long chunk of firings in several steps, each firing once', async () => {
    const settings = { ...settingsOf(BOTH), from: { file: 'in' }, into: INTO };
    const project = (await Project.onServers()).configure({ p: settings });
    const panes = Array.from({ length: STEP_FIRINGS + 10 }, (_, i) => pane(`k${i % 500}`, 0, i, 1));
    project.append('in', panes.map(valueOf));
    await inProcess(project, async ({ run, audit, context, pipeline }) => {
      await run('p');
      const [postgres, source, steps] = [await context.stores.ledger(), await context.source(pipeline('p')), new Array<number>()];
      const entry = await requireEntry(postgres, 'p');
      const folder = createFolder(entry, source, context.log, undefined, async (_, { count }) => void steps.push(count));
      await folder.advance((work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));
      expect(steps).toEqual([STEP_FIRINGS, 10]);
      expect(await audit('p')).toMatchObject(MATCH);
    });
  });

  test.each([DELTA, MERGING])('blames nobody once records have expired unread, until a restart: $changelog', async (rule) => {
    const topic = await topics().create();
    const { project } = await projectOnKafka();
    project.configure({ p: { ...settingsOf(rule), from: { topic }, into: INTO } });
    const [first, later] = [
      [pane('a', 1, 2, 1), pane('b', 1, 2, 2), pane('a', 1, 2, 4)],
      [pane('a', 1, 2, 8), pane('b', 0, 3, 16)],
    ];
    await inProcess(project, async (trueup) => {
      await send(topic, 0, first);
      await trueup.run('p');
      await topics().admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '2' }] });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', causes: { sink: 0 } });
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 0 } });
      await expect(rebuild(trueup, 'p')).rejects.toThrow('has expired');

      await restartFold(trueup.context, trueup.pipeline('p'));
      await send(topic, 0, later);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(expectedRows(rule, [...first, ...later]));
      expect(await trueup.audit('p')).toMatchObject(MATCH);
    });
  });

  test('on embedded engines goes through a truncate, and through columns that are added and widened', async () => {
    const [starts, ends] = ['2026-03-01 10:00:00', '2026-03-01 10:00:01'];
    const columns = { starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)', n: 'INT' };
    const settings = { ...settingsOf(BOTH), format: 'debezium-json', from: { file: 'in' }, key: ['starts', 'ends'], into: INTO };
    const p = { ...settings, sum: ['n'], columns, on_truncate: 'apply' };
    const project = new Project().configure({ p, c: { ...p, into: { engine: 'clickhouse', table: 'c' } } });
    await inProcess(project, async (trueup) => {
      for (const messages of [
        [add({ starts, ends, n: 1 })],
        [TRUNCATE, add({ starts, ends, n: 1 }), add({ starts, ends, n: 1 })],
      ]) {
        project.append('in', messages);
        for (const name of ['p', 'c']) await trueup.run(name);
        expect(await trueup.audit('p')).toMatchObject(MATCH);
      }
      expect(await trueup.audit('c')).toMatchObject(MATCH);
      const wider = { amount: 'DECIMAL(9,2)', starts: 'TIMESTAMP(6)', ends: 'TIMESTAMP(6)', n: 'DECIMAL(20,1)' };
      project.configure({ p: { ...settings, columns: wider, sum: ['amount', 'n'] } });
      // The last is a microsecond short of containing the one before.
      project.append('in', [
        add({ starts, ends: `${ends}.000002`, n: 0.5, amount: 0.25 }),
        add({ starts, ends: `${ends}.000002`, n: 0.5, amount: 0.25 }),
        add({ starts: '2026-03-01 09:00:00', ends: `${ends}.000001` }),
      ]);
      await trueup.run('p');
      expect((await trueup.rows('p')).map((it) => JSON.parse(it))).toMatchObject([
        { n: null, amount: null },
        { n: '3.0', amount: '0.50' },
      ]);
      expect(await trueup.audit('p')).toMatchObject(MATCH);
    });
  });

  test.each([MERGING, BOTH])('lays what a rejected firing would have merged at its door, under $changelog', async (rule) => {
    const project = await Project.onServers();
    const columns = { k: 'STRING', starts: 'BIGINT', ends: 'BIGINT', n: 'INT' };
    const isDelta = rule.changelog === 'delta';
    const query = `SELECT k, 0 AS starts, 9 AS ends, 7 AS n FROM unnest(ARRAY['a', 'b']) k`;
    const audit = { source: { postgres: project.settings.postgres, query } };
    project.configure({
      p: { ...settingsOf(rule), ...(isDelta && { sum: ['n'] }), columns, from: { file: 'in' }, into: INTO, audit },
    });
    project.append('in', [
      ...[
        { k: 'a', starts: 1, ends: 2, n: 1 },
        { k: 'a', starts: 0, ends: 9, n: 'many' },
        { k: 'a', starts: 8, ends: 10, n: 1 },
      ],
      ...[
        { k: 'b', starts: 1, ends: 2, n: 'many' },
        { k: 'b', starts: 0, ends: 9, n: 6 },
      ],
    ]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      // Only a delta is missed by the session that has replaced it.
      expect(await trueup.audit('p')).toMatchObject({ causes: isDelta ? { rejected: 4, job: 1 } : { rejected: 3, job: 2 } });
    });
  });
});
