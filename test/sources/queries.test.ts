import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project, type Engine } from '../product/project.js';
import { check, COUNT, counting, countsOf, eventsOf } from './counting.js';

const AS_WRITTEN = [
  `${COUNT}; -- it's the end; really\n/* so; /* it */ is */`,
  'WITH each AS (SELECT e.k FROM events AS e) SELECT k, count(*) AS n FROM each GROUP BY k',
  "WITH events AS (SELECT k FROM events WHERE k <> ':from;') SELECT events.k AS k, count(*) AS n FROM events GROUP BY events.k",
  'SELECT a.k AS k, max(b.n) AS n FROM events a JOIN (SELECT k, count(*) AS n FROM events GROUP BY k) b ON a.k = b.k GROUP BY a.k',
  "SELECT k, count(*) AS n FROM events WHERE k = 'a' GROUP BY k UNION ALL SELECT k, count(*) AS n FROM events WHERE k IN (SELECT k FROM events WHERE k <> 'a') GROUP BY k",
];

const ENDLESS = 'SELECT k, sum(sipHash64(number) % 2) AS n FROM system.numbers, events GROUP BY k';

/** One engine serves all of it, since an embedded one takes seconds to make. */
async function tryQueries(project: Project, engine: Engine): Promise<void> {
  const ask = (query: string, more = {}) =>
    project.configure({ p: counting('p', engine, { query, ...more }), other: counting('other', engine) });
  project.append('p-events.jsonl', eventsOf('aabac'));
  project.append('p.jsonl', countsOf('aabac'));
  project.append('other-events.jsonl', eventsOf('az'));
  project.append('other.jsonl', countsOf('az'));
  await inProcess(ask(COUNT), async (trueup) => {
    const sql = (statement: string) => trueup.context.stores.print(engine, statement);
    const audit = (query: string, more = {}) => (ask(query, more), trueup.audit('p'));
    await sql(`CREATE TABLE events (k text) ${engine === 'clickhouse' ? 'ENGINE = Memory' : ''}`);
    await sql("INSERT INTO events VALUES ('decoy')");
    for (const name of ['other', 'p']) await trueup.run(name);
    expect(await check(trueup, 'p')).not.toContain('error');
    expect(await (await trueup.context.stores.ledger()).query('SELECT FROM trueup.event_tables')).toEqual([]);
    expect(await trueup.audit('other')).toMatchObject({ verdict: 'match' });
    for (const query of AS_WRITTEN) expect(await audit(query), query).toMatchObject({ verdict: 'match', sourceRows: 3 });

    // The rows of the table and of the source are read side by side.
    const { causes, findings } = await audit("SELECT k, count(*) + 1 AS n FROM events WHERE k <> 'c' GROUP BY k");
    expect(causes).toMatchObject({ job: 3, sink: 0 });
    expect(findings).toHaveLength(3);

    await expect(audit('SELECT k FROM events')).rejects.toThrow('audit.source: The query must give one column named n');
    expect(await check(trueup, 'p')).toContain('error: audit.source: The query must give one column named n');
    await expect(audit('DELETE FROM events')).rejects.toThrow(/^audit.source: .* refused/);
    if (engine === 'postgres') {
      await sql("CREATE FUNCTION spoil() RETURNS bigint LANGUAGE sql AS 'DELETE FROM public.events RETURNING 1'");
      await expect(audit('SELECT k, spoil() AS n FROM events')).rejects.toThrow('audit.source: The query must only read');
      const gone = 'WITH gone AS (DELETE FROM public.events RETURNING k) SELECT k, 1 AS n FROM gone';
      await expect(audit(gone)).rejects.toThrow(/^audit.source: .*data-modifying/);
      await expect(audit('SELECT FROM events')).rejects.toThrow('audit.source: The query must give one column named k');
    } else {
      const readOnly = `${COUNT} HAVING getSetting('readonly') > 0 SETTINGS max_threads = 1`;
      expect(await audit(readOnly)).toMatchObject({ verdict: 'match' });
      const midway = 'SELECT toString(number) AS k, throwIf(number = 300000) AS n FROM numbers(400000)';
      await expect(audit(midway)).rejects.toThrow(/^audit.source: .*throwIf/);
    }
    const slow = engine === 'postgres' ? `SELECT counted.* FROM (${COUNT}) counted, pg_sleep(0.4)` : ENDLESS;
    await expect(audit(slow, { timeout: '200ms' })).rejects.toThrow('took longer than audit.source.timeout, 0.2 s');

    // No limit is left on the session.
    await sql("INSERT INTO events VALUES ('decoy')");
    expect((await sql('SELECT count(*) FROM events')).rows).toEqual([['2']]);
    expect(await audit(COUNT)).toMatchObject({ verdict: 'match' });
  });
}

describe.each(ENGINES)('a query over events in %s', (engine) => {
  test.runIf(HAS_DATABASES)('works as written, only reads, and has a time limit', async () => {
    await tryQueries(await Project.onServers(), engine);
  });

  test.runIf(HAS_DATABASES)('does the same embedded', async () => {
    const { settings } = await Project.onServers();
    await tryQueries(new Project(engine === 'postgres' ? {} : { postgres: settings.postgres }), engine);
  });
});

test('check tries the query and the first events before there is an engine, and makes none', async () => {
  const project = new Project().configure({ p: counting('p', 'clickhouse', { query: 'SELECT k, nope AS n FROM events' }) });
  project.write('p.jsonl', '');
  await inProcess(project, async (trueup) => {
    expect(await check(trueup, 'p')).toMatch(/the audit's events:\n {2}error: .*p-events.jsonl[^]*error: audit.source: .*nope/);
    project.configure({ p: counting('p', 'clickhouse') }).append('p-events.jsonl', ['k,n']);
    expect(await check(trueup, 'p')).toMatch(/error: The event at line 1 .*\n.*the audit's source: ok/);
    const events = { from: { file: 'p-events.jsonl' }, columns: { k: 'STRING', amuont: 'INT' } };
    project.configure({ p: counting('p', 'clickhouse', { events }) }).write('p-events.jsonl', '{"k":"a","amount":1}');
    expect(await check(trueup, 'p')).toContain('note: amuont is NULL');
  });
  expect(existsSync(join(project.folder, '.trueup'))).toBe(false);
});
