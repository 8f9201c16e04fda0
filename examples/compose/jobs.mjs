/** Made-up sales, and two jobs that total them by the minute. Times are in seconds since the epoch. */
import { randomInt } from 'node:crypto';

const WINDOW_SECONDS = 60;
const LATENESS_SECONDS = 60;
const SHOPS = ['Lisbon', 'Oslo', 'Prague', 'Zürich'];
const PRODUCTS = ['bread', 'cheese', 'coffee', 'tea'];
// Primes, so that the mishaps wander through the minute and seldom meet.
const EVERY_SECONDS = { late: 11, tooLate: 131, countedTwice: 421, badRecord: 769 };

export const TOPICS = ['sales', 'too-late', 'shop-sales', 'product-sales'];

const pick = (names) => names[randomInt(names.length)];
const timestamp = (seconds) => new Date(seconds * 1000).toISOString().slice(0, 19);
const money = (cents) => (cents / 100).toFixed(2);
const happens = (mishap, now) => now % EVERY_SECONDS[mishap] === 0;
const isClosed = (start, now) => start + WINDOW_SECONDS + LATENESS_SECONDS <= now;

function delayAt(now) {
  if (happens('tooLate', now)) return WINDOW_SECONDS + LATENESS_SECONDS + randomInt(180);
  return happens('late', now) ? randomInt(LATENESS_SECONDS) : 0;
}

/** Adds a sale to its total, and gives the row before, if there was one, and after. */
function add(windows, start, column, name, cents) {
  const totals = (windows[start] ??= {});
  const before = totals[name];
  totals[name] = [(before?.[0] ?? 0) + 1, (before?.[1] ?? 0) + cents];
  const rowOf = ([sales, sum]) => ({ [column]: name, window_start: timestamp(start), sales, total: money(sum) });
  return [before && rowOf(before), rowOf(totals[name])];
}

/** Yields the topic and value of each record of one second. `windows` is the jobs' state, which holds only the open windows. */
export function* recordsAt(now, windows) {
  for (const start of Object.keys(windows)) if (isClosed(Number(start), now)) delete windows[start];

  const [soldAt, shop, product, cents] = [now - delayAt(now), pick(SHOPS), pick(PRODUCTS), randomInt(100, 5000)];
  const start = soldAt - (soldAt % WINDOW_SECONDS);
  const sale = { sold_at: timestamp(soldAt), shop, product, amount: money(cents) };
  yield ['sales', sale];
  if (isClosed(start, now)) return yield ['too-late', sale];

  // The sound job retracts and adds, as Flink SQL does.
  const [before, after] = add(windows, start, 'shop', shop, cents);
  if (before) yield ['shop-sales', { before, after: null, op: 'd' }];
  yield ['shop-sales', { before: null, after, op: 'c' }];

  // The faulty job upserts.
  if (happens('countedTwice', now)) add(windows, start, 'product', product, cents);
  const [, row] = add(windows, start, 'product', product, cents);
  yield ['product-sales', happens('badRecord', now) ? { ...row, total: 'n/a' } : row];
}
