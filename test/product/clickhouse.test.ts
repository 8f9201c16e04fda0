import { compressFrameSync, decompressFrameSync } from 'lz4-napi';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Changes } from '../../changelog/changes.js';
import { net } from '../../changelog/net.js';
import { Outage } from '../../runtime/faults.js';
import { blockColumns, blockEncoder } from '../../store/clickhouse/block.js';
import { connectClickHouse } from '../../store/clickhouse/server.js';
import { define } from '../changelog/decoding.js';
import { startClickHouse } from '../servers/index.js';
import { COUNTS } from './counts.js';
import { inProcess } from './in-process.js';
import { add, HAS_DATABASES, Project, retract, until } from './project.js';

const IN_CLICKHOUSE = {
  ...COUNTS,
  columns: { ...COUNTS.columns, t: 'TIMESTAMP(3)', d: 'DECIMAL(5,2)' },
  into: { engine: 'clickhouse', table: 'p' },
};

describe.skipIf(!HAS_DATABASES)('in ClickHouse', () => {
  test('100,000 copies of a row and 99,999 retractions leave one', async () => {
    const project = (await Project.onServers()).configure({ p: IN_CLICKHOUSE });
    await inProcess(project, async (trueup) => {
      for (const messages of [Array(100_000).fill(add({ k: 'a' })), Array(99_999).fill(retract({ k: 'a' }))]) {
        project.append('in.jsonl', messages);
        await trueup.run('p');
      }
      expect(await trueup.rows('p')).toHaveLength(1);
      await project.query('clickhouse', 'OPTIMIZE TABLE p FINAL');
      expect(await trueup.rows('p')).toHaveLength(1);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 1 });
    });
  });

  test('a block that is cut short or damaged is never taken as landed, and does not use its token up', async () => {
    const project = await Project.onServers();
    const timeouts = { requestMs: 60_000, frozenMs: 1, backoffMs: 1 };
    const clickhouse = connectClickHouse(project.settings.clickhouse!, timeouts, 'target');
    onTestFinished(() => clickhouse.close());
    await clickhouse.run(
      'CREATE TABLE t (_version UInt64, _deleted UInt8, k String, n Nullable(Int64), s Nullable(String)) ENGINE = MergeTree ORDER BY k SETTINGS non_replicated_deduplication_window = 9',
    );
    const definition = define(
      { k: 'STRING NOT NULL', n: 'BIGINT', s: 'STRING' },
      { key: ['k'], into: { engine: 'clickhouse', table: 't', mode: 'upsert' } },
    );
    const changes = new Changes();
    for (let n = 0; n < 500_000; n++) changes.pushText(n % 3 ? `k${n}\t${n}\tmore` : `k${n}`, 1, 1);
    const whole = await blockEncoder(definition)(net(changes, 'upsert'));
    const insert = (block: Buffer) =>
      clickhouse.insert({ ...blockColumns('t', definition, 1), fence: '1', block, token: 'one', queryId: project.folder });
    const count = async () => (await clickhouse.query<{ n: number }>('SELECT count() AS n FROM t'))[0].n;

    const cuts = [0, 4, 7, 11, 20, whole.length >> 1, whole.length - 9].map((length) => whole.subarray(0, length));
    // What the server makes of a frame that is cut between two of its parts, wherever in the block that falls.
    const plain = decompressFrameSync(whole);
    for (let n = 1; n < 40; n++) cuts.push(compressFrameSync(plain.subarray(0, Math.floor((plain.length * n) / 40))));
    const damaged = [100, whole.length >> 1, whole.length - 9].map((at) => Buffer.from(whole).fill(whole[at] ^ 1, at, at + 1));
    for (const block of [...cuts, ...damaged]) {
      const isLanded = await insert(block).catch((error) => (error instanceof Outage ? false : Promise.reject(error)));
      expect([isLanded, await count()], `${block.length} bytes`).toEqual([false, 0]);
    }
    expect(await insert(whole)).toBe(true);
    await insert(whole);
    expect(await count()).toBe(500_000);
  });

  test("the user's profile changes no value, cuts no result short and splits no block", async () => {
    const server = await startClickHouse();
    onTestFinished(() => server.dispose());
    const settings = {
      async_insert: 1,
      wait_for_async_insert: 0,
      max_insert_block_size: 10,
      min_insert_block_size_rows: 10,
      min_insert_block_size_bytes: 10,
      date_time_output_format: 'iso',
      output_format_decimal_trailing_zeros: 1,
      output_format_json_quote_64bit_integers: 1,
      aggregate_functions_null_for_empty: 1,
      data_type_default_nullable: 1,
      session_timezone: 'Asia/Tokyo',
      limit: 1,
      final: 1,
    };
    const clickhouse = await server.setUser('odd', { settings });
    const project = await Project.onServers({ clickhouse });
    project.configure({ p: { ...IN_CLICKHOUSE, audit: { source: { clickhouse, query: 'SELECT * FROM p_live' } } } });
    const rows = Array.from({ length: 100 }, (_, n) => ({ k: n ? `k${n}` : '', n, t: '2026-01-01T00:00:00.500', d: '1.50' }));
    project.append('in.jsonl', rows.map(add));
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(rows.map((row) => JSON.stringify(row)).sort());
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', tableRows: 100, sourceRows: 100 });
    });
    const administrator = new Project({ clickhouse: server.url });
    expect(await administrator.query('clickhouse', 'SELECT DISTINCT _part FROM p')).toEqual([{ _part: 'all_1_1_0' }]);
  });

  test('a row that is deleted while a block waits is not taken for the arrival of its retraction', async () => {
    const project = (await Project.onServers({ timeouts: { backoff: '100ms' } })).configure({ p: IN_CLICKHOUSE });
    project.append('in.jsonl', [add({ k: 'a' }), add({ k: 'b' }), add({ k: 'c' })]);
    await project.demand('run', '--once');
    await project.query('clickhouse', 'ALTER TABLE p MODIFY SETTING parts_to_throw_insert = 1');
    project.append('in.jsonl', [retract({ k: 'a' }), add({ k: 'new' }), retract({ k: 'b' }), retract({ k: 'c' })]);
    const { log, ended } = project.start('run', '--once');
    await until('the insert has failed', () => log().includes('Too many parts'));
    await project.query('clickhouse', 'TRUNCATE TABLE p');
    expect(await ended).toMatchObject({ status: 0 });
    expect(await project.query('clickhouse', 'SELECT k FROM p_live')).toEqual([{ k: 'new' }]);
  });

  test('a pipeline that stops at a bad record has delivered all that it committed', async () => {
    const project = (await Project.onServers()).configure({
      p: { ...IN_CLICKHOUSE, on_bad_record: 'stop', batch: { records: 1000 } },
    });
    project.append('in.jsonl', [...Array.from({ length: 60_000 }, (_, n) => add({ k: `k${n}`, n })), 'bad']);
    expect(await project.call('run', '--once')).toMatchObject({ status: 2, log: expect.stringContaining('line 60001') });
    const [{ batch, outbox }] = await project.json('status', '--json');
    expect(batch).toBeGreaterThan(1);
    expect(outbox).toBe(0);
  });
});
