import { describe, expect, onTestFinished, test } from 'vitest';
import { repairPipeline } from '../../auditor/repair.js';
import { startProxy } from '../servers/index.js';
import { COUNTS } from './counts.js';
import { inProcess, type InProcess } from './in-process.js';
import { add, ENGINES, HAS_DATABASES, POSTGRES, Project, retract, until, type Engine } from './project.js';

const NONE = { sink: 0, rejected: 0, job: 0, late: 0 };
const A1_B2 = [add({ k: 'a', n: 1 }), add({ k: 'b', n: 2 })];

interface Scene {
  project: Project;
  trueup: InProcess;
  /** Changes the pipeline's settings. */
  change(settings: object): void;
  /** Sets the source, which is on the same server. */
  source(query: string): void;
}

/** Applies the messages to a pipeline p, and hands it over. */
async function scene(engine: Engine, messages: readonly unknown[], settings: object, work: (scene: Scene) => Promise<void>) {
  const project = await Project.onServers();
  const change = (more: object) => project.configure({ p: { ...COUNTS, into: { engine, table: 'p' }, ...settings, ...more } });
  const source = (query: string) => change({ audit: { source: { [engine]: project.settings[engine], query } } });
  project.append('in.jsonl', messages);
  await inProcess(change({}), async (trueup) => {
    await trueup.run('p');
    await work({ project, trueup, change, source });
  });
}

