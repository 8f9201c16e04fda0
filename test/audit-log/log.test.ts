import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { withFold } from '../../auditor/fold.js';
import { SILENT } from '../../runtime/log.js';
import {
  failRun,
  finishRun,
  pruneLog,
  readRuns,
  startRun,
  type AuditResult,
  type Verdict,
} from '../../store/ledger/audit-log.js';
import { logRepair, logRepairPage, readRepairs } from '../../store/ledger/audit-repairs.js';
import { logLateEvents } from '../../store/ledger/late-events.js';
import type { Postgres } from '../../store/postgres/postgres.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project, until } from '../product/project.js';

const DOC = readFileSync(new URL('../../docs/audit-log.md', import.meta.url), 'utf8');
const STATEMENTS = [...DOC.matchAll(/```sql\n(.*?)```/gs)].map((it) => it[1]);
const PIPELINES = { p: { ...COUNTS, into: { engine: 'postgres', table: 'p' } } };
const DAY_MS = 86_400_000;

const RESULT: AuditResult = {
  verdict: 'drift',
  reason: null,
  causes: { sink: 1, rejected: 2, job: 3, late: 4 },
  batch: 5,
  positions: { 0: 6 },
  tableRows: 7,
  sourceRows: 8,
  deadLetters: 9,
  unsettled: 10,
  corrections: 11,
  period: { fromMs: 1_700_000_000_123, toMs: 1_700_000_001_000 },
  patterns: ['sink: only missing rows'],
};
const FINDING = {
  cause: 'unsettled',
  kind: 'missing',
  key: '{"k":"\\u0000"}',
  expected: '[]',
  actual: '[]',
  columns: [],
  corrected: true,
} as const;

async function withLedger(work: (postgres: Postgres) => Promise<void>): Promise<void> {
  const project = (await Project.onServers()).configure(PIPELINES);
  await inProcess(project, async ({ context }) => work(await context.stores.ledger()));
}

async function logRun(postgres: Postgres, pipeline: string, verdict: Verdict | 'error', daysAgo = 0): Promise<number> {
  const [{ id }] = await postgres.query<{ id: number }>(
    `INSERT INTO trueup.audit_runs (pipeline, started_at) VALUES ($1, now() - $2 * interval '1 day') RETURNING id`,
    [pipeline, daysAgo],
  );
  await (verdict === 'error' ? failRun(postgres, id, 'no\0') : finishRun(postgres, id, { ...RESULT, verdict }, [FINDING]));
  return id;
}

const column = async (postgres: Postgres, query: string) => (await postgres.query(query)).map((row) => Object.values(row)[0]);
const verdicts = async (postgres: Postgres) => (await readRuns(postgres, ['p'], 9)).map((run) => run.verdict);

