/** The one place where `into.rename` is applied. SQL about a table is made from its Layout, and all else uses the Definition. */
import { namesIn } from './expressions.js';
import type { Column, Definition, Engine, Mode, Target } from './pipeline.js';

const INTERNAL = { sign: '_sign', hash: '_row_hash', version: '_version', deleted: '_deleted' } as const;
export const INTERNAL_COLUMNS: readonly string[] = Object.values(INTERNAL);

/** In `rename`, a name that is both a column's and an internal one stands for the column. After this prefix it is the internal one. */
export const INTERNAL_PREFIX = 'trueup.';

/** What a column that trueup adds is for. */
export type Role = keyof typeof INTERNAL;

const ROLES: Record<Engine, Record<Mode, readonly Role[]>> = {
  postgres: { sign: ['sign', 'hash'], upsert: [] },
  clickhouse: { sign: ['sign', 'hash'], upsert: ['version', 'deleted'] },
};

/** A definition, in the names that its table has. */
export interface Layout {
  readonly key: readonly string[];
  readonly columns: readonly Column[];
  readonly into: Target;
  readonly internal: Readonly<Record<Role, string>>;
  /** Those of the internal columns that this table has. */
  readonly roles: readonly Role[];
}

export function nameInTable({ rename }: Target, name: string): string {
  return rename?.find(([from]) => from === name)?.[1] ?? name;
}

export function layoutOf({ key, columns, into }: Pick<Definition, 'key' | 'columns' | 'into'>): Layout {
  const renamed = new Map(into.rename);
  const nameOf = (name: string): string => nameInTable(into, name);
  const own = (name: string): string =>
    renamed.get(INTERNAL_PREFIX + name) ?? (columns.some((column) => column.name === name) ? name : nameOf(name));
  const { sign, hash, version, deleted } = INTERNAL;
  return {
    key: key.map(nameOf),
    columns: columns.map((column) => ({ ...column, name: nameOf(column.name) })),
    into,
    internal: { sign: own(sign), hash: own(hash), version: own(version), deleted: own(deleted) },
    roles: ROLES[into.engine][into.mode],
  };
}

/** The columns that a part of `order_by`, or `partition_by`, reads. A column's name needs no quotes where it stands alone. */
export function columnsRead({ columns }: Layout, part: string): string[] {
  const names = columns.map(({ name }) => name);
  return names.includes(part) ? [part] : namesIn(part).columns.filter((name) => names.includes(name));
}

/** The parts of the sorting key of a table that trueup makes in ClickHouse. An upsert table replaces by it, so it has the whole key. */
export function sortingKey({ key, into: { orderBy, mode }, internal }: Layout): readonly string[] {
  if (!orderBy) return key.length > 0 ? key : [internal.hash];
  return mode === 'upsert' ? [...new Set([...orderBy, ...key])] : orderBy;
}
