import { describe, expect, test } from 'vitest';
import type { Format } from '../../changelog/format.js';
import type { Definition } from '../../changelog/pipeline.js';
import { judge } from '../../changelog/sample/verdict.js';
import type { Window } from '../../changelog/window.js';
import { define, POSTGRES } from '../changelog/decoding.js';
import { asLines, firings, MINUTE } from './firings.js';
import { debezium, flagged, job, range, sampleOf, type Written } from './jobs.js';

const QUIET = { halt: undefined, warning: undefined };

function verdict(written: readonly Written[], definition: Definition, window?: Window) {
  const whereIs = (...path: string[]) => `at ${path.join('/')}`;
  const pipeline = { from: { kind: 'file', path: 'in' } as const, definition, window, whereIs };
  const { fault, warning } = judge(sampleOf(written), pipeline, POSTGRES, false);
  return { halt: fault && `${fault.problem} ${fault.fix}`, warning };
}

describe('under delta', () => {
  const delta = (written: readonly Written[], format: Format = { type: 'json' }) =>
    verdict(written, define({ k: 'STRING', n: 'BIGINT' }, { key: ['k'], changelog: 'delta', sum: ['n'], format }));
  const steps = range(60).map((i) => ({ row: { k: `k${i % 4}`, n: (i % 3) - 1 }, adds: true }));
  const flat = asLines(steps.map(({ row }) => row));
  const flag = (trueMeans: 'add' | 'retract'): Format => ({ type: 'json', flag: { field: 'flag', trueMeans } });

  test('equal records, amounts below zero and tombstones are no fault', () => {
    expect(delta([...flat, ...range(30).map((i) => ({ key: `k${i}`, value: null }))])).toEqual(QUIET);
  });

  test('an inverted flag halts as such, and not as another format', () => {
    expect(delta(steps.map(flagged), flag('add'))).toEqual(QUIET);
    expect(delta(steps.map(flagged), flag('retract')).halt).toContain('set format.flag.true_means: add');
  });

  test('another format halts, and so does a key that no record has', () => {
    expect(delta(steps.map(debezium)).halt).toContain('Set format: debezium-json');
    expect(delta(flat.map((line) => line.replace('"k"', '"K"'))).halt).toMatch(/column of the key \("k"\).* rows have "K"/);
  });

  test('a retract stream is a warning', () => {
    expect(delta(job(12, 120).map(debezium), { type: 'debezium-json' })).toEqual({
      halt: undefined,
      warning: expect.stringMatching(/no stream of deltas.*changelog: retract or upsert \(at changelog\)/),
    });
  });
});

describe('firings', () => {
  const columns = {
    shop: 'STRING',
    window_start: 'TIMESTAMP_LTZ(3)',
    window_end: 'TIMESTAMP_LTZ(3)',
    cnt: 'INT',
    total: 'DECIMAL(9,1)',
  };
  const edges = { start: 'window_start', end: 'window_end' };
  const [UPSERT, DELTA] = [{ changelog: 'upsert' }, { changelog: 'delta', sum: ['cnt', 'total'] }] as const;
  const under = (written: readonly Written[], changes: Partial<Definition>, sizeMs?: number) =>
    verdict(written, define(columns, { key: ['shop', edges.start, edges.end], ...changes }), { ...edges, sizeMs, latenessMs: 0 });

  test.each([false, true])('of the other kind are a warning, with merging %s', (merges) => {
    const [whole, fresh] = [false, true].map((purges) => asLines(firings({ purges, merges })));
    const judged = (written: Written[], kind: Partial<Definition>) =>
      merges ? under(written, { ...kind, merging: edges }) : under(written, kind, MINUTE);
    expect([judged(whole, UPSERT), judged(fresh, DELTA)]).toEqual([QUIET, QUIET]);
    expect(judged(whole, DELTA).warning).toMatch(/cnt grows in 30 of the 30.*counted again.*set changelog: upsert/);
    expect(judged(fresh, UPSERT).warning).toMatch(/only what is new.*lost.*set changelog: delta/);
    expect(judged(fresh.slice(0, 12), UPSERT)).toEqual(QUIET);
  });

  test('that a restarted job writes again are no warning', () => {
    const whole = asLines(firings());
    expect(under([...whole, ...whole, ...whole], UPSERT, MINUTE)).toEqual(QUIET);
  });

  test('of sessions are a warning without merging, unless tombstones remove them', () => {
    const sessions = asLines(firings({ merges: true }));
    expect(under(sessions, UPSERT).warning).toContain('set window.merging: true (at window)');
    expect(under([...sessions, { key: sessions[0], value: null }], UPSERT)).toEqual(QUIET);
  });
});
