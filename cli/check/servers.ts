/** The servers that pipelines share. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isAvro } from '../../changelog/format.js';
import type { Engine, Pipeline } from '../../changelog/pipeline.js';
import { loadChdb } from '../../store/clickhouse/chdb.js';
import { ledgerState } from '../../store/ledger/migrate.js';
import { ledgerProblems } from '../../store/ledger/privileges.js';
import { note } from '../../store/problems.js';
import { queueProblems } from '../../store/queue/privileges.js';
import type { Context } from '../context.js';
import { section, type Section } from './report.js';

/** What the pipelines' own checks can rely on. */
export interface Reach {
  /** One that did not answer is absent. */
  readonly engines: Partial<Record<Engine, 'open' | 'unmade'>>;
  /** Undefined if it cannot be read. */
  ledger?: 'absent' | 'current';
}

const UNMADE = note('it is embedded, and the first run will make it');

export async function checkServers(
  context: Context,
  pipelines: readonly Pipeline[],
): Promise<{ sections: Section[]; reach: Reach }> {
  const { config, stores } = context;
  const { http } = config;
  const reach: Reach = { engines: {} };
  // Opening an embedded engine would make its folder.
  const isUnmade = (engine: Engine): boolean =>
    config.stores[engine] === undefined && !existsSync(join(config.stores.dataFolder, engine));

  const postgres = section('Postgres', async (add) => {
    if (isUnmade('postgres')) {
      reach.engines.postgres = 'unmade';
      reach.ledger = 'absent';
      return add(UNMADE);
    }
    const sql = await stores.postgres();
    await sql.query('SELECT');
    reach.engines.postgres = 'open';
    const problems = await ledgerProblems(sql);
    add(...problems);
    if (config.redis === undefined && pipelines.some(({ audit }) => audit.schedule)) add(...(await queueProblems(sql)));
    // Even the ledger's format is hidden from a user who may not read it.
    const state = await ledgerState(sql).catch((error: Error) => (problems.length > 0 ? undefined : Promise.reject(error)));
    if (state === 'old') add(note('the next run will upgrade the ledger. Until then nothing is compared with it'));
    else reach.ledger = state;
  });

  const clickhouse = (): Promise<Section> =>
    section('ClickHouse', async (add) => {
      if (isUnmade('clickhouse')) {
        await loadChdb();
        reach.engines.clickhouse = 'unmade';
        return add(UNMADE);
      }
      await (await stores.clickhouse()).query('SELECT 1');
      reach.engines.clickhouse = 'open';
    });

  const registry = (): Promise<Section> => section('The schema registry', async () => (await context.registry()).check());

  const redis = (url: string): Promise<Section> =>
    section('Redis', async (add) => {
      const home = (await import('../../store/queue/redis.js')).redisHome(url, stores.timeouts);
      add(...(await home.problems().finally(() => home.close())));
    });

  const sections = await Promise.all([
    postgres,
    ...(pipelines.some(({ definition }) => definition.into.engine === 'clickhouse') ? [clickhouse()] : []),
    ...(pipelines.some(({ definition }) => isAvro(definition.format)) ? [registry()] : []),
    ...(config.redis === undefined ? [] : [redis(config.redis)]),
    ...(http ? [import('./http.js').then(({ checkHttp }) => checkHttp(context, http))] : []),
  ]);
  return { sections, reach };
}
