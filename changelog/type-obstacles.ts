/** The types, and the changes of type, that an engine cannot take. */
import { isNested, nullableListsIn, partTypes, scalarsIn, typeName, type ColumnType } from './column-type.js';
import type { Target } from './pipeline.js';

export function gainsNanoseconds(was: ColumnType, now: ColumnType): boolean {
  return was.kind === 'timestamp' && now.kind === 'timestamp' && was.precision < 9 && now.precision === 9;
}

/** Why ClickHouse cannot make this widening of a column outside the key, as the end of a sentence. */
export function clickHouseWideningObstacle(from: ColumnType, to: ColumnType): string | undefined {
  const wider = scalarsIn(to);
  if (scalarsIn(from).some((was, s) => gainsNanoseconds(was, wider[s]))) return 'which in ClickHouse holds fewer years';
  // Lengths are no part of ClickHouse's types.
  const stored = (type: ColumnType): string =>
    isNested(type)
      ? `[${partTypes(type)
          .map((part) => `${stored(part)} ${part.nullable}`)
          .join()}]`
      : type.kind === 'string' || type.kind === 'bytes'
        ? ''
        : typeName(type);
  if (nullableListsIn(to) === 0 || stored(from) === stored(to)) return undefined;
  return 'and ClickHouse cannot change what is inside a Variant, which holds a nested value that may be NULL';
}

/** ClickHouse stores the parts of a field `a` as `a.b` or `a.null`, and mixes them up with a field of that name, with no error. */
function reservedField(type: ColumnType): string | undefined {
  if (!isNested(type)) return undefined;
  const names = type.kind === 'row' ? type.fields.map(({ name }) => name) : [];
  const own = names.find((name) => name === 'null' || names.some((other) => name.startsWith(`${other}.`)));
  return own ?? partTypes(type).map(reservedField).find(Boolean);
}

/** Why the table can have no such column, with the fix. It follows the column's name. `name` is that in the table. */
export function typeObstacle(
  type: ColumnType,
  isKey: boolean,
  { engine, mode }: Pick<Target, 'engine' | 'mode'>,
  name = '',
): string | undefined {
  const flatten = 'make its parts columns of their own, in the job or with read.path';
  if (engine === 'postgres') {
    // A stored array or jsonb can be many times the size of its cell, so no check of a message could tell that the index takes it.
    if (!isKey || !isNested(type) || mode !== 'upsert') return undefined;
    return `is nested, so it cannot be in the key of a Postgres upsert table. Set into.mode: sign, or ${flatten}`;
  }
  const field = reservedField(type);
  if (field) return `has a field named ${field}, a name that ClickHouse needs for itself. Rename the field in the job`;
  if (name.includes('.') && !type.nullable && (type.kind === 'array' || type.kind === 'map')) {
    return 'has a dot in its name, so ClickHouse would take it for a part of a Nested, whose arrays all have one length. Give it another name with into.rename';
  }
  if (!isKey || nullableListsIn(type) === 0) return undefined;
  return `is in the key, and ClickHouse cannot sort by an ARRAY, MAP or ROW that may be NULL. Declare each of those in it NOT NULL, or ${flatten}`;
}
