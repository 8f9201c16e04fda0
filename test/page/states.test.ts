import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { repairPipeline } from '../../auditor/repair.js';
import { auditAndTell } from '../../cli/auditing.js';
import { signsOf } from '../../cli/http/page/health.js';
import type { Standing } from '../../cli/http/standings.js';
import { finishRun, startRun, type AuditResult } from '../../store/ledger/audit-log.js';
import { reset } from '../../store/ledger/reset.js';
import { inProcess } from '../product/in-process.js';
import { add, POSTGRES } from '../product/project.js';
import { startProxy } from '../servers/index.js';
import { drifted, newProject, pipeline, site } from './site.js';

const ROW = { k: 'a', n: 1, note: null };
const HOUR = 3600;

test.each([
  [undefined, HOUR - 5, 'Match'],
  [undefined, HOUR + 5, 'Old match'],
  [60, 60 + 300, 'Match'],
  [60, 60 + 900, 'Old match'],
  [24 * HOUR, 24.5 * HOUR, 'Match'],
  [24 * HOUR, 25.5 * HOUR, 'Old match'],
])('with an audit every %s s, a match of %s s ago is: %s', (every, ageSeconds, label) => {
  const standing = {
    pipeline: { name: 't', audit: { schedule: every && { everyMs: every * 1000 } } },
    gauges: { ageSeconds: 1e6, judged: { verdict: 'match', ageSeconds } },
    lag: 0,
  };
  expect(signsOf(standing as Standing).map((it) => it.label)).toEqual([label]);
});

test.each([
  [0, 0, HOUR, 'Match'],
  [9, 1, 10, 'Match'],
  [9, 0, HOUR, 'Behind'],
  [0, 1, HOUR, 'Behind'],
])('with a lag of %s, %s in the outbox and a commit %s s ago, a new match is: %s', (lag, outbox, commitAgeSeconds, label) => {
  const gauges = { ageSeconds: 1e6, outbox, commitAgeSeconds, judged: { verdict: 'match', ageSeconds: 1 } };
  expect(signsOf({ pipeline: { name: 't', audit: {} }, gauges, lag } as Standing).map((it) => it.label)).toEqual([label]);
});

