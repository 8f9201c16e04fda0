import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { MOST_FINDINGS } from '../../auditor/tally.js';
import { METRICS } from '../../cli/http/figures.js';
import { closeLetters } from '../../store/ledger/dead-letters.js';
import { readGauges } from '../../store/ledger/gauges.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { append, event, firing, minutes, TEN } from '../late/minutes.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract } from '../product/project.js';
import { SINKS, TRUNCATE } from '../product/sinks.js';
import { findOnPath } from '../servers/programs.js';
import { HTTP, serving, type Figures } from './serving.js';

const namesIn = (figures: Figures) => [...new Set(Object.keys(figures).map((series) => series.split('{')[0]))];
const ofP = (figures: Figures) => Object.fromEntries(Object.entries(figures).map(([name, n]) => [`${name}{pipeline=p}`, n]));

test('the manual lists every metric with its type, and no other', () => {
  const page = readFileSync(new URL('../../docs/metrics.md', import.meta.url), 'utf8');
  const listed = [...page.matchAll(/^\| `(trueup_\w+)` \| (\w+) /gm)].map(([, name, type]) => `${name} ${type}`);
  expect(listed.sort()).toEqual(['trueup_ledger_up gauge', ...METRICS.map(({ name, type }) => `${name} ${type}`)].sort());
});

