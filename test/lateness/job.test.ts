import { describe, expect, test } from 'vitest';
import { latenessOf } from '../../cli/commands/lateness.js';
import { MINUTE_MS, minuteTotals, type Sale } from '../../cli/demo/sales.js';
import { seed } from '../changelog/seed.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project, type Engine } from '../product/project.js';
import { seeded } from '../product/totals.js';

/** It is not among the usual edges. */
const ALLOWED_MS = 90_000;
const SALE = { sold_at: 'TIMESTAMP(0)', amount: 'DECIMAL(12,2)' };
const QUERY = `SELECT date_trunc('minute', sold_at) AS window_start, count(*) AS sales, sum(amount) AS total FROM events GROUP BY 1`;

/** One in three is held up. Times are in steps of five seconds, so that many fall on the edge of a bucket. */
function someSales(count: number): Sale[] {
  const random = seeded(seed);
  return Array.from({ length: count }, (_, i) => {
    const ms = Date.UTC(2026, 2, 1) + (i - (random(3) === 0 ? random(2 ** (1 + random(9))) : 0)) * 5000;
    return { sold_at: new Date(ms).toISOString().slice(0, 19).replace('T', ' '), amount: `${i}.00` };
  });
}

const SALES = someSales(900);
const tooLate = (allowedMs: number, delayMs = 0, sales = SALES) =>
  minuteTotals(sales, allowedMs, delayMs).late.flatMap(({ sale, isTooLate }) => (isTooLate ? [sale] : []));

function pipeline(engine: Engine, name: string, { hasSideOutput = true, events = {} } = {}) {
  return {
    from: { file: 'firings.jsonl' },
    format: 'json',
    changelog: 'upsert',
    key: ['window_start'],
    window: { start: 'window_start', size: '1m', lateness: '90s' },
    columns: { window_start: 'TIMESTAMP(0)', sales: 'BIGINT', total: 'DECIMAL(12,2)' },
    into: { engine, table: name },
    audit: {
      ...(hasSideOutput && { late: { file: 'late.jsonl' } }),
      source: { query: QUERY, events: { from: { file: 'sales.jsonl' }, columns: SALE, ...events } },
    },
  };
}

async function withJob(
  pipelines: Record<string, object>,
  delayMs: number,
  work: (project: Project, trueup: InProcess) => unknown,
) {
  const project = (await Project.onServers()).configure(pipelines);
  project.append('sales.jsonl', SALES);
  project.append('firings.jsonl', minuteTotals(SALES, ALLOWED_MS, delayMs).firings);
  project.append('late.jsonl', tooLate(ALLOWED_MS, delayMs));
  await inProcess(project, async (trueup) => work(project, trueup));
}

async function measure(trueup: InProcess, name: string) {
  await trueup.run(name);
  return latenessOf(trueup.context, trueup.pipeline(name));
}

