/** Made-up orders, and the changelog that a job which totals them by customer would write. */

export interface Totals {
  readonly customer: string;
  readonly orders: number;
  readonly total: string;
}

export type Change = { before: null; after: Totals; op: 'c' } | { before: Totals; after: null; op: 'd' };

export interface Order {
  readonly customer: string;
  readonly amount: string;
}

export interface Orders {
  readonly events: readonly Order[];
  /** As a consumer of several partitions receives it. */
  readonly changelog: readonly Change[];
  /** Summed from the orders themselves. */
  readonly truth: ReadonlyMap<string, Totals>;
}

const ORDERS = 2000;
const CUSTOMERS = 100;
/** How many places a record can be held up by. */
const SKEW = 4;

/** The same numbers every time, from 0 up to a bound. */
function lehmer(): (bound: number) => number {
  let state = 2026;
  return (bound) => (state = (state * 48271) % 2147483647) % bound;
}

export function withOrder({ customer, orders, total }: Totals, amount: string): Totals {
  return { customer, orders: orders + 1, total: (Number(total) + Number(amount)).toFixed(2) };
}

export function orderTotals(): Orders {
  const random = lehmer();
  const truth = new Map<string, Totals>();
  const events: Order[] = [];
  const inOrder: Change[] = [];
  for (let order = 0; order < ORDERS; order++) {
    const customer = `c${String(random(CUSTOMERS)).padStart(2, '0')}`;
    const before = truth.get(customer);
    const amount = ((500 + random(9500)) / 100).toFixed(2);
    events.push({ customer, amount });
    const after = withOrder(before ?? { customer, orders: 0, total: '0' }, amount);
    truth.set(customer, after);
    if (before) inOrder.push({ before, after: null, op: 'd' });
    inOrder.push({ before: null, after, op: 'c' });
  }
  const arrivals = inOrder.map((change, place) => ({ change, at: place + random(SKEW) }));
  return { events, truth, changelog: arrivals.sort((a, b) => a.at - b.at).map(({ change }) => change) };
}

/** What a sink holds that upserts each added row, and deletes the key of each retracted one. */
export function lastWriteWins(changelog: readonly Change[]): Map<string, Totals> {
  const table = new Map<string, Totals>();
  for (const change of changelog) {
    if (change.op === 'c') table.set(change.after.customer, change.after);
    else table.delete(change.before.customer);
  }
  return table;
}