describe.runIf(HAS_DATABASES)("the ledger's figures", () => {
  test('count conflicts and unmatched retractions in every sink, beyond the findings that are kept', async () => {
    const many = MOST_FINDINGS + 5;
    const names = SINKS.map(({ engine, mode }) => `${engine}_${mode}`);
    const project = await Project.onServers(HTTP);
    project.configure(Object.fromEntries(names.map((table, s) => [table, { ...COUNTS, into: { ...SINKS[s], table } }])));
    const conflicts = Array.from({ length: many }, (_, k) => [1, 2].map((n) => add({ k: `${k}`, n })));
    project.append('in.jsonl', [...conflicts.flat(), retract({ k: 'x', n: 1 }), retract({ k: 'y', n: 1 })]);
    await inProcess(project, async (trueup) => {
      for (const name of names) await trueup.run(name).then(() => trueup.audit(name));
    });
    const figures = await (await serving(project)).shows({ ledger_up: 1 });
    for (const name of names) {
      expect(figures).toMatchObject({
        [`key_conflicts{pipeline=${name}}`]: many,
        [`unmatched_retractions{pipeline=${name}}`]: 2,
        [`wrong_keys{pipeline=${name},cause=job}`]: many + 2,
      });
    }
    expect(namesIn(figures)).not.toContain('last_match_age_seconds');
  });

  test('follow a windowed pipeline from before its first run, through a match, drift and a failed audit', async () => {
    const project = await Project.onServers(HTTP);
    project.configure(minutes('postgres', { audit: { cron: '0 0 1 1 *' } }));
    append(project, {
      firings: [firing('a', 0, 1), firing('a', 0, 2), firing('a', 5, 1)],
      events: [1, 2, 300].map((s) => event('a', s)),
    });
    const auditor = await serving(project, { only: 'auditor' });
    const unrun = await auditor.shows(ofP({ halted: 0, dead_letters: 0, late_events_total: 0, window_size_seconds: 60 }));
    expect(unrun['consumer_lag_bytes{pipeline=p}']).toBe(readFileSync(`${project.folder}/p.jsonl`).length);
    expect(namesIn(unrun).sort().join(' ')).toBe(
      'audit_interval_seconds consumer_lag_bytes corrections dead_letters halted input_up late_events_total ledger_up pipeline_info window_size_seconds',
    );

    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await trueup.audit('p');
      const clean = await auditor.shows({
        ...ofP({
          consumer_lag_bytes: 0,
          revisions_total: 1,
          revisions_after_final_total: 0,
          event_time_seconds: TEN / 1000 + 300,
        }),
        ...ofP({ key_conflicts: 0, last_audit_failed: 0, audit_overdue_seconds: 0 }),
        'audit_verdict{pipeline=p,verdict=match}': 1,
      });
      expect(clean['last_match_age_seconds{pipeline=p}']).toBeCloseTo(clean['last_verdict_age_seconds{pipeline=p}'], -2);

      append(project, { events: [event('a', 3)], late: [event('a', 3)] });
      await trueup.audit('p');
      await project.query('postgres', `INSERT INTO trueup.audit_prunings VALUES ('p', '1 microsecond')`);
      project.configure(minutes('postgres', { source: { query: 'SELECT nonsense' } }));
      await expect(trueup.audit('p')).rejects.toThrow('nonsense');
    });
    const drifted = await auditor.shows({
      ...ofP({ late_events_total: 1, last_audit_failed: 1 }),
      'audit_verdict{pipeline=p,verdict=match}': 0,
      'audit_verdict{pipeline=p,verdict=drift}': 1,
      'wrong_keys{pipeline=p,cause=late}': 1,
      'wrong_keys{pipeline=p,cause=sink}': 0,
    });
    expect(namesIn(drifted)).toContain('last_match_age_seconds');
  });

  test('keep count of the open dead letters through a replay, a discard and a truncate', async () => {
    const project = await Project.onServers();
    const p = { ...COUNTS, into: { engine: 'postgres', table: 'p' }, on_truncate: 'apply' };
    project.configure({ p }).append('in.jsonl', [add({ k: 'a', n: 1 }), add({ k: 'b', n: 1.5 }), 'bad', 'worse', 'worst']);
    await inProcess(project, async (trueup) => {
      const postgres = await trueup.context.stores.ledger();
      const counts: number[][] = [];
      const count = async () =>
        counts.push([(await readGauges(postgres, ['p']))[0].deadLetters, (await trueup.letters('p')).length]);
      await trueup.run('p').then(count);
      project.configure({ p: { ...p, read: { n: { fit: 'round' } } } });
      await trueup.replay('p').then(count);
      const [[{ id }], entry] = [await trueup.letters('p'), await requireEntry(postgres, 'p')];
      await Promise.all([1, 2].map(() => closeLetters(postgres, entry, [id], 'discarded'))).then(count);
      project.append('in.jsonl', ['before', TRUNCATE, 'after']);
      await trueup.run('p').then(count);
      expect(counts).toEqual([4, 3, 2, 1].map((open) => [open, open]));
    });
  });

  test('have a pipeline that was never audited fall overdue', async () => {
    const project = await Project.onServers(HTTP);
    project
      .configure({ p: { ...COUNTS, into: { engine: 'postgres', table: 'p' }, audit: { every: '1h' } } })
      .append('in.jsonl', []);
    await inProcess(project, (trueup) => trueup.run('p'));
    await project.query('postgres', `UPDATE trueup.revisions SET made_at = now() - interval '5 hours'`);
    const figures = await (await serving(project, { only: 'connector' })).shows(ofP({ audit_interval_seconds: 3600 }));
    expect(figures['audit_overdue_seconds{pipeline=p}'] / 3600).toBeCloseTo(4, 0);
  });

  test.runIf(process.env.CI ?? findOnPath('promtool'))("pass promtool's check, with the process's own", async () => {
    const project = await Project.onServers(HTTP);
    const dump = { ...COUNTS, from: { kcat: 'dump.jsonl' }, into: { engine: 'clickhouse', table: 'dump' } };
    project.configure({ ...minutes('postgres', { audit: { every: '1h' } }), dump }).append('dump.jsonl', []);
    append(project, { firings: [firing('a', 0, 1)], events: [event('a', 1)] });
    await inProcess(project, (trueup) => trueup.run('p').then(() => trueup.audit('p')));
    const worker = await serving(project, { only: 'connector' });
    let text = '';
    const lacking = async () => {
      text = (await worker.get('/metrics')).body;
      return METRICS.map(({ name }) => name).filter((name) => !text.includes(`# TYPE ${name} `));
    };
    await expect.poll(lacking, { timeout: 60_000 }).toEqual(['trueup_consumer_lag_offsets']);
    expect(text).toMatch(/^process_resident_memory_bytes \d/m);
    expect(execFileSync('promtool', ['check', 'metrics'], { input: text, encoding: 'utf8' })).toBe('');
  });
});
