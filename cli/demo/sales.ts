/** Made-up sales, and what a job that totals them by the minute would write, by Flink's rules for allowed lateness. */

export interface Sale {
  readonly sold_at: string;
  readonly amount: string;
}

export interface Firing {
  readonly window_start: string;
  readonly sales: number;
  readonly total: string;
}

interface LateSale {
  readonly sale: Sale;
  /** The newest sale that the job had seen when it came. */
  readonly after: string;
  readonly isTooLate: boolean;
}

export interface MinuteTotals {
  readonly firings: readonly Firing[];
  readonly late: readonly LateSale[];
}

export const MINUTE_MS = 60_000;
export const ALLOWED_MINUTES = 2;

/** In the order in which they reach the job. */
export const SALES: readonly Sale[] = [
  ['10:00:10', '12.00'],
  ['10:00:40', '8.50'],
  ['10:01:15', '20.00'],
  ['10:02:20', '15.00'],
  ['10:01:30', '6.00'],
  ['10:03:05', '9.00'],
  ['10:04:30', '11.00'],
  ['10:00:55', '40.00'],
].map(([time, amount]) => ({ sold_at: `2026-03-01 ${time}`, amount }));

/** Too late as well, and after the story's end. */
export const LATER_SALE: Sale = { sold_at: '2026-03-01 10:01:50', amount: '18.00' };

const timeOf = (ms: number): string => new Date(ms).toISOString().slice(0, 19).replace('T', ' ');

/** The watermark is `delayMs` behind the newest sale, and the input's end fires what is left. */
export function minuteTotals(sales: readonly Sale[], allowedMs: number, delayMs = 0): MinuteTotals {
  const windows = new Map<number, { sales: number; cents: number }>();
  const unfired = new Set<number>();
  const firings: Firing[] = [];
  const late: LateSale[] = [];
  let newest = -Infinity;

  function fire(watermark: number): void {
    for (const [end, { sales, cents }] of [...windows].sort(([a], [b]) => a - b)) {
      if (end > watermark || !unfired.delete(end)) continue;
      firings.push({ window_start: timeOf(end - MINUTE_MS), sales, total: (cents / 100).toFixed(2) });
    }
  }

  for (const sale of sales) {
    const at = Date.parse(`${sale.sold_at.replace(' ', 'T')}Z`);
    const end = at - (at % MINUTE_MS) + MINUTE_MS;
    const isTooLate = end + allowedMs <= newest - delayMs;
    if (end <= newest - delayMs) late.push({ sale, after: timeOf(newest), isTooLate });
    if (isTooLate) continue;
    const before = windows.get(end) ?? { sales: 0, cents: 0 };
    windows.set(end, { sales: before.sales + 1, cents: before.cents + Math.round(Number(sale.amount) * 100) });
    unfired.add(end);
    newest = Math.max(newest, at);
    fire(newest - delayMs);
  }
  fire(Infinity);
  return { firings, late };
}
