/** All that is wrong with a table, with the statements that mend it. */
import { bareName, listItems, masked } from '../../changelog/expressions.js';
import type { Layout } from '../../changelog/layout.js';
import { missingTable, note, unsafe, type Problem } from '../problems.js';
import type { Address } from '../table.js';
import { columnsBehind, shapeOf, tableSetting, type Description, type Shape } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { declaredType } from './columns.js';
import { viewProblems, windowProblems } from './dependents.js';
import { holds, isNullable } from './held-types.js';
import { keyProblems, plannedKeyProblems, ttlProblems } from './key-review.js';
import { createTable, DURABLE, ENGINES, INTERNAL_TYPES, namesOf, qualified } from './layout.js';
import { identifier, literal } from './quote.js';

function engineProblems({ engine, engineFull }: Description, { into, roles, internal }: Layout): Problem[] {
  const [head] = /^\w*(\([^)]*\))?/.exec(masked(engineFull)) ?? [''];
  const found = engineFull.slice(0, head.length);
  // A replicated engine's first arguments are texts.
  const columns = listItems(found.slice(engine.length)).filter((it) => !it.startsWith(`'`));
  const wanted = roles.map((role) => internal[role]);
  const isFit =
    engine.replace(/^(Replicated|Shared)/, '') === ENGINES[into.mode] && columns.map(bareName).join('\0') === wanted.join('\0');
  return isFit ? [] : [unsafe(`its engine is ${found || engine}, and must be ${ENGINES[into.mode]}(${wanted.join(', ')})`)];
}

/** One with no statement needs a new table. */
export function columnProblems({ table, columns, sortingKey, partitionKey }: Shape, layout: Layout): Problem[] {
  const fixed = columnsBehind(`${sortingKey}, ${partitionKey}`, columns, () => false);
  const wanted = [
    ...layout.columns.map(({ name, type }) => ({ name, type, declared: declaredType(type) })),
    ...layout.roles.map((role) => ({ name: layout.internal[role], type: undefined, declared: INTERNAL_TYPES[role] })),
  ];
  return wanted.flatMap(({ name, type, declared }) => {
    const found = columns.find((column) => column.name === name);
    const quoted = identifier(name);
    const problem = (text: string, ...changes: string[]): Problem[] => [
      { ...unsafe(text, ...changes.map((change) => `ALTER TABLE ${table} ${change}`)), column: name },
    ];
    const add = `ADD COLUMN ${quoted} ${declared}`;
    if (!found) return problem(`it has no column ${name}`, add);
    const computed = `its column ${name} is ${found.defaultKind}, so it takes no value`;
    if (/ALIAS|EPHEMERAL/.test(found.defaultKind)) return problem(computed, `DROP COLUMN ${quoted}`, add);
    const own = found.defaultKind === 'MATERIALIZED' ? problem(computed, `MODIFY COLUMN ${quoted} REMOVE MATERIALIZED`) : [];
    if (type ? holds(found.type, type) : found.type === declared) return own;
    const text = `its column ${name} is ${found.type}, which does not hold every value of ${declared} as it is`;
    if (!type || fixed.includes(found)) return [...own, ...problem(text)];
    const wider = declaredType({ ...type, nullable: type.nullable || isNullable(found.type) });
    return [...own, ...problem(text, `MODIFY COLUMN ${quoted} ${wider}`)];
  });
}

async function absenceProblems(clickhouse: ClickHouse, address: Address, layout: Layout): Promise<Problem[]> {
  const databases = await clickhouse.query(`SELECT 1 FROM system.databases WHERE name = ${literal(address.schema)}`);
  return [
    ...(databases.length > 0 ? [] : [unsafe('its database does not exist', `CREATE DATABASE ${identifier(address.schema)}`)]),
    ...(await plannedKeyProblems(clickhouse, layout)),
    ...(layout.into.isUsers ? [missingTable(createTable(namesOf(address), layout))] : []),
  ];
}

/** Of a table that is not there, it says what keeps it from being made. */
export async function review(clickhouse: ClickHouse, address: Address, layout: Layout): Promise<Problem[]> {
  const shape = await shapeOf(clickhouse, address);
  if (!shape) return absenceProblems(clickhouse, address, layout);
  if (shape.engine === 'Distributed') {
    const why = 'which passes inserts on where no token or fence follows them';
    return [unsafe(`it is a Distributed table, ${why}. Name the table of one shard in into.table`)];
  }
  const { table, engine } = shape;
  const isDurable = engine.startsWith('Shared') || (await tableSetting(clickhouse, shape, 'fsync_after_insert')) > 0;
  const own = [
    ...engineProblems(shape, layout),
    ...columnProblems(shape, layout),
    ...(await keyProblems(clickhouse, shape, layout)),
    ...ttlProblems(shape, layout),
    ...(await windowProblems(clickhouse, table, shape, 'an insert that is sent again would land twice')),
    ...(isDurable
      ? []
      : [note('a power cut could take rows that it has acknowledged', `ALTER TABLE ${table} MODIFY SETTING ${DURABLE}`)]),
  ];
  const views = shape.views > 0 ? await viewProblems(clickhouse, address, layout) : [];
  if (!own.some(({ level, fix }) => level === 'unsafe' && fix.length === 0)) return [...own, ...views];

  const aside = qualified({ ...address, table: `${address.table}_old` });
  const anew = unsafe(
    'it must be made anew, since no ALTER mends that. Add your own columns and clauses to this statement',
    `RENAME TABLE ${table} TO ${aside}`,
    createTable(namesOf(address), layout),
  );
  return [...own.map((problem) => ({ ...problem, fix: [] })), anew, ...views];
}
