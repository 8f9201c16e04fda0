import { setTimeout as sleep } from 'node:timers/promises';
import type { Message } from 'kafkajs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, HAS_SERVERS, KAFKA, Project, retract, until, type Engine } from '../product/project.js';

const PARTITIONS = 4;
const KEYS = 200;
/** Odd, so that record batches and the input end between an update's two records. */
const SIZES = [1, 333, 6001, 2055, 4999];
const ROUND_SENDS = 2;
const LOOK = 'SELECT count(*) AS n_rows, count(DISTINCT k) AS n_keys, sum(n) AS total FROM p_live';

/** The n-th update of a partition's keys, as two records. */
function updateOf(changelog: string, partition: number, n: number): Message[] {
  const own = KEYS / PARTITIONS;
  const [k, version] = [`${partition}-${n % own}`, Math.floor(n / own)];
  const key = JSON.stringify({ k });
  return [
    { key, value: changelog === 'upsert' ? null : retract({ k, n: version - 1 }) },
    { key, value: add({ k, n: version }) },
  ];
}

interface Sight {
  rows: number;
  keys: number;
  updates: number;
}

interface Trial {
  engine: Engine;
  mode?: string;
  changelog?: string;
  updates: number;
  hold?: string | 0;
}

describe.skipIf(!HAS_SERVERS)('a reader that polls the live view', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  /**
   * The first wrong table that the reader sees, or else the final one. The producer waits for the table after each round, with
   * half an update sent to each partition, so that a batch has every chance to end there.
   */
  async function lastSight({ engine, mode, changelog = 'retract', updates, hold = '1h' }: Trial): Promise<Sight> {
    const topic = await topics.create({ partitions: PARTITIONS });
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const batch = { records: 5000, interval: '20ms', hold };
    project.configure({ p: { ...COUNTS, changelog, from: { topic }, into: { engine, mode, table: 'p' }, batch } });
    const own = KEYS / PARTITIONS;
    const logs = Array.from({ length: PARTITIONS }, (_, partition) =>
      Array.from({ length: own + updates / PARTITIONS }, (_, n) =>
        updateOf(changelog, partition, n).slice(n < own ? 1 : 0),
      ).flat(),
    );
    await Promise.all(logs.map((log, partition) => topics.send(topic, partition, log.splice(0, own))));

    let sight: Sight = { rows: KEYS, keys: KEYS, updates: 0 };
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const stop = trueup.follow('p');
      let isDone = false;
      async function poll(): Promise<void> {
        for (; !isDone; await sleep(20)) {
          const [{ n_rows, n_keys, total }] = await project.query(engine, LOOK);
          sight = { rows: Number(n_rows), keys: Number(n_keys), updates: Number(total) };
          isDone ||= sight.rows !== KEYS || sight.keys !== KEYS || sight.updates === updates;
        }
      }
      async function produce(): Promise<void> {
        for (let round = 0; !isDone; round++) {
          const sends = logs.map(async (log, partition) => {
            for (let n = 0; n < ROUND_SENDS && log.length > 0; n++)
              await topics.send(topic, partition, log.splice(0, SIZES[(round + partition + n) % SIZES.length]));
            if (log.length > 0 && log.length % 2 === 0) await topics.send(topic, partition, log.splice(0, 1));
          });
          // So that the reader looks during merges too.
          await Promise.all([...sends, engine === 'clickhouse' && project.query(engine, 'OPTIMIZE TABLE p FINAL')]);
          const sent = updates - logs.reduce((sum, log) => sum + Math.ceil(log.length / 2), 0);
          // With no hold the half updates land, and the reader must not depend on luck to see that.
          await until('the round is applied', () => isDone || (hold !== 0 && sight.updates >= sent));
        }
      }
      await Promise.all([poll(), produce()].map((work) => work.finally(() => (isDone = true)))).finally(stop);
    });
    return sight;
  }

  test.each<Trial>([
    { engine: 'postgres', mode: 'upsert', changelog: 'retract', updates: 100_000 },
    { engine: 'clickhouse', mode: 'sign', changelog: 'retract', updates: 100_000 },
    { engine: 'postgres', mode: 'sign', changelog: 'retract', updates: 10_000 },
    { engine: 'clickhouse', mode: 'upsert', changelog: 'upsert', updates: 10_000 },
  ])('never sees a key missing or doubled in $updates updates under $changelog: $engine, $mode', async (trial) => {
    expect(await lastSight(trial)).toEqual({ rows: KEYS, keys: KEYS, updates: trial.updates });
  });

  test.each(ENGINES)('sees keys go missing from %s with hold: 0', async (engine) => {
    expect((await lastSight({ engine, updates: 10_000, hold: 0 })).keys).toBeLessThan(KEYS);
  });
});

test.skipIf(!HAS_DATABASES)('a growing file is held, audited and resumed in the middle of what was read', async () => {
  const project = await Project.onServers();
  const configure = (hold: string) =>
    project.configure({ p: { ...COUNTS, into: { engine: 'postgres', table: 'p' }, batch: { interval: '5ms', hold } } });
  configure('1h').append('in.jsonl', [add({ k: 'a', n: 1 }), add({ k: 'b', n: 1 }), retract({ k: 'a', n: 1 }), 'bad']);
  await inProcess(project, async (trueup) => {
    const shows = (...rows: object[]) =>
      until(
        'the rows are there',
        async () => String(await trueup.rows('p').catch(() => [])) === String(rows.map((it) => JSON.stringify(it))),
      );
    let stop = trueup.follow('p');
    await shows({ k: 'a', n: 1 }, { k: 'b', n: 1 }).finally(stop);
    expect(await trueup.letters('p')).toEqual([]);
    expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });

    configure('20ms').append('in.jsonl', [add({ k: 'a', n: 2 }), retract({ k: 'b', n: 1 })]);
    stop = trueup.follow('p');
    // The last retraction has no partner.
    await shows({ k: 'a', n: 2 }).finally(stop);
    expect(await trueup.letters('p')).toMatchObject([{ offset: 4 }]);
    expect((await trueup.audit('p')).findings.filter(({ cause }) => cause !== 'rejected')).toEqual([]);
  });
});
