/** The window examples' input, and the batch answers over it. They are worked out here, by neither trueup nor its queries. */
import kafkajs, { type KafkaMessage } from 'kafkajs';
import { expect } from 'vitest';
import { uniqueName } from '../kafka/topics.js';
import { jsonLines, KAFKA, type Engine } from '../product/project.js';
import { queryPostgres } from '../servers/index.js';
import { exampleText, type Example } from './example.js';

export const MINUTE = 60_000;
export const GAP = 30_000;
/** The clicks after it only close the windows of the rest. */
const LAST_OF_THE_HOUR = 1200;

export interface Click {
  id: number;
  visitor: string;
  page: string;
  cents: number;
  time: number;
}

export interface Total {
  group: string;
  start: number;
  end: number;
  clicks: number;
  cents?: number;
}

/** The input has one partition, so that the same clicks are late in every run. */
export async function sendClicks({ topics, prefix }: Example, shop: string, outputs: string[]): Promise<Click[]> {
  await topics.create({ name: `${prefix}.clicks` });
  for (const name of outputs) await topics.create({ name: `${prefix}.${name}`, partitions: 2 });
  await queryPostgres(shop, exampleText('clicks.sql'));
  const rows = await queryPostgres<{ json: string }>(shop, 'SELECT row_to_json(clicks)::text AS json FROM clicks ORDER BY id');
  const lines = rows.map(({ json }) => json);
  await topics.send(`${prefix}.clicks`, 0, lines);
  return jsonLines(lines.join('\n')).map(({ paid, ts, ...rest }) => ({
    ...rest,
    cents: Math.round(paid * 100),
    time: Date.parse(ts),
  }));
}

/** What the job wrote to a topic, once it has committed so many records. */
export async function outputOf(example: Example, name: string, count: number): Promise<KafkaMessage[]> {
  const client = new kafkajs.Kafka({ brokers: [KAFKA], logLevel: kafkajs.logLevel.NOTHING, connectionTimeout: 30_000 });
  const consumer = client.consumer({ groupId: uniqueName(), maxWaitTimeInMs: 200 });
  const messages = new Map<string, KafkaMessage>();
  try {
    await consumer.subscribe({ topic: `${example.prefix}.${name}`, fromBeginning: true });
    await consumer.run({
      eachMessage: async ({ partition, message }) => void messages.set(`${partition} ${message.offset}`, message),
    });
    await example.until(`${name} has ${count} records`, () => messages.size >= count);
  } finally {
    await consumer.disconnect();
  }
  expect(messages.size).toBe(count);
  return [...messages.values()];
}

const inOrder = <T extends Total>(totals: T[]): T[] => totals.sort((a, b) => a.start - b.start || (a.group < b.group ? -1 : 1));

export function byMinute(clicks: readonly Click[]): Total[] {
  const totals = new Map<string, Required<Total>>();
  for (const { page, time, cents } of clicks) {
    const start = time - (time % MINUTE);
    const total = totals.get(`${page} ${start}`) ?? { group: page, start, end: start + MINUTE, clicks: 0, cents: 0 };
    totals.set(`${page} ${start}`, { ...total, clicks: total.clicks + 1, cents: total.cents + cents });
  }
  return inOrder([...totals.values()]);
}

/** A visit ends `tail` after its last click. */
export function byVisit(clicks: readonly Click[], tail: number): Total[] {
  const totals: Required<Total>[] = [];
  for (const { visitor, time, cents } of clicks.toSorted((a, b) => a.time - b.time)) {
    const last = totals.findLast(({ group }) => group === visitor);
    if (!last || time > last.end - tail + GAP) totals.push({ group: visitor, start: time, end: time + tail, clicks: 1, cents });
    else Object.assign(last, { end: time + tail, clicks: last.clicks + 1, cents: last.cents + cents });
  }
  return inOrder(totals);
}

/** How long after `endOf` a click came, by the newest click before it. */
export function delayOf(clicks: readonly Click[], click: Click, endOf: (click: Click) => number): number {
  return Math.max(...clicks.slice(0, click.id).map(({ time }) => time)) - endOf(click);
}

export interface Story {
  pipeline: string;
  engine: Engine;
  table: string;
  group: string;
  /** The batch answers over the clicks that the job kept, and over all. */
  kept: Total[];
  all: Total[];
  /** Every result that the job wrote. */
  firings: Omit<Total, 'clicks'>[];
}

const keyOf = ({ group, start, end }: Omit<Total, 'clicks'>) => `${group} ${start} ${end}`;
const lacking = (totals: Total[], others: Total[]) =>
  totals.filter((it) => !others.some((other) => keyOf(other) === keyOf(it) && other.clicks === it.clicks));

/** The keys that the dropped clicks change, add or remove. */
export const wrongKeys = ({ kept, all }: Story): number =>
  new Set([...lacking(kept, all), ...lacking(all, kept)].map(keyOf)).size;

export async function rowsOf(example: Example, { engine, table, group, all }: Story, view: string) {
  const ms = (column: string) =>
    engine === 'postgres' ? `extract(epoch FROM ${column}) * 1000` : `toUnixTimestamp64Milli(${column})`;
  const rows = await example.query(
    engine,
    `SELECT *, ${ms('window_start')} AS s, ${ms('window_end')} AS e FROM ${table}_${view}`,
  );
  return inOrder(
    rows.map((row) => ({
      group: String(row[group]),
      start: Number(row.s),
      end: Number(row.e),
      clicks: Number(row.clicks),
      ...('cents' in all[0] && { cents: Math.round(Number(row.paid) * 100) }),
      ...(view === 'windows' && { state: row._state, revisions: Number(row._revisions) }),
    })),
  );
}

/** Repairs the pipeline. Its views must then show all the clicks, and what the job did to each window. */
export async function expectRepair(example: Example, story: Story, clicks: readonly Click[]): Promise<void> {
  const { pipeline, kept, all, firings } = story;
  await example.demand('repair', pipeline, '--apply');
  expect(await rowsOf(example, story, 'corrected')).toEqual(all);
  expect(await rowsOf(example, story, 'live')).toEqual(kept);
  expect(jsonLines(await example.demand('audit', pipeline, '--json'))).toMatchObject([{ verdict: 'match' }]);

  const corrected = lacking(all, kept);
  const windows = all.map((total) => {
    const { group, start, end } = total;
    const state = end > clicks[LAST_OF_THE_HOUR].time - 1 ? 'open' : corrected.includes(total) ? 'corrected' : 'final';
    const own = firings.filter((it) => it.group === group && it.start >= start && it.end <= end);
    // A session that only a correction has was never fired, so it was never revised.
    return { ...total, state, revisions: kept.some((it) => keyOf(it) === keyOf(total)) ? own.length - 1 : 0 };
  });
  expect(new Set(windows.map(({ state }) => state)).size).toBe(3);
  expect(await rowsOf(example, story, 'windows')).toEqual(windows);
}
