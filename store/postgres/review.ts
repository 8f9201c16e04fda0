/** All that is wrong with a table, with the statements that mend it. */
import { layoutOf, type Layout } from '../../changelog/layout.js';
import type { Definition } from '../../changelog/pipeline.js';
import type { Names } from '../names.js';
import { filledColumn, missingTable, note, unfit, unsafe, type Problem } from '../problems.js';
import { changedColumns, type Address } from '../table.js';
import { shapeOf, type Shape, type UniqueIndex } from './catalog.js';
import { declaredType } from './columns.js';
import { convertsTo, holds } from './held-types.js';
import { createTable, fullIdentity, hasNullableKey, INTERNAL_TYPES, namesOf, uniqueColumns, uniqueness } from './layout.js';
import type { Sql } from './postgres.js';
import { findSchema } from './privileges.js';
import { identifier } from './quote.js';

/** The columns that are NOT NULL, and would be given NULL. */
function tooStrict({ columns }: Shape, layout: Layout): string[] {
  const internal = layout.roles.map((role) => layout.internal[role]);
  return columns.flatMap(({ name, isRequired, hasDefault }) => {
    const own = layout.columns.find((column) => column.name === name);
    return isRequired && (own ? own.type.nullable : !hasDefault && !internal.includes(name)) ? [name] : [];
  });
}

export function dropIndex(table: string, { name, constraint }: UniqueIndex): string {
  return constraint ? `ALTER TABLE ${table} DROP CONSTRAINT ${constraint}` : `DROP INDEX ${name}`;
}

function columnProblems({ table, view, corrected, windows }: Names, shape: Shape, layout: Layout): Problem[] {
  const alter = (change: string): string => `ALTER TABLE ${table} ${change}`;
  const wanted = [
    ...layout.columns.map(({ name, type }) => ({ name, type, declared: declaredType(type) })),
    ...layout.roles.map((role) => ({ name: layout.internal[role], type: undefined, declared: INTERNAL_TYPES[role] })),
  ];
  const problems: Problem[] = [];
  for (const { name, type, declared } of wanted) {
    const found = shape.columns.find((column) => column.name === name);
    const quoted = identifier(name);
    const add = (text: string, ...fix: string[]): number => problems.push({ ...unsafe(text, ...fix), column: name });
    if (!found) add(`it has no column ${name}`, alter(`ADD ${quoted} ${declared}`));
    if (found?.generation)
      add(`its column ${name} is generated, so it takes no value`, alter(`ALTER ${quoted} DROP ${found.generation}`));
    if (!found || (!found.isLenient && (type ? holds(found.type, type) : found.type === declared))) continue;
    const using = type && convertsTo(found.type, type) ? '' : ` USING ${quoted}::text::${declared}`;
    const fault = found.isLenient
      ? 'has a collation that takes different texts for equal'
      : `is ${found.type}, which does not hold every value of ${declared} as it is`;
    // Postgres changes the type of no column that a view reads. The next run makes the view again.
    add(
      `its column ${name} ${fault}`,
      ...(shape.hasWindows ? [`DROP VIEW ${windows}`] : []),
      ...(shape.hasCorrected ? [`DROP VIEW ${corrected}`] : []),
      ...(shape.hasView ? [`DROP VIEW ${view}`] : []),
      alter(`ALTER ${quoted} TYPE ${declared}${using}`),
    );
  }
  for (const name of tooStrict(shape, layout)) {
    const primaryKey = shape.indexes.filter(({ isPrimary, columns }) => isPrimary && columns.includes(name));
    const fix = [...primaryKey.map((index) => dropIndex(table, index)), alter(`ALTER ${identifier(name)} DROP NOT NULL`)];
    const why = wanted.some((it) => it.name === name) ? "the pipeline's is not" : 'has no default, and trueup gives it no value';
    problems.push({ ...unsafe(`its column ${name} is NOT NULL, and ${why}`, ...fix), column: name });
  }
  return problems;
}

