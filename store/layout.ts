/** The one place where `into.rename` is applied. SQL about a table is made from its Layout, and all else uses the Definition. */
import type { Column, Definition, Engine, Mode, Target } from '../changelog/pipeline.js';

const INTERNAL = { sign: '_sign', hash: '_row_hash', version: '_version', deleted: '_deleted' } as const;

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

export function layoutOf({ key, columns, into }: Pick<Definition, 'key' | 'columns' | 'into'>): Layout {
  const renamed = new Map(into.rename);
  const nameOf = (name: string): string => renamed.get(name) ?? name;
  // A name that is both a column's and an internal one stands for the column.
  const own = (role: Role): string =>
    columns.some(({ name }) => name === INTERNAL[role]) ? INTERNAL[role] : nameOf(INTERNAL[role]);
  return {
    key: key.map(nameOf),
    columns: columns.map((column) => ({ ...column, name: nameOf(column.name) })),
    into,
    internal: { sign: own('sign'), hash: own('hash'), version: own('version'), deleted: own('deleted') },
    roles: ROLES[into.engine][into.mode],
  };
}