describe.skipIf(!HAS_DATABASES).each(ENGINES)('an audit in %s', (engine) => {
  const sign = engine === 'postgres' ? ['', ''] : [', _sign', ', 1'];

  test('finds a row that was deleted and one that was slipped in', () =>
    scene(engine, A1_B2, {}, async ({ project, trueup }) => {
      await project.query(engine, `DELETE FROM p WHERE k = 'a'`);
      await project.query(engine, `INSERT INTO p (k, n${sign[0]}) VALUES ('z', 9${sign[1]})`);
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'drift',
        causes: { ...NONE, sink: 2 },
        findings: [
          { kind: 'missing', key: { k: 'a' }, expected: [{ row: { n: 1 } }], actual: [] },
          { kind: 'extra', key: { k: 'z' }, expected: [], actual: [{ row: { n: 9 } }] },
        ],
      });
    }));

  test('finds a row that landed twice in a table with no key', () =>
    scene(engine, A1_B2, { key: undefined }, async ({ project, trueup }) => {
      await project.query(
        engine,
        engine === 'postgres' ? `UPDATE p SET _sign = 2 WHERE k = 'a'` : `INSERT INTO p SELECT * FROM p WHERE k = 'a'`,
      );
      expect((await trueup.audit('p')).findings).toMatchObject([
        { cause: 'sink', kind: 'extra', key: { k: 'a', n: 1 }, actual: [{ count: 2 }] },
      ]);
    }));

  test('blames the job for a conflict and for a retraction of nothing, until they are resolved', () =>
    scene(engine, [...A1_B2, add({ k: 'a', n: 5 }), retract({ k: 'c', n: 3 })], {}, async ({ project, trueup }) => {
      expect(await trueup.audit('p')).toMatchObject({
        causes: { ...NONE, job: 2 },
        findings: [
          { kind: 'conflict', key: { k: 'a' } },
          { kind: 'unmatched_retraction', key: { k: 'c' }, actual: [{ count: -1 }] },
        ],
      });
      project.append('in.jsonl', [retract({ k: 'a', n: 1 }), add({ k: 'c', n: 3 })]);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 2 });
    }));

  test('tells a key that a dead letter explains from one that the job got wrong', () =>
    scene(engine, [...A1_B2, add({ k: 'c', n: 2 ** 40 })], {}, async ({ trueup, source }) => {
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'drift',
        deadLetters: 1,
        findings: [{ cause: 'rejected', kind: 'dead_letter', key: { k: 'c' } }],
      });
      source(`SELECT 'a' AS k, 1 AS n UNION ALL SELECT 'b', 3 UNION ALL SELECT 'c', ${2 ** 40}`);
      expect(await trueup.audit('p')).toMatchObject({
        causes: { ...NONE, rejected: 1, job: 1 },
        findings: [
          { cause: 'rejected', kind: 'missing', key: { k: 'c' }, expected: [{ row: { n: 2 ** 40 } }] },
          { cause: 'job', kind: 'different', key: { k: 'b' }, columns: ['n'] },
        ],
      });
    }));

  test('does not blame the job while the table lags, but still blames the sink', () =>
    scene(engine, A1_B2.slice(0, 1), {}, async ({ project, trueup, source }) => {
      source(`SELECT 'a' AS k, 1 AS n UNION ALL SELECT 'b', 2`);
      project.append('in.jsonl', A1_B2.slice(1));
      expect(await project.audit('p')).toMatchObject({
        status: 3,
        verdict: 'inconclusive',
        causes: NONE,
        reason: expect.stringMatching(/1 key may be wrong.*caught up/),
      });
      await project.query(engine, `DELETE FROM p WHERE k = 'a'`);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { ...NONE, sink: 1 } });
    }));

  test('decodes each record by the columns that the pipeline had then', () =>
    scene(engine, [add({ k: 'a', n: 1, note: 'ignored' })], { changelog: 'upsert' }, async ({ project, trueup, change }) => {
      change({ columns: { note: 'STRING', k: 'STRING', n: 'BIGINT' } });
      project.append('in.jsonl', [add({ k: 'b', n: 2 ** 40, note: 'kept' })]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(['{"k":"a","n":"1","note":null}', `{"k":"b","n":"${2 ** 40}","note":"kept"}`]);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    }));

  test('counts every wrong key, and lists a thousand', () =>
    scene(
      engine,
      Array.from({ length: 1200 }, (_, n) => add({ k: `k${n}`, n })),
      {},
      async ({ project, trueup }) => {
        await project.query(engine, 'TRUNCATE TABLE p');
        const audit = await trueup.audit('p');
        expect(audit).toMatchObject({ causes: { ...NONE, sink: 1200 }, tableRows: 0 });
        expect(audit.findings).toHaveLength(1000);
        expect((await project.demand('findings', 'p')).stdout).toContain('The log describes 1,000 of these keys');
      },
    ));

  test('is an error in the log, never a match, when the source fails or does not fit', () =>
    scene(engine, [], {}, async ({ project, trueup, source }) => {
      const faults = {
        'SELECT * FROM nowhere': /^audit\.source: .* refused: .*nowhere/,
        [`SELECT 'a' AS k, 1 AS m WHERE 1 = 0`]: /must give one column named n, and it gives: k, m/,
        [`SELECT 'a' AS k, 'one' AS n WHERE 1 = 0`]: /gives n as (text|String), and the column is INT\. Cast it/,
      };
      for (const [query, message] of Object.entries(faults)) {
        source(query);
        await expect(trueup.audit('p')).rejects.toThrow(message);
      }
      expect(await project.audit('p')).toMatchObject({ status: 2, verdict: 'error' });
      expect((await project.json('log', '--json')).map(({ verdict }) => verdict)).toEqual(Array(4).fill('error'));
    }));

  test('never rounds a value of the source to make it fit', () =>
    scene(engine, A1_B2.slice(0, 1), {}, async ({ trueup, source }) => {
      source(`SELECT 'a' AS K, CAST('1.00' AS Decimal(5, 2)) AS N, 'unused' AS other`);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      source(`SELECT 'a' AS k, CAST('1.01' AS Decimal(5, 2)) AS n`);
      expect((await trueup.audit('p')).findings).toMatchObject([{ cause: 'job', expected: [{ row: { n: '1.01' } }] }]);
    }));
});