describe.skipIf(!HAS_DATABASES)('trueup lateness', () => {
  test.each(ENGINES)('says what the job keeps when it is run again with each longer lateness, in %s', (engine) =>
    withJob(
      { side: pipeline(engine, 'side'), drop: pipeline(engine, 'drop', { hasSideOutput: false }) },
      0,
      async (project, trueup) => {
        const lost = tooLate(ALLOWED_MS).length;
        const [side, drop] = [await measure(trueup, 'side'), await measure(trueup, 'drop')];
        expect(side).toMatchObject({
          basis: 'side_output',
          events: SALES.length,
          side_output: lost,
          no_estimate: 0,
          too_late: lost,
        });
        expect(drop).toMatchObject({
          basis: 'events',
          side_output: null,
          no_estimate: null,
          too_late: lost,
          longer: side.longer,
        });
        expect(drop.notes.join()).toContain('set audit.late');
        expect(side.longer.length).toBeGreaterThan(4);
        expect(side.longer.at(-1)?.share).toBe(1);
        for (const { lateness_ms, kept, share } of side.longer) {
          expect(kept, `with ${lateness_ms} ms`).toBe(lost - tooLate(lateness_ms).length);
          expect(share).toBe(kept / lost);
        }

        const { firings, late } = minuteTotals(SALES, ALLOWED_MS);
        expect(side.buckets[0]).toMatchObject({ from_ms: null, under_ms: 0, events: SALES.length - late.length });
        expect(side.revisions).toBe(firings.length - new Set(firings.map((it) => it.window_start)).size);
        expect(side.notes.join()).not.toContain('window.lateness');

        const [another, stray] = ['1.01', '1.02'].map((amount) => ({ sold_at: '2025-01-01 00:00:00', amount }));
        project.append('sales.jsonl', [another]);
        project.append('late.jsonl', [another, stray]);
        const next = await measure(trueup, 'side');
        expect(next, 'with no audit between').toMatchObject({ events: SALES.length + 1, too_late: lost + 2, no_estimate: 1 });
        expect(next.longer.at(-1)?.kept).toBe(lost);
        expect(next.buckets.at(-1)).toMatchObject({ from_ms: 28 * 1440 * MINUTE_MS, under_ms: null, events: 1, side_output: 1 });
        expect(next.notes.join()).toContain('1 event with no estimate');
      },
    ),
  );

  test('promises no more than the job would keep when its watermark is behind, and falls short by only that', () =>
    withJob({ side: pipeline('postgres', 'side') }, 20_000, async (_, trueup) => {
      const { too_late, longer } = await measure(trueup, 'side');
      const lost = tooLate(ALLOWED_MS, 20_000).length;
      expect(too_late).toBe(lost);
      expect(longer.length).toBeGreaterThan(4);
      for (const { lateness_ms, kept } of longer) {
        expect(kept).toBeLessThanOrEqual(lost - tooLate(lateness_ms, 20_000).length);
        expect(kept).toBe(lost - tooLate(lateness_ms - 20_000, 20_000).length);
      }
    }));

  test.each(ENGINES)('keeps nothing of a wrong size or side output once they are put right, in %s', (engine) => {
    const right = pipeline(engine, 'right');
    const wrong = pipeline(engine, 'wrong');
    const mistaken = {
      ...wrong,
      window: { ...wrong.window, size: '5m' },
      audit: { ...wrong.audit, late: { file: 'sales.jsonl' } },
    };
    return withJob({ right, wrong: mistaken }, 0, async (project, trueup) => {
      expect((await measure(trueup, 'wrong')).notes.join()).toContain('Check that window.size');
      project.configure({ right, wrong });
      const [{ too_late, longer }, mended] = [await measure(trueup, 'right'), await measure(trueup, 'wrong')];
      expect(mended).toMatchObject({ too_late, longer });
    });
  });

  test('names the setting that is missing or wrong', () => {
    const whole = (name: string) => pipeline('postgres', name);
    const lateness = (name: string, lateness: string) => ({ ...whole(name), window: { ...whole(name).window, lateness } });
    const pipelines = {
      plain: { ...whole('plain'), window: undefined, audit: undefined },
      blind: { ...lateness('blind', '0s'), audit: undefined },
      timeless: pipeline('postgres', 'timeless', {
        hasSideOutput: false,
        events: { columns: { ...SALE, paid_at: 'TIMESTAMP(0)' } },
      }),
      long: lateness('long', '10m'),
    };
    return withJob(pipelines, 0, async (_, trueup) => {
      await expect(latenessOf(trueup.context, trueup.pipeline('long'))).rejects.toThrow('trueup run long --once');
      await expect(measure(trueup, 'plain')).rejects.toThrow(/no window.*set window: \{/);
      const blind = await measure(trueup, 'blind');
      expect(blind).toMatchObject({ basis: null, events: null, too_late: null, longer: [] });
      expect(blind.notes.join()).toMatch(/Set audit.source.events to.*later than window.lateness allows/);
      expect((await measure(trueup, 'timeless')).notes.join()).toContain('Set audit.source.events.time');
      const early = tooLate(ALLOWED_MS).length - tooLate(10 * MINUTE_MS).length;
      expect((await measure(trueup, 'long')).notes.join()).toContain(`${early} events that a lateness of 10m should have kept`);
    });
  });
});