function indexProblems({ table }: Names, shape: Shape, layout: Layout): Problem[] {
  const [unique, loosened] = [uniqueColumns(layout), tooStrict(shape, layout)];
  const indexes = shape.indexes.filter(
    ({ isPrimary, columns }) => !isPrimary || !columns.some((name) => loosened.includes(name)),
  );
  const covers = ({ columns }: UniqueIndex): boolean => unique.every((name) => columns.includes(name));
  const isSerial = (name: string): boolean =>
    shape.columns.some((it) => it.name === name && it.isSerial) && !layout.columns.some((it) => it.name === name);
  const others = indexes.filter((index) => !covers(index) && !index.columns.some(isSerial));
  const problems = others.map((index) =>
    unfit(
      `its unique index ${index.name} can stop the pipeline, since a changelog passes through states that break it`,
      dropIndex(table, index),
    ),
  );
  const isKey = (index: UniqueIndex): boolean =>
    covers(index) && index.columns.length === unique.length && index.isPlain && (index.isNullEqual || !hasNullableKey(layout));
  if (indexes.some(isKey)) return problems;
  const hasPrimaryKey = indexes.some(({ isPrimary }) => isPrimary);
  const fix = [`ALTER TABLE ${table} ADD ${uniqueness(layout, hasPrimaryKey ? 'UNIQUE' : undefined)}`];
  if (!hasPrimaryKey && hasNullableKey(layout)) fix.push(fullIdentity(table));
  return [unsafe(`(${unique.join(', ')}) is not unique in it`, ...fix), ...problems];
}

/** Of a table that is not there, it says what keeps it from being made. */
export async function review(sql: Sql, address: Address, layout: Layout): Promise<Problem[]> {
  const names = namesOf(address);
  const shape = await shapeOf(sql, names);
  if (!shape) {
    const schema = await findSchema(sql, address.schema);
    return [
      ...(schema ? [] : [unsafe('it has no schema', `CREATE SCHEMA ${identifier(address.schema)}`)]),
      ...(layout.into.isUsers ? [missingTable(...createTable(names, layout))] : []),
    ];
  }
  if (!'rp'.includes(shape.kind)) return [unsafe('it is not a table of this database. Name one in into.table')];
  const problems = [
    ...columnProblems(names, shape, layout),
    ...indexProblems(names, shape, layout),
    ...shape.unlogged.map((name) => unsafe(`a crash would empty ${name}, which is unlogged`, `ALTER TABLE ${name} SET LOGGED`)),
    ...shape.guards.map((guard) => note(`its ${guard} must let every row through unchanged, in any order`)),
  ];
  const unique = uniqueColumns(layout);
  if (shape.partitionedBy.every((name) => name !== null && unique.includes(name))) return problems;
  const anew = unsafe(
    `it may be partitioned only by columns of (${unique.join(', ')}), or Postgres cannot keep that unique. Make it anew`,
    `ALTER TABLE ${names.table} RENAME TO ${identifier(`${address.table}_old`)}`,
    ...createTable(names, layout),
  );
  return [...problems.map((problem) => ({ ...problem, fix: [] })), anew];
}

/** What the table needs to get from one definition to the next, and what stands in the way. */
export async function changesBetween(
  sql: Sql,
  address: Address,
  before: Definition,
  after: Definition,
): Promise<{ needed: Problem[]; barred: Problem[] }> {
  const [names, layout] = [namesOf(address), layoutOf(after)];
  const shape = await shapeOf(sql, names);
  if (!shape) return { needed: [], barred: [] };
  const { added, changed } = changedColumns(before, after);
  const needed = columnProblems(names, shape, layout).filter(({ column }) => changed.some((name) => name === column));
  if (hasNullableKey(layout) && !hasNullableKey(layoutOf(before)))
    needed.push(...indexProblems(names, shape, layout).filter(({ level }) => level === 'unsafe'));
  const barred: Problem[] = [];
  for (const { name, hasDefault } of shape.columns.filter((column) => added.includes(column.name))) {
    const query = `SELECT FROM ${names.table} WHERE num_nonnulls(${identifier(name)}) > 0 LIMIT 1`;
    if (hasDefault || (await sql.query(query)).length > 0) barred.push(filledColumn(name, names.table, identifier(name)));
  }
  return { needed, barred };
}
