import pg from 'pg';
import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project } from '../product/project.js';
import { configure } from '../schedules/workers.js';
import { queryPostgres } from '../servers/index.js';
import { fillSql } from './grafana.js';
import { scratchReader } from './reader.js';
import { CORRECTNESS, panelsOf } from './shipped.js';

async function warningsOf(url: string, script: string): Promise<string[]> {
  const [client, warnings] = [new pg.Client(url), [] as string[]];
  await client.on('notice', ({ message }) => warnings.push(message ?? '')).connect();
  await client.query(script).finally(() => client.end());
  return warnings;
}

async function withLedger() {
  const project = configure(await Project.onServers(), { p: {} });
  await inProcess(project, (trueup) => trueup.run('p'));
  const ledger = project.settings.postgres!;
  return { project, ledger, ...scratchReader(ledger) };
}

describe.runIf(HAS_DATABASES)("the dashboards' role", () => {
  test('reads every log_ view, reads nothing else, and changes nothing even when it turns read-only off', async () => {
    const { ledger, script, url } = await withLedger();
    expect([await warningsOf(ledger, script), await warningsOf(ledger, script)]).toEqual([[], []]);
    const relations = await queryPostgres<{ name: string }>(
      ledger,
      `SELECT table_schema || '.' || table_name AS name FROM information_schema.tables WHERE table_schema IN ('trueup', 'public')`,
    );
    const names = relations.map(({ name }) => name);
    expect(names).toEqual(expect.arrayContaining(['public.p', 'public.p_live', 'trueup.dead_letters', 'trueup.log_runs']));

    const reader = new pg.Client(url);
    await reader.connect();
    const outcome = (sql: string) =>
      reader.query(sql).then(
        () => 'done',
        ({ code }) => ({ 42501: 'denied', 55000: 'denied', 25006: 'read-only' })[code as number] ?? code,
      );
    try {
      expect(await outcome('CREATE TEMP TABLE t ()')).toBe('read-only');
      await reader.query('SET default_transaction_read_only = off');
      for (const name of names) {
        expect(await outcome(`SELECT FROM ${name}`), name).toBe(name.startsWith('trueup.log_') ? 'done' : 'denied');
        expect(await outcome(`DELETE FROM ${name}`), name).toBe('denied');
      }
      const prune = `INSERT INTO trueup.audit_prunings (pipeline, age) VALUES ('p', '1 second')`;
      for (const sql of [prune, 'CREATE TABLE trueup.t ()', 'CREATE TABLE public.t ()', 'CREATE SCHEMA s']) {
        expect(await outcome(sql), sql).toBe('denied');
      }
      const { rows } = await reader.query(
        `SELECT proname FROM pg_proc WHERE prosecdef AND has_function_privilege(oid, 'EXECUTE')`,
      );
      expect(rows).toEqual([{ proname: 'unfinished_state' }]);
    } finally {
      await reader.end();
    }
  });

  test('is made with a warning of what PUBLIC gives it', async () => {
    const { ledger, script } = await withLedger();
    await queryPostgres(ledger, 'GRANT SELECT (id) ON p TO PUBLIC; GRANT DELETE ON p_marker TO PUBLIC');
    expect(await warningsOf(ledger, script)).toEqual([expect.stringContaining('can also use public.p, public.p_marker.')]);
  });

  test('is not made before there is a ledger', async () => {
    const ledger = (await Project.onServers()).settings.postgres!;
    await expect(queryPostgres(ledger, scratchReader(ledger).script)).rejects.toMatchObject({ hint: 'Run trueup on it first.' });
  });

  test('sees no row where no pipeline is chosen, or a name that looks like SQL', async () => {
    const { project, ledger, script, url } = await withLedger();
    await queryPostgres(ledger, `${script}; DELETE FROM p`);
    await inProcess(project, (trueup) => trueup.audit('p'));
    async function count(...pipeline: string[]) {
      const queries = panelsOf(CORRECTNESS).flatMap(({ targets }) => targets.map(({ rawSql = '' }) => rawSql));
      let rows = 0;
      for (const it of queries)
        rows += (await queryPostgres(url, fillSql(it, { pipeline, fresh: ['1 hour'] }, new Date()))).length;
      return rows;
    }
    expect([await count('p'), await count(), await count("x','p", 'a"b\\', '%')]).toEqual([5, 0, 0]);
  });

  test('sees a failure behind a running audit, and no failure that a verdict has followed', async () => {
    const { ledger, script, url } = await withLedger();
    const histories = {
      first: ['running'],
      hidden: ['match', 'crashed', 'running'],
      over: ['error', 'match', 'running'],
      unsure: ['match', 'inconclusive'],
      wrong: ['drift', 'error'],
    };
    const inserts = Object.entries(histories).flatMap(([name, verdicts]) =>
      verdicts.map(
        (verdict) => `WITH begun AS (INSERT INTO trueup.audit_runs (pipeline) VALUES ('${name}') RETURNING id)
          INSERT INTO trueup.audit_results (run, pipeline, verdict) SELECT id, '${name}', '${verdict}' FROM begun WHERE ${verdict !== 'running'}`,
      ),
    );
    await queryPostgres(ledger, [script, ...inserts].join(';'));
    const variables = { pipeline: Object.keys(histories), fresh: ['1 hour'] };
    const tiles = await queryPostgres(url, fillSql(panelsOf(CORRECTNESS)[0].targets[0].rawSql!, variables, new Date()));
    expect(tiles.map((it) => Object.values(it).join(': '))).toEqual([
      'wrong: drift',
      'unsure: inconclusive',
      'hidden: audit failed',
      'first: no verdict yet',
      'over: match',
    ]);
  });
});