describe.skipIf(!HAS_DATABASES)('an audit', () => {
  test('says that the pipeline has halted', () =>
    scene('postgres', A1_B2, { on_bad_record: 'stop' }, async ({ project, trueup }) => {
      project.append('in.jsonl', ['oops']);
      await expect(trueup.run('p')).rejects.toThrow();
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', reason: expect.stringContaining('has halted') });
    }));

  test('cannot write to its source', () =>
    scene('postgres', [], {}, async ({ project, trueup, source }) => {
      await project.query('postgres', 'CREATE SEQUENCE counter');
      source(`SELECT 'a' AS k, nextval('counter') AS n`);
      await expect(trueup.audit('p')).rejects.toThrow(/read-only transaction/);
    }));

  test('writes a log that nobody can change', () =>
    scene('postgres', [], {}, async ({ project, trueup }) => {
      await trueup.audit('p');
      for (const statement of [
        `UPDATE trueup.audit_results SET verdict = 'drift'`,
        'DELETE FROM trueup.audit_runs',
        'TRUNCATE trueup.audit_findings',
      ]) {
        await expect(project.query('postgres', statement)).rejects.toThrow(/append-only/);
      }
    }));

  test('sees a row that is still live because its retraction was stored beside it', () =>
    scene('postgres', A1_B2, { key: undefined }, async ({ project, trueup }) => {
      await project.query('postgres', `UPDATE p SET _row_hash = gen_random_uuid() WHERE k = 'a'`);
      project.append('in.jsonl', [retract({ k: 'a', n: 1 }), retract({ k: 'c', n: 3 })]);
      await trueup.run('p');
      expect(await project.query('postgres', 'SELECT k FROM p_live ORDER BY k')).toEqual([{ k: 'a' }, { k: 'b' }]);
      expect((await trueup.audit('p')).findings).toMatchObject([
        { cause: 'sink', kind: 'extra', key: { k: 'a' }, actual: [{ count: 1 }] },
        { cause: 'job', kind: 'unmatched_retraction', key: { k: 'c' } },
      ]);
      await repairPipeline(trueup.context, trueup.pipeline('p'), { causes: ['sink'], trigger: 'manual' });
      expect(await project.query('postgres', 'SELECT k FROM p_live')).toEqual([{ k: 'b' }]);
      expect(await trueup.audit('p')).toMatchObject({ causes: { ...NONE, job: 1 } });
    }));

  test('leaves no copy of the table in ClickHouse', () =>
    scene('clickhouse', A1_B2, {}, async ({ project, trueup }) => {
      await trueup.audit('p');
      expect(await project.query('clickhouse', 'SHOW TABLES')).toEqual([{ name: 'p' }, { name: 'p_live' }, { name: 'p_marker' }]);
    }));

  test('does not take bytes that are not UTF-8 for the replacement character', () =>
    scene(
      'clickhouse',
      [add({ k: 'a', s: '\ufffd' })],
      { columns: { k: 'STRING', s: 'STRING' } },
      async ({ project, trueup }) => {
        await project.query('clickhouse', `ALTER TABLE p UPDATE s = unhex('FF') WHERE 1 SETTINGS mutations_sync = 2`);
        await expect(trueup.audit('p')).rejects.toThrow(/not UTF-8/);
      },
    ));

  test('keeps the first half of a line that went on after it was read', () =>
    scene('postgres', [], {}, async ({ project, trueup }) => {
      project.write('in.jsonl', A1_B2[0]);
      await trueup.run('p');
      project.append('in.jsonl', ['oops']);
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ causes: { ...NONE, rejected: 1 }, tableRows: 1 });
    }));

  test('reads a query that ends in a semicolon and comments', () =>
    scene('postgres', A1_B2.slice(0, 1), {}, async ({ trueup, source }) => {
      source(`SELECT 'a' AS k, 1 AS n; -- ${'-'.repeat(100)}\r\n-- don't edit\n`);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      source(`SELECT 'a' AS k, 1 AS n; -- ${'-'.repeat(100)}\nSELECT 2`);
      await expect(trueup.audit('p')).rejects.toThrow(/more than one statement/);
    }));

  test('waits for another, and folds nothing twice if that one has lost its turn', () =>
    scene('postgres', A1_B2, {}, async ({ project, trueup }) => {
      const proxy = await startProxy(Number(new URL(POSTGRES).port));
      onTestFinished(() => proxy.close());
      const pipelines = { p: { ...COUNTS, into: { engine: 'postgres', table: 'p' } } };
      let release = undefined as (() => void) | undefined;
      proxy.trap({ match: /min\(record_offset\)/, before: () => new Promise<void>((resolve) => (release = resolve)) });
      const slow = project.configure(pipelines, { postgres: proxy.reroute(project.settings.postgres!) }).start('audit');
      await until('the first audit is folding', () => release);

      const next = project.configure(pipelines).start('audit');
      await until('the second audit waits', () => next.log().includes('Waiting for another audit'));
      await project.query(
        'postgres',
        `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database ON oid = database
         WHERE locktype = 'advisory' AND granted AND datname = current_database()`,
      );
      expect(await next.ended).toMatchObject({ status: 0 });
      release?.();
      expect(await slow.ended).toMatchObject({ status: 2, log: expect.stringContaining('overtaken') });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 2 });
    }));
});
