/** Takes a table to any layout, which a rebuild can do since it need not keep the rows. What the change does not touch stays. */
import { layoutOf, type Layout } from '../../changelog/layout.js';
import { Refusal } from '../../runtime/faults.js';
import type { Place } from '../ledger/rebuilds.js';
import type { Names } from '../names.js';
import type { Overlay } from '../overlay.js';
import { fixesOf, type Problem } from '../problems.js';
import { refuseUnsafe } from '../refusals.js';
import type { Table } from '../table.js';
import { shapeOf, type Shape, type StoredColumn } from './catalog.js';
import { declaredType } from './columns.js';
import { createTable, hasNullableKey, INTERNAL_TYPES, lockView, namesOf, runAll, uniqueColumns } from './layout.js';
import type { Sql } from './postgres.js';
import { identifier } from './quote.js';
import { dropIndex, review } from './review.js';

function columnsOf({ columns, roles, internal }: Layout): Map<string, { type: string; isRequired: boolean }> {
  return new Map([
    ...columns.map(({ name, type }) => [name, { type: declaredType(type), isRequired: !type.nullable }] as const),
    ...roles.map((role) => [internal[role], { type: INTERNAL_TYPES[role] ?? '', isRequired: true }] as const),
  ]);
}

const sameSet = (a: readonly string[], b: readonly string[]): boolean => a.length === b.length && a.every((it) => b.includes(it));

/** The statements that need an empty table. `review` knows the rest. */
function breakingChanges({ table }: Names, shape: Shape, before: Layout, after: Layout): { all: string[]; breaksViews: boolean } {
  const [was, now] = [columnsOf(before), columnsOf(after)];
  const isSameKey = sameSet(uniqueColumns(before), uniqueColumns(after)) && hasNullableKey(before) === hasNullableKey(after);
  const oldKeys = shape.indexes.filter(({ columns }) => !isSameKey && sameSet(columns, uniqueColumns(before)));
  const [breaking, stricter]: string[][] = [[], []];
  for (const { name } of shape.columns) {
    const [from, to] = [was.get(name), now.get(name)];
    if (from && !to) breaking.push(`DROP ${identifier(name)}`);
    if (from && to && from.type !== to.type) breaking.push(`ALTER ${identifier(name)} TYPE ${to.type} USING NULL`);
    if (to?.isRequired && !from?.isRequired) stricter.push(`ALTER ${identifier(name)} SET NOT NULL`);
  }
  for (const [name, { type, isRequired }] of now)
    if (isRequired && !shape.columns.some((it) => it.name === name)) stricter.push(`ADD ${identifier(name)} ${type} NOT NULL`);
  const changes = [...breaking, ...stricter].map((change) => `ALTER TABLE ${table} ${change}`);
  return { all: [...oldKeys.map((index) => dropIndex(table, index)), ...changes], breaksViews: breaking.length > 0 };
}

/** Drops the views, and gives the statements that give their successors the same grants. */
async function dropViews(sql: Sql, views: readonly string[]): Promise<string[]> {
  const grants: { statement: string }[] = [];
  for (const view of views) {
    const query = `SELECT format('GRANT %s ON %s TO %s%s', privilege_type, $1::text, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) AS statement
      FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass($1) AND grantee <> relowner`;
    grants.push(...(await sql.query<{ statement: string }>(query, [view])));
    await runAll(sql, [`DROP VIEW IF EXISTS ${view}`]);
  }
  return grants.map(({ statement }) => statement);
}

/** Whether the view can be replaced, which Postgres allows only if it keeps its columns, and whether it need not even be. */
async function viewState(
  sql: Sql,
  names: Names,
  shape: Shape | undefined,
  { columns }: Layout,
): Promise<'current' | 'stale' | 'misfit'> {
  const shown = (await shapeOf(sql, { ...names, table: names.view }))?.columns ?? [];
  const isHeld = ({ name, type }: StoredColumn): boolean =>
    shape?.columns.some((it) => it.name === name && it.type === type) ?? false;
  if (!shown.every((it, c) => it.name === columns.at(c)?.name && isHeld(it))) return 'misfit';
  // A view follows a table that is renamed.
  const reads = await sql.query(
    `SELECT FROM pg_rewrite r JOIN pg_depend ON (classid, objid) = ('pg_rewrite'::regclass, r.oid)
     WHERE ev_class = to_regclass($1) AND refobjid = to_regclass($2)`,
    [names.view, names.table],
  );
  return reads.length > 0 && shown.length === columns.length ? 'current' : 'stale';
}

/** A foreign key that cascades would take the user's rows with it, even for the keys that come back. */
async function empty(sql: Sql, { table }: Names): Promise<void> {
  await runAll(sql, [`LOCK TABLE ${table}`]);
  const keys = await sql.query<{ fix: string }>(
    `SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) AS fix FROM pg_constraint
     WHERE confrelid = to_regclass($1) AND conrelid <> confrelid AND conparentid = 0`,
    [table],
  );
  if (keys.length === 0) return runAll(sql, [`DELETE FROM ${table}`]);
  throw new Refusal(
    `The new layout needs ${table} emptied first, and a foreign key refers to it. ` +
      `Drop that, rebuild again, and add it back afterwards: ${keys.map(({ fix }) => fix).join('; ')}`,
  );
}

export async function reshape(sql: Sql, table: Table, { address, definition }: Place, before?: Layout): Promise<void> {
  const [names, layout] = [namesOf(address), layoutOf(definition)];
  const { isUsers, mode } = layout.into;
  const unsafe = async (): Promise<Problem[]> => (await review(sql, address, layout)).filter(({ level }) => level === 'unsafe');
  const [shape, problems] = [await shapeOf(sql, names), await unsafe()];
  if (!shape || isUsers || problems.some(({ fix }) => fix.length === 0)) refuseUnsafe(address, problems);
  const { all: changes = [], breaksViews = false } =
    shape && before && !isUsers ? breakingChanges(names, shape, before, layout) : {};
  const view = await viewState(sql, names, shape, layout);
  const isReadAlike = before?.into.mode === mode && sameSet(before.key, layout.key);
  // Every step below keeps readers waiting until the commit.
  if (view === 'current' && isReadAlike && changes.length + problems.length === 0) return;

  const ifOwn = async (overlay: Overlay, name: string): Promise<string[]> =>
    (await overlay.look(sql)).view === 'own' ? [name] : [];
  const views = [...(await ifOwn(table.revised, names.windows)), ...(await ifOwn(table.overlay, names.corrected)), names.view];
  const dropsViews = breaksViews || view === 'misfit' || fixesOf(problems).some((it) => it.startsWith('DROP VIEW'));
  const grants = dropsViews ? await dropViews(sql, views) : [];
  await runAll(sql, views.map(lockView));

  const isAdded = (column?: string): boolean => column !== undefined && !shape?.columns.some(({ name }) => name === column);
  if (!shape) await runAll(sql, createTable(names, layout));
  else if (changes.length > 0 || !problems.every(({ column }) => isAdded(column))) {
    await empty(sql, names);
    await runAll(sql, changes);
  }
  const left = await unsafe();
  if (left.every(({ fix }) => fix.length > 0)) await runAll(sql, fixesOf(left));
  refuseUnsafe(address, await unsafe());
  await table.alter(sql, definition);
  await runAll(sql, grants);
}
