import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { queryPostgres, scratchPostgres } from '../servers/index.js';
import { ENGINES, HAS_SERVERS, KAFKA, POSTGRES, Project } from './project.js';
import { foldCounts, foldLines, seeded, sortedLines, TOTALS, totalsChangelog } from './totals.js';

const CHANGES = 200_000;
const PARTITIONS = 3;
const NONE = { sink: 0, rejected: 0, job: 0, late: 0 };

describe.skipIf(!HAS_SERVERS)('200,000 changes through three partitions', () => {
  const random = seeded(2);
  const messages = totalsChangelog(CHANGES, 20_000, random);
  const expected = foldLines(messages);
  // Each record goes to any partition, so a retraction is often read long before its row.
  const partitions = Array.from({ length: PARTITIONS }, (): string[] => []);
  for (const message of messages) partitions[random(PARTITIONS)].push(message);
  const firstParts = partitions.map((own, partition) => own.splice(0, (own.length * (partition + 1)) >> 2));
  let topics: Topics;

  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function send(topic: string, all: string[][]) {
    for (const [partition, own] of all.entries()) {
      for (let at = 0; at < own.length; at += 2000) await topics.send(topic, partition, own.slice(at, at + 2000));
    }
  }

  test('have retractions that overtake their rows', () => {
    expect([...foldCounts(firstParts.flat()).values()].filter((count) => count < 0).length).toBeGreaterThan(1000);
  });

  test.each(ENGINES)('land in %s, where an audit tells an edited row from an edited source', async (engine) => {
    const shop = await scratchPostgres(POSTGRES);
    await queryPostgres(
      shop,
      `CREATE TABLE totals AS SELECT * FROM json_to_recordset($$[${expected.join()}]$$) AS t (region text, customer int, orders bigint, total numeric)`,
    );
    const topic = await topics.create({ partitions: PARTITIONS });
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const audit = { source: { postgres: shop, query: 'SELECT * FROM totals' }, patience: '500ms' };
    project.configure({
      totals: { ...TOTALS, from: { topic }, into: { engine, table: 'totals' }, batch: { records: 20_000 }, audit },
    });

    await send(topic, firstParts);
    await project.demand('run', '--once');
    await send(topic, partitions);
    await project.demand('run', '--once');

    expect(sortedLines((await project.demand('export', 'totals')).stdout)).toEqual(expected);
    const rows = expected.length;
    expect(await project.audit('totals')).toMatchObject({
      status: 0,
      verdict: 'match',
      causes: NONE,
      table_rows: rows,
      source_rows: rows,
    });

    const [edited, other] = expected.slice(0, 2).map((line) => JSON.parse(line));
    const setOrders = (orders: string) =>
      project.query(
        engine,
        engine === 'postgres'
          ? `UPDATE totals SET orders = ${orders} WHERE customer = ${edited.customer}`
          : `ALTER TABLE totals UPDATE orders = ${orders} WHERE customer = ${edited.customer} SETTINGS mutations_sync = 2`,
      );
    await setOrders('orders + 1000');
    expect(await project.audit('totals')).toMatchObject({ status: 1, verdict: 'drift', causes: { ...NONE, sink: 1 } });
    expect(await project.json('findings', 'totals', '--json')).toMatchObject([
      {
        cause: 'sink',
        kind: 'different',
        key: { region: edited.region, customer: edited.customer },
        columns: ['orders'],
        expected: [{ row: edited, count: 1 }],
        actual: [{ row: { ...edited, orders: String(Number(edited.orders) + 1000) }, count: 1 }],
      },
    ]);

    await setOrders('orders - 1000');
    await queryPostgres(shop, `UPDATE totals SET total = total + 0.01 WHERE customer = ${other.customer}`);
    expect(await project.audit('totals')).toMatchObject({ status: 1, verdict: 'drift', causes: { ...NONE, job: 1 } });
    expect(await project.json('findings', 'totals', '--json')).toMatchObject([
      { cause: 'job', key: { customer: other.customer }, columns: ['total'], actual: [{ row: other }] },
    ]);
    expect((await project.json('log', '--json')).map(({ verdict }) => verdict)).toEqual(['drift', 'drift', 'match']);
  });
});
