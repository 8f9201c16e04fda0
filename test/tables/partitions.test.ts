import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, test } from 'vitest';
import { FILE } from '../faults/pipelines.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract } from '../product/project.js';
import type { Link, Proxy } from '../servers/index.js';
import { INSERT, loseInsert, runThrough, sinks } from './own.js';

const range = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => from + n);
const row = (id: number) => ({ id, total: id });

interface Rig {
  project: Project;
  proxy: Proxy;
  trueup: InProcess;
  /** The rows that are stored, with none merged away. */
  stored(): Promise<number>;
}

/** A pipeline `name` that has the rows 0 to 5, and reaches ClickHouse through a proxy. */
async function partitioned(name: string, into: object, work: (rig: Rig) => Promise<void>): Promise<void> {
  const project = await Project.onServers();
  const { proxy, setting } = await proxyTo(project, 'clickhouse');
  project.configure(sinks([name], { into, batch: undefined }), setting).append(FILE, range(0, 6).map(row).map(add));
  const stored = async () => Number((await project.query('clickhouse', `SELECT count() AS n FROM ${name}`))[0].n);
  await inProcess(project, async (trueup) => {
    await trueup.run(name);
    await project.query(
      'clickhouse',
      `ALTER TABLE ${name} MODIFY SETTING max_bytes_to_merge_at_max_space_in_pool = 1, max_bytes_to_merge_at_min_space_in_pool = 1`,
    );
    await work({ project, proxy, trueup, stored });
    expect(await trueup.audit(name)).toMatchObject({ verdict: 'match' });
  });
}

describe.skipIf(!HAS_DATABASES).each(['sign', 'upsert'])('a partitioned %s table', (name) => {
  test('that kept the tokens of some partitions and lost their rows gets just those again', () =>
    partitioned(
      name,
      { partition_by: 'id % 3', rename: { _sign: 's', _row_hash: 'h', _version: 'v' } },
      async ({ project, proxy, trueup, stored }) => {
        project.append(FILE, [retract(row(0)), ...range(6, 12).map(row).map(add)]);
        // Unlike dropping a part, a mutation leaves its token.
        const lose = `ALTER TABLE ${name} DELETE WHERE id > 5 AND id % 3 > 0 SETTINGS mutations_sync = 2`;
        const left = loseInsert(proxy, () => project.query('clickhouse', lose).then(stored));
        await runThrough(project, trueup, name);
        expect(await left).toBe(9);
        expect(await stored()).toBe(13);
      },
    ));

  test('takes a block of more partitions than an insert may write or the window holds, once, however often it is sent', () =>
    partitioned(name, { partition_by: 'id' }, async ({ project, proxy, trueup, stored }) => {
      await project.query(
        'clickhouse',
        `ALTER TABLE ${name} MODIFY SETTING non_replicated_deduplication_window = 2, fsync_after_insert = 0, fsync_part_directory = 0`,
      );
      project.append(FILE, range(6, 116).map(row).map(add));
      const request: Buffer[] = [];
      let sender: Link | undefined;
      const stop = proxy.intercept((bytes, direction, link) => {
        if (INSERT.test(bytes.toString('latin1'))) sender ??= link;
        if (link !== sender) return;
        if (direction === 'request') request.push(bytes);
        else stop();
      });
      const left = loseInsert(proxy, stored);

      // The first insert comes once more, when its tokens are forgotten and the marker has yet to move.
      let [whole, answer] = [0, ''];
      async function sendAgain(): Promise<void> {
        whole = await stored();
        const socket = connect(proxy.port, '127.0.0.1');
        socket.write(Buffer.concat(request));
        answer = String(await once(socket, 'data'));
        socket.destroy();
      }
      proxy.trap({ match: /INSERT INTO \S+_marker/, before: sendAgain });
      await runThrough(project, trueup, name);
      expect([await left, whole, answer]).toEqual([106, 116, expect.stringContaining('200 OK')]);
      expect(await trueup.rows(name)).toHaveLength(116);
    }));

  test('is emptied by a truncate', async () => {
    const project = (await Project.onServers()).configure(
      sinks([name], { on_truncate: 'apply', into: { partition_by: 'id % 2', order_by: 'id % 5' } }),
    );
    project.append(FILE, [...range(0, 4).map(row).map(add), { op: 't' }, add(row(1))]);
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      expect(await trueup.rows(name)).toEqual([JSON.stringify(row(1))]);
    });
  });
});

describe.skipIf(!HAS_DATABASES)("a user's partitioned table", () => {
  test("is watched by its own days, which end in the server's zone, and its view counts each row once", async () => {
    const project = await Project.onServers();
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    const columns = { id: 'INT NOT NULL', hash: 'TIMESTAMP_LTZ(3)', tags: 'ARRAY<STRING>' };
    project.configure(sinks(['sign'], { columns, batch: undefined, into: { create: false } }), setting);
    const settings = 'SETTINGS allow_nullable_key = 1, non_replicated_deduplication_window = 9';
    for (const statement of [
      `CREATE TABLE sign (id Int32, hash Nullable(DateTime64(3)), tags Variant(Array(Nullable(String))), day Nullable(Date) MATERIALIZED toDate(hash),
         _sign Int8, _row_hash UInt128) ENGINE = VersionedCollapsingMergeTree(_sign, _row_hash) PARTITION BY (day, id < 0) ORDER BY id ${settings}`,
      `CREATE MATERIALIZED VIEW sums ENGINE = SummingMergeTree ORDER BY tuple() ${settings} AS SELECT sum(_sign) AS n FROM sign`,
    ])
      await project.query('clickhouse', statement);
    // The test server's day ends at 18:15 UTC.
    project.append(
      FILE,
      ['2026-01-01T18:14:00Z', '2026-01-01T18:16:00Z', null].map((hash, id) => add({ id, hash, tags: ['a'] })),
    );
    await inProcess(project, async (trueup) => {
      const watched = loseInsert(proxy, () =>
        project.query('postgres', 'SELECT json_array_length(witnessed) AS n FROM trueup.outbox'),
      );
      await runThrough(project, trueup, 'sign');
      expect(await watched).toEqual([{ n: 3 }]);
      expect(await project.query('clickhouse', 'SELECT DISTINCT _partition_id FROM sign')).toHaveLength(3);
      expect(await trueup.audit('sign')).toMatchObject({ verdict: 'match', tableRows: 3 });
    });
    expect(await project.query('clickhouse', 'SELECT sum(n) AS n FROM sums')).toEqual([{ n: '3' }]);
  });
});
