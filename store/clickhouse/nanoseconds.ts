/** With nine digits of a second a time ends in 2262, so a column takes them only if nothing in it, or on its way to it, is later. */
import { gainsNanoseconds } from '../../changelog/type-obstacles.js';
import { layoutOf } from '../../changelog/layout.js';
import type { Definition } from '../../changelog/pipeline.js';
import { outboxDepth } from '../ledger/outbox.js';
import { findEntry, ownerOf } from '../ledger/pipelines.js';
import type { Sql } from '../postgres/postgres.js';
import { unsafe, type Problem } from '../problems.js';
import type { Address } from '../table.js';
import type { ClickHouse } from './clickhouse.js';
import { CLICKHOUSE_LIMITS } from './columns.js';
import { namesOf } from './layout.js';
import { identifier } from './quote.js';

export async function nanosecondProblems(
  clickhouse: ClickHouse,
  sql: Sql,
  address: Address,
  before: Definition,
  after: Definition,
): Promise<Problem[]> {
  const gaining = layoutOf(before).columns.filter(({ type }, c) => gainsNanoseconds(type, after.columns[c].type));
  if (gaining.length === 0) return [];
  const entry = await findEntry(sql, (await ownerOf(sql, address)) ?? '');
  if (entry && (await outboxDepth(sql, entry)) > 0) {
    return [unsafe('blocks are still on their way to it. Let a run with the old configuration deliver them, and stop it')];
  }
  const year = CLICKHOUSE_LIMITS.lastNanosecondYear;
  const problems: Problem[] = [];
  for (const { name } of gaining) {
    const query = `SELECT 1 FROM ${namesOf(address).table} WHERE toYear(${identifier(name)}, 'UTC') > ${year} LIMIT 1`;
    if ((await clickhouse.query(query)).length === 0) continue;
    problems.push(
      unsafe(`its column ${name} has a time after ${year}, which nine digits of a second cannot hold. Keep to eight`),
    );
  }
  return problems;
}