describe.skipIf(!HAS_DATABASES)('the audit log', () => {
  test('gives back a result as it was, and what followed each repair', () =>
    withLedger(async (postgres) => {
      const run = await logRun(postgres, 'p', 'drift');
      expect(await readRuns(postgres, ['p'], 1)).toMatchObject([RESULT]);

      await logRepair(postgres, 'p', { kind: 'repair', run, isAutomatic: true, refusal: 'Too many.' });
      const repair = await logRepair(postgres, 'p', { kind: 'repair', run, isAutomatic: false });
      const page = { mended: 3, corrected: 2, skipped: 1 };
      await logRepairPage(postgres, repair, page);
      await logRepairPage(postgres, repair, page);
      const cutOff = postgres.transaction({}, (sql) => logRepairPage(sql, repair, page).then(() => sql.query('SELECT 1 / 0')));
      await expect(cutOff).rejects.toThrow('division');
      await logRun(postgres, 'q', 'drift');
      await logRun(postgres, 'p', 'error');
      const next = await logRun(postgres, 'p', 'match');
      await logRepair(postgres, 'p', { kind: 'rebuild', rows: 7, offsets: { 0: 5 } });
      await logRun(postgres, 'q', 'match');
      expect(await readRepairs(postgres, ['p'], 9)).toMatchObject([
        { kind: 'rebuild', run: null, mended: null, table_rows: 7, offsets: { 0: 5 }, next_run: null },
        { run, automatic: false, mended: 6, corrected: 4, skipped: 2, next_run: next, next_verdict: 'match' },
        { run, automatic: true, refusal: 'Too many.', mended: 0, next_run: null },
      ]);
    }));

  test('has the views that its page lists, for a role that may read nothing else', () =>
    withLedger(async (postgres) => {
      const sections = [...DOC.matchAll(/^### `trueup\.(\w+)`(.*?)(?=^#)/gms)];
      const listed = sections.flatMap(([, view, text]) =>
        [...text.matchAll(/^\| (`.*?`) \| (\w+) \|/gm)].flatMap(([, names, type]) =>
          names.split(', ').map((name) => `${view} ${name.slice(1, -1)} ${type}`),
        ),
      );
      const real = await column(
        postgres,
        `SELECT concat_ws(' ', table_name, column_name, CASE WHEN data_type LIKE '% %' THEN udt_name::text ELSE data_type END)
         FROM information_schema.columns JOIN information_schema.views USING (table_schema, table_name) WHERE table_schema = 'trueup'`,
      );
      expect(listed.sort()).toEqual(real.sort());

      const [match, drift] = [await logRun(postgres, 'p', 'match'), await logRun(postgres, 'p', 'drift')];
      await logRepair(postgres, 'p', { kind: 'restart_fold', rows: 1 });
      await logRun(postgres, 'q', 'error');
      const late = { partition: 0, offset: 1, digest: '0'.repeat(32), event: '{}', startMs: 0, endMs: 1, lateMs: 2 };
      await logLateEvents(postgres, 'p', 'topic late', [late]);
      const running = await startRun(postgres, 'p');
      // A role that is built in and has no rights here: one of the test's own would outlive its database.
      const role = 'pg_signal_backend';
      const [grants, ...examples] = STATEMENTS.filter((it) => it.includes('log_'));
      await postgres.transaction({}, (sql) => sql.script(grants.replaceAll('grafana', role)));
      const ask = (query: string) =>
        postgres.transaction({}, (sql) => sql.script(`SET LOCAL ROLE ${role}`).then(() => sql.query(query)));
      expect(await ask('SELECT * FROM trueup.log_verdicts ORDER BY pipeline')).toMatchObject([
        {
          run: drift,
          job: 3,
          last_run: running,
          last_run_verdict: 'running',
          last_match_run: match,
          last_match_age_seconds: expect.any(Number),
        },
        { pipeline: 'q', verdict: null, sink: null, last_run_verdict: 'error', last_match_age_seconds: null },
      ]);
      for (const query of [...examples, ...sections.map(([, view]) => `SELECT * FROM trueup.${view}`)]) {
        // Only a running pipeline fills that one.
        expect((await ask(query)).length > 0, query).toBe(!query.endsWith('log_windows'));
      }
      await expect(ask('SELECT FROM trueup.audit_runs')).rejects.toThrow('permission denied');
      await expect(ask(STATEMENTS.at(-1) ?? '')).rejects.toThrow('permission denied');
    }));

  test('refuses every change, and prunes only whole old runs that are not the latest of their kind', () =>
    withLedger(async (postgres) => {
      const old = [];
      for (const verdict of ['match', 'match', 'drift', 'drift', 'error', 'error'] as const)
        old.push(await logRun(postgres, 'p', verdict, 9));
      const others = [
        await logRun(postgres, 'q', 'drift', 9),
        await logRun(postgres, 'q', 'drift', 1),
        await logRun(postgres, 'q', 'drift'),
      ];
      await postgres.query(
        `INSERT INTO trueup.audit_repairs (pipeline, started_at, kind, automatic, after_run)
         SELECT 'p', now() - interval '9 days', 'repair', false, unnest(ARRAY[${old[2]}, ${old[5]}])`,
      );
      for (const repair of [1, 2]) await logRepairPage(postgres, repair, { mended: 1, corrected: 0, skipped: 0 });
      const runs = () => column(postgres, 'SELECT run FROM trueup.log_runs ORDER BY run');

      await pruneLog(postgres, 'p', 10 * DAY_MS);
      await pruneLog(postgres, 'p', Number.MAX_SAFE_INTEGER);
      expect(await runs()).toEqual([...old, ...others]);
      await pruneLog(postgres, 'p', 2 * DAY_MS);
      expect(await runs()).toEqual([old[1], old[3], old[5], ...others]);
      await pruneLog(postgres, 'q', 2 * DAY_MS);
      expect(await runs()).toEqual([old[1], old[3], old[5], others[1], others[2]]);
      expect(await column(postgres, 'SELECT run FROM trueup.audit_findings ORDER BY run')).toEqual([
        old[1],
        old[3],
        ...others.slice(1),
      ]);
      expect(await column(postgres, 'SELECT repair FROM trueup.audit_repair_pages')).toEqual([2]);
      expect(await column(postgres, 'SELECT pipeline FROM trueup.audit_prunings ORDER BY 1')).toEqual(['p', 'q']);
      await expect(pruneLog(postgres, 'q', -DAY_MS)).rejects.toThrow('check constraint');

      const tables = await postgres.query<{ name: string; last: string }>(
        `SELECT table_name AS name, max(column_name::text) AS last FROM information_schema.columns
         WHERE table_schema = 'trueup' AND table_name LIKE 'audit\\_%' GROUP BY 1`,
      );
      expect(tables).toHaveLength(7);
      for (const { name, last } of tables) {
        for (const change of [
          `UPDATE trueup.${name} SET ${last} = ${last}`,
          `DELETE FROM trueup.${name}`,
          `TRUNCATE trueup.${name} CASCADE`,
        ]) {
          await expect(postgres.query(change), change).rejects.toThrow(`${name} is append-only`);
        }
      }
    }));

  test('does not take the next holder of the lock for the run that had it', () =>
    withLedger(async (postgres) => {
      const first = await withFold(postgres, 'p', SILENT, async () => {
        const run = await startRun(postgres, 'p');
        expect(await verdicts(postgres)).toEqual(['running']);
        return run;
      });
      await withFold(postgres, 'p', SILENT, async () => {
        expect(await verdicts(postgres)).toEqual(['crashed']);
        await startRun(postgres, 'p');
        expect(await verdicts(postgres)).toEqual(['running', 'crashed']);
      });
      await expect(finishRun(postgres, first, RESULT, [FINDING])).rejects.toThrow('lost its lock');
      expect(await column(postgres, 'SELECT run FROM trueup.audit_findings')).toEqual([]);
    }));

  test('does not call a run crashed that ends while the view is being read', () =>
    withLedger(async (postgres) => {
      let reading: Promise<unknown[]> | undefined;
      await postgres.transaction({}, async (gate) => {
        await gate.query('SELECT pg_advisory_xact_lock(1)');
        await withFold(postgres, 'p', SILENT, async () => {
          const run = await startRun(postgres, 'p');
          reading = column(postgres, `SELECT verdict FROM trueup.log_runs WHERE (SELECT pg_advisory_xact_lock(1)::text) = ''`);
          const waiters = `SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'`;
          await until('the reader has its snapshot', async () => (await column(postgres, waiters)).length > 0);
          await finishRun(postgres, run, RESULT, []);
        });
      });
      expect(await reading).toEqual(['running']);
    }));
});

test('on embedded Postgres a run has crashed once its process is gone, and old runs are pruned', async () => {
  const project = new Project().configure(PIPELINES);
  await inProcess(project, async ({ context }) => {
    const postgres = await context.stores.ledger();
    await logRun(postgres, 'p', 'drift', 9);
    await startRun(postgres, 'p');
    expect(await verdicts(postgres)).toEqual(['running', 'drift']);
  });
  await inProcess(project, async ({ context }) => {
    const postgres = await context.stores.ledger();
    expect(await verdicts(postgres)).toEqual(['crashed', 'drift']);
    await finishRun(postgres, await startRun(postgres, 'p'), RESULT, [FINDING]);
    await pruneLog(postgres, 'p', DAY_MS);
    expect(await column(postgres, 'SELECT verdict FROM trueup.audit_results ORDER BY run')).toEqual(['crashed', 'drift']);
  });
});
