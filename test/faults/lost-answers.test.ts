import { describe, expect, test, vi } from 'vitest';
import { HAS_DATABASES, type Engine } from '../product/project.js';
import type { Link } from '../servers/index.js';
import { applied, expectIds, FILE, orders, pipelines, type Settings } from './pipelines.js';
import { proxyTo } from './proxies.js';

/** Rows that change nothing, by which a token is used up. */
const MODES = [
  ['sign', {}, '(id, _sign) SELECT -1, arrayJoin([1, -1])'],
  ['upsert', { changelog: 'upsert' }, '(id, _deleted) SELECT -1, 1'],
] as const;

/** A pipeline that has the orders 1 and 2, and will write the third through a proxy to one engine. */
async function behindProxy(name: string, engine: Engine, settings: Settings) {
  const project = await applied(pipelines([name], settings));
  const { proxy, setting } = await proxyTo(project, engine);
  project.configure(pipelines([name], settings), setting).append(FILE, orders(3));
  return { project, proxy };
}

// A sign table shows a row that was written twice.
describe.skipIf(!HAS_DATABASES)('an answer that is lost', () => {
  test.for(['orders_postgres', 'orders_clickhouse'])('a commit to %s is not made twice', async (name) => {
    const { project, proxy } = await behindProxy(name, 'postgres', { into: { mode: 'sign' } });
    let batchLink: Link | undefined;
    proxy.trap({
      match(text, link) {
        if (text.includes('SET batch = batch +')) batchLink = link;
        return link === batchLink && text.includes('COMMIT\0');
      },
      after: (link) => link.cut(),
    });
    expect((await project.demand('run', '--once')).log).toContain('Waiting for Postgres');
    await expectIds(project, [name], [1, 2, 3]);
    expect(await project.query('postgres', 'SELECT batch FROM trueup.pipelines')).toEqual([{ batch: '2' }]);
  });

  test.for([
    ['an insert', /insert_deduplication_token=/],
    ['a move of the marker', /INSERT INTO \S+_marker/],
  ] as const)('%s in ClickHouse does not double its block', async ([, match]) => {
    const { project, proxy } = await behindProxy('orders', 'clickhouse', {});
    const lose = vi.fn((link: Link) => link.cut());
    proxy.trap({ match, after: lose });
    await project.demand('run', '--once');
    expect(lose).toHaveBeenCalledOnce();
    await expectIds(project, ['orders'], [1, 2, 3]);
  });

  test.for(MODES)('a token that was recorded without its rows is mended in %s mode', async ([, settings, nothing]) => {
    const { project, proxy } = await behindProxy('orders', 'clickhouse', settings);
    let token = '';
    proxy.trap({
      match: (text) => (token = /insert_deduplication_token=([\w-]+)/.exec(text)?.[1] ?? '') !== '',
      async before(link) {
        const own = `insert_deduplication_token = '${token}', async_insert = 0, optimize_on_insert = 0`;
        await project.query('clickhouse', `INSERT INTO orders ${nothing} SETTINGS ${own}`).finally(() => link.cut());
      },
    });
    expect((await project.demand('run', '--once')).log).toContain('acknowledged batch 2 and does not have its rows');
    await expectIds(project, ['orders'], [1, 2, 3]);
  });
});
