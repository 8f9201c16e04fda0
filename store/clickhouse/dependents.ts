/** Whether a block that is sent twice counts twice: in a table, or in those that its materialized views fill. */
import { masked, namesIn } from '../../changelog/expressions.js';
import type { Layout } from '../../changelog/layout.js';
import { unfit, unsafe, type Problem } from '../problems.js';
import { showAddress, type Address } from '../table.js';
import { describe, from, tableSetting, type Description } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { DEDUPLICATION_WINDOW, qualified } from './layout.js';

/** A block's token, and the one that replaces it if its rows were lost. */
const TOKENS_IN_FLIGHT = 2;

interface View {
  readonly address: Address;
  readonly query: string;
  readonly target: Address;
}

export async function windowProblems(
  clickhouse: ClickHouse,
  table: string,
  description: Description,
  harm: string,
): Promise<Problem[]> {
  const setting = `${/^(Replicated|Shared)/.test(description.engine) ? '' : 'non_'}replicated_deduplication_window`;
  if ((await tableSetting(clickhouse, description, setting)) >= TOKENS_IN_FLIGHT) return [];
  return [unsafe(harm, `ALTER TABLE ${table} MODIFY SETTING ${setting} = ${DEDUPLICATION_WINDOW}`)];
}

export async function viewsOn(clickhouse: ClickHouse, address: Address): Promise<View[]> {
  const rows = await clickhouse.query<Record<'database' | 'name' | 'uuid' | 'query' | 'statement', string>>(
    `SELECT database, name, uuid, as_select AS query, create_table_query AS statement FROM system.tables
     WHERE engine = 'MaterializedView'
       AND (database, name) IN (SELECT arrayJoin(arrayZip(dependencies_database, dependencies_table)) ${from(address)})`,
  );
  return rows.map(({ database, name, uuid, query, statement }) => {
    const to = /^CREATE MATERIALIZED VIEW \S+ TO (\S+)/d.exec(masked(statement))?.indices?.[1];
    const inner = /[1-9a-f]/.test(uuid) ? `.inner_id.${uuid}` : `.inner.${name}`;
    const [schema, table] = to ? namesIn(statement.slice(...to)).columns : [database, inner];
    return { address: { ...address, schema: database, table: name }, query, target: { ...address, schema, table } };
  });
}

export async function viewProblems(clickhouse: ClickHouse, address: Address, { into, internal }: Layout): Promise<Problem[]> {
  const problems: Problem[] = [];
  const [flag, harm] =
    into.mode === 'sign'
      ? [internal.sign, 'takes a retraction for one more row']
      : [internal.deleted, 'takes every update and removal for one more row'];
  // A view's table may feed more views.
  const fed = new Map([[showAddress(address), address]]);
  for (const source of fed.values()) {
    for (const view of await viewsOn(clickhouse, source)) {
      const name = `the materialized view ${showAddress(view.address)}`;
      const seesFlag = namesIn(view.query).columns.includes(flag) || /(SELECT|,) (\w+\.)?\*/.test(masked(view.query));
      if (source === address && !seesFlag)
        problems.push(unfit(`${name} ignores ${flag}, so it ${harm}. Have its query use that column`));
      const target = await describe(clickhouse, view.target);
      const twice = `${name} would count an insert that is sent again twice`;
      if (target?.engine.endsWith('MergeTree'))
        problems.push(...(await windowProblems(clickhouse, qualified(view.target), target, twice)));
      else if (target && target.engine !== 'Null')
        problems.push(unfit(`${twice}. Give it a MergeTree table, not ${target.engine}`));
      fed.set(showAddress(view.target), view.target);
    }
  }
  return problems;
}
