import { describe, expect, test } from 'vitest';
import { Outage } from '../../runtime/faults.js';
import { connectPostgres } from '../../store/postgres/server.js';
import { ENGINES, HAS_DATABASES, POSTGRES } from '../product/project.js';
import { queryPostgres, scratchPostgres } from '../servers/postgres.js';
import {
  applied,
  BOTH,
  expectIds,
  FILE,
  IN_CLICKHOUSE,
  IN_POSTGRES,
  orders,
  outboxDepth,
  pipelines,
  watch,
} from './pipelines.js';
import { proxyTo } from './proxies.js';

const OUTBOX_BLOCKS = 4;
const MEMORY_LIMIT_BYTES = 100_000_000;

const PRESSURES = [
  {
    what: 'too many parts',
    begin: `ALTER TABLE ${IN_CLICKHOUSE} MODIFY SETTING parts_to_throw_insert = 1`,
    end: `ALTER TABLE ${IN_CLICKHOUSE} RESET SETTING parts_to_throw_insert`,
    message: /Waiting for ClickHouse.*Too many parts/,
  },
  {
    what: 'a read-only table',
    begin: `ALTER TABLE ${IN_CLICKHOUSE} MODIFY SETTING table_readonly = 1`,
    end: `ALTER TABLE ${IN_CLICKHOUSE} MODIFY SETTING table_readonly = 0`,
    message: /Waiting for ClickHouse.*read.?only/i,
  },
  {
    what: 'a memory limit',
    begin: `ALTER TABLE ${IN_CLICKHOUSE} ADD CONSTRAINT greedy CHECK arraySum(range(toUInt64(id) + ${MEMORY_LIMIT_BYTES / 4})) > 0`,
    end: `ALTER TABLE ${IN_CLICKHOUSE} DROP CONSTRAINT greedy`,
    message: /Waiting for ClickHouse.*memory limit/i,
  },
];

describe.skipIf(!HAS_DATABASES)('a server that is away or busy', () => {
  test('a database that is closed to connections counts as away', async () => {
    const url = await scratchPostgres(POSTGRES);
    await queryPostgres(POSTGRES, `ALTER DATABASE ${new URL(url).pathname.slice(1)} ALLOW_CONNECTIONS false`);
    const postgres = connectPostgres(url, { requestMs: 60_000, frozenMs: 60_000, backoffMs: 1000 });
    await expect(postgres.query('SELECT 1').finally(() => postgres.close())).rejects.toBeInstanceOf(Outage);
  });

  test.for(ENGINES)('an outage of %s is logged once however often it is tried, and waited out', async (engine) => {
    const names = [...BOTH, `second_${engine}`];
    const project = await applied(pipelines(names));
    const { proxy, setting } = await proxyTo(project, engine);
    const worker = watch(project.configure(pipelines(names), setting), 'run');
    project.append(FILE, orders(3));
    await worker.reaches(names, [1, 2, 3]);

    const heal = proxy.intercept((_, __, link) => link.cut());
    const tried = proxy.accepted;
    project.append(FILE, orders(4));
    await worker.until('it has tried many times', () => proxy.accepted > tried + 30);
    heal();
    await worker.reaches(names, [1, 2, 3, 4]);
    // A server is back once all who wait for it have got through, and the last may be one that writes no row.
    await worker.logs(/is back/);
    await worker.stop();
    expect(worker.log().match(/Waiting for|is back/g)).toEqual(['Waiting for', 'is back']);
  });

  test('while ClickHouse is away its outbox stays bounded, and Postgres targets go on', async () => {
    const project = await applied();
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    const worker = watch(project.configure(pipelines(BOTH, { batch: { records: 1 } }), setting), 'run');
    const ids = [1, 2, 3];
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, ids);

    proxy.refuse();
    const rowsInPostgres = async () => (await project.query('postgres', `SELECT FROM ${IN_POSTGRES}`)).length;
    for (let id = 4; id < 4 + 3 * OUTBOX_BLOCKS; id++) {
      project.append(FILE, orders(id));
      ids.push(id);
      const blocks = Math.min(id - 3, OUTBOX_BLOCKS);
      await worker.until(`${id} is read`, async () => (await rowsInPostgres()) === id && (await outboxDepth(project)) >= blocks);
    }
    expect(await outboxDepth(project)).toBe(OUTBOX_BLOCKS);
    await proxy.heal();
    await worker.reaches(BOTH, ids);
    await worker.stop();
  });

  for (const { what, begin, end, message } of PRESSURES) {
    test(`${what} in ClickHouse is waited out`, async () => {
      const project = await applied(pipelines([IN_CLICKHOUSE]));
      const clickhouse = `${project.settings.clickhouse}?ch_max_memory_usage=${MEMORY_LIMIT_BYTES}`;
      project.configure(pipelines([IN_CLICKHOUSE]), { clickhouse });
      await project.query('clickhouse', begin);
      project.append(FILE, orders(3));
      const worker = watch(project, 'run', '--once');
      await worker.logs(message);
      await expectIds(project, [IN_CLICKHOUSE], [1, 2]);
      await project.query('clickhouse', end);
      expect(await worker.ended).toMatchObject({ status: 0 });
      await expectIds(project, [IN_CLICKHOUSE], [1, 2, 3]);
    });
  }

  test('a Postgres that has turned read-only, as after a failover, is waited out', async () => {
    const project = await applied();
    const database = new URL(project.settings.postgres ?? '').pathname.slice(1);
    await project.query('postgres', `ALTER DATABASE ${database} SET default_transaction_read_only = on`);
    project.append(FILE, orders(3));
    const worker = watch(project, 'run', '--once');
    await worker.logs(/Waiting for Postgres.*read-only/);
    await project.query('postgres', `BEGIN READ WRITE; ALTER DATABASE ${database} RESET ALL; COMMIT`);
    expect(await worker.ended).toMatchObject({ status: 0 });
    await expectIds(project, BOTH, [1, 2, 3]);
  });
});