describe.runIf(POSTGRES)('the page', () => {
  test('follows two right tables through an audit that runs, one that crashes and one that cannot tell', async () => {
    const project = (await newProject()).configure({ t: pipeline('t'), u: pipeline('u') });
    for (const name of 'tu') project.append(`${name}.jsonl`, [add(ROW)]);
    await inProcess(project, async ({ run, audit, context }) => {
      for (const name of 'ut') await run(name);
      const [, clean] = [await audit('u'), await audit('t')];
      const { says, end } = await site(project);
      const ledger = await context.stores.ledger();
      const running = await startRun(ledger, 't');
      await says(/All 2 tables are right The oldest verdict is from .* ✓ … u /);
      expect((await says(/still running/, `?pipeline=t&run=${running}`)).html).toContain('http-equiv');
      expect((await says(/match u, run 1/, '?pipeline=u&run=1')).html).not.toContain('http-equiv');

      await ledger.query(`INSERT INTO trueup.audit_runs (pipeline, holder) VALUES ('t', 'nobody')`);
      await says(/1 of 2 tables needs a look audit failed: 1 .* ✓ … † u /);
      await says(/crashed t, run 4 .*says nothing of the table/, '?pipeline=t');

      const unsure = { ...(clean as AuditResult), verdict: 'inconclusive', reason: 'Too much was changing.' } as const;
      await finishRun(ledger, await startRun(ledger, 't'), unsure, []);
      await says(/t: inconclusive.*Too much was changing/, '?pipeline=t');
      await end();
    });
  });

  test('calls a table right only for a recent match with nothing against it', async () => {
    const project = await newProject();
    const source = (query: string) => ({ audit: { source: { postgres: project.settings.postgres, query } } });
    const pipelines = {
      ...Object.fromEntries(['fine', 'old', 'unaudited', 'anew', 'letters', 'gone'].map((name) => [name, pipeline(name)])),
      corrected: pipeline('corrected', source(`SELECT 'a' AS k, 2 AS n, NULL AS note`)),
      failed: pipeline('failed', source('SELECT * FROM origin')),
      stops: pipeline('stops', { on_bad_record: 'stop' }),
    };
    const names = Object.keys(pipelines);
    for (const name of names) project.append(`${name}.jsonl`, [add(ROW)]);
    await project.query('postgres', `CREATE TABLE origin AS SELECT 'a' AS k, 1 AS n, NULL AS note`);
    await inProcess(project.configure(pipelines), async ({ run, audit, context, pipeline }) => {
      for (const name of names) await run(name);
      for (const name of names) if (name !== 'unaudited') await audit(name);
      await repairPipeline(context, pipeline('corrected'), { causes: ['job'], trigger: 'manual' }, auditAndTell);
      expect(await audit('corrected')).toMatchObject({ verdict: 'match' });
      await project.query('postgres', 'DROP TABLE origin');
      await expect(audit('failed')).rejects.toThrow();
      await reset(context.stores, pipeline('anew'), true);
    });
    await project.query(
      'postgres',
      `SET session_replication_role = replica;
       UPDATE trueup.revisions SET made_at = now() - interval '1 day' WHERE pipeline = (SELECT id FROM trueup.pipelines WHERE name = 'old');
       UPDATE trueup.audit_results SET finished_at = now() - interval '3 hours' WHERE pipeline = 'old'`,
    );
    for (const name of ['letters', 'stops']) project.append(`${name}.jsonl`, [add({ ...ROW, n: 'many' })]);

    const { says } = await site(project);
    const titles = {
      fine: /fine: match/,
      old: /old: old match.*trueup audit old.*3 h ago/,
      unaudited: /unaudited: not audited/,
      anew: /anew: not audited.*since its table was made anew/,
      letters: /letters: dead letters.*trueup dead-letters letters/,
      corrected: /corrected: corrected.*read the _corrected view/,
      failed: /failed: audit failed.*says nothing of the table.*origin/,
      stops: /stops: halted.*many/,
    };
    for (const [name, title] of Object.entries(titles)) {
      const { html } = await says(title, `?pipeline=${name}`);
      expect(html.includes('class="banner right"'), name).toBe(name === 'fine');
      expect(html.includes('</span> Match'), name).toBe(name === 'fine');
    }
    expect((await says(/1 of 9 tables is halted.*match: 2/)).words).toMatch(/newest last stops /);
    await says(/gone: match/, '?pipeline=gone');
    rmSync(join(project.folder, 'gone.jsonl'));
    await says(/gone: .*Input away.*unknown/, '?pipeline=gone');
  });

  test('says that nothing is known while the ledger is away, or silent', async () => {
    const project = await drifted([ROW], 'SELECT');
    const proxy = await startProxy(Number(new URL(POSTGRES).port));
    onTestFinished(() => proxy.close());
    const { says, end } = await site(
      project.configure({ t: pipeline('t') }, { postgres: proxy.reroute(project.settings.postgres!) }),
    );
    await says(/t: match/);
    proxy.refuse();
    const { status, html, words } = await says(/Unknown: the ledger does not answer/);
    expect(status).toBe(503);
    expect(words).not.toMatch(/match|✓/i);
    expect(html).toContain('http-equiv="refresh"');
    await proxy.heal();
    await says(/t: match/);

    // Only the page's own query is held, so the pipelines' standing is known.
    let release = () => {};
    proxy.trap({ match: /latest ORDER BY run\0/, before: () => new Promise<void>((resolve) => (release = resolve)) });
    await says(/Unknown: the ledger does not answer/);
    release();
    await says(/t: match/);
    await end();
  });

  test('shows many findings a page at a time, and leaves out one that is huge', async () => {
    const rows = Array.from({ length: 1030 }, (_, i) => ({ k: `k${i}`, n: i, note: null }));
    const project = await drifted(rows, 'DELETE FROM t');
    const { read, says } = await site(project);
    const keysAt = async (query: string) => [...(await read(query)).words.matchAll(/k = "(k\d+)"/g)].map(([, key]) => key);
    await says(/sink: 1,030 keys.*Pattern: only missing rows.*Keys 1 to 10 of 1,030. The log describes 1,000 of them. More/);
    expect(await keysAt('?pipeline=t')).toHaveLength(10);
    const pages = await Promise.all([1, 2, 40, 41].map((page) => keysAt(`?pipeline=t&run=2&cause=sink&page=${page}`)));
    expect(pages.map((it) => it.length)).toEqual([25, 25, 25, 0]);
    expect(new Set(pages.flat()).size).toBe(75);
    expect((await read('?pipeline=t&run=2&cause=sink&page=40')).words).toMatch(/Keys 976 to 1,000 .* Previous Whole/);

    const strays = ['pipeline=%3Cb%3E', 'pipeline=t&run=9', 'pipeline=t&run=1e3', 'pipeline=t&cause=x', 'pipeline=t&page=0'];
    for (const query of strays) expect((await read(`?${query}`)).status, query).toBe(404);

    await inProcess(project, async ({ context, pipeline, audit }) => {
      await repairPipeline(context, pipeline('t'), { causes: ['sink'], trigger: 'manual' }, auditAndTell);
      await says(/There has been a repair since/);
      await project.query('postgres', `UPDATE t SET note = repeat('x', 1100000) WHERE k = 'k1'`);
      await audit('t');
    });
    expect((await says(/sink: 1 key.*too large to show/)).html.length).toBeLessThan(20_000);
  });
});
