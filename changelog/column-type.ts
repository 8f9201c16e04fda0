import type { Target } from './pipeline.js';

export { parseType } from './type-parser.js';

export type Scalar =
  | { readonly kind: 'boolean' | 'date' }
  /** `length` is the most characters or bytes. CHAR and BINARY are `isFixed`, which changes only their name. */
  | { readonly kind: 'string' | 'bytes'; readonly length?: number; readonly isFixed?: true }
  | { readonly kind: 'integer'; readonly bits: 8 | 16 | 32 | 64 }
  | { readonly kind: 'float'; readonly bits: 32 | 64 }
  | { readonly kind: 'decimal'; readonly precision: number; readonly scale: number }
  | { readonly kind: 'time'; readonly precision: number }
  | { readonly kind: 'timestamp'; readonly precision: number; readonly instant: boolean }
  | { readonly kind: 'interval'; readonly unit: 'months' | 'millis' };

export interface RowField {
  readonly name: string;
  readonly type: ColumnType;
}

export type Nested =
  | { readonly kind: 'array'; readonly item: ColumnType }
  /** A key is never NULL. A MULTISET is a map to INT counts. */
  | { readonly kind: 'map'; readonly key: ScalarType; readonly value: ColumnType; readonly isMultiset?: true }
  | { readonly kind: 'row'; readonly fields: readonly RowField[] };

export type ScalarType = Scalar & { readonly nullable: boolean };
export type NestedType = Nested & { readonly nullable: boolean };
export type ColumnType = ScalarType | NestedType;

export const INTEGER_DIGITS = { 8: 3, 16: 5, 32: 10, 64: 19 } as const;

export function isNested(type: ColumnType): type is NestedType {
  return type.kind === 'array' || type.kind === 'map' || type.kind === 'row';
}

/** An array's item, a map's key and value, or a row's fields. */
export function partTypes(type: NestedType): ColumnType[] {
  return type.kind === 'row'
    ? type.fields.map((field) => field.type)
    : type.kind === 'array'
      ? [type.item]
      : [type.key, type.value];
}

/** The type itself, or all the scalars inside it. */
export function scalarsIn(type: ColumnType): ScalarType[] {
  return isNested(type) ? partTypes(type).flatMap(scalarsIn) : [type];
}

/** How many of the type and its parts, at any depth, are nested and may be NULL. In ClickHouse each is a Variant. */
export function nullableListsIn(type: ColumnType): number {
  return isNested(type) ? partTypes(type).reduce((sum, part) => sum + nullableListsIn(part), Number(type.nullable)) : 0;
}

function spellField({ name, type }: RowField): string {
  return `${/^[A-Za-z_]\w*$/.test(name) ? name : `\`${name.replaceAll('`', '``')}\``} ${spellType(type)}`;
}

/** The type's name, with no NOT NULL of its own. */
export function typeName(type: Scalar | Nested): string {
  switch (type.kind) {
    case 'string':
    case 'bytes':
      if (type.length === undefined) return type.kind.toUpperCase();
      return `${type.isFixed ? '' : 'VAR'}${type.kind === 'string' ? 'CHAR' : 'BINARY'}(${type.length})`;
    case 'integer':
      return { 8: 'TINYINT', 16: 'SMALLINT', 32: 'INT', 64: 'BIGINT' }[type.bits];
    case 'float':
      return type.bits === 32 ? 'FLOAT' : 'DOUBLE';
    case 'decimal':
      return `DECIMAL(${type.precision},${type.scale})`;
    case 'time':
      return `TIME(${type.precision})`;
    case 'timestamp':
      return `TIMESTAMP${type.instant ? '_LTZ' : ''}(${type.precision})`;
    case 'interval':
      return type.unit === 'months' ? 'INTERVAL YEAR TO MONTH' : 'INTERVAL DAY TO SECOND';
    case 'array':
      return `ARRAY<${spellType(type.item)}>`;
    case 'map':
      return type.isMultiset ? `MULTISET<${typeName(type.key)}>` : `MAP<${typeName(type.key)}, ${spellType(type.value)}>`;
    case 'row':
      return `ROW<${type.fields.map(spellField).join(', ')}>`;
    default:
      return type.kind.toUpperCase();
  }
}

export function spellType(type: ColumnType): string {
  return typeName(type) + (type.nullable ? '' : ' NOT NULL');
}

/**
 * Whether every value of `from` is a value of `to`, with the same encoding. FLOAT to DOUBLE is not: the stored 3.14 is
 * then 3.140000104904175, which the job's next retraction of 3.14 would miss.
 */
export function widens(from: ColumnType, to: ColumnType): boolean {
  if (from.nullable && !to.nullable) return false;
  if (from.kind === 'integer' && to.kind === 'integer') return to.bits >= from.bits;
  if (from.kind === 'integer' && to.kind === 'decimal')
    return to.scale >= 0 && to.precision - to.scale >= INTEGER_DIGITS[from.bits];
  if (from.kind === 'decimal' && to.kind === 'decimal') {
    return to.scale >= from.scale && to.precision - to.scale >= from.precision - from.scale;
  }
  if (from.kind === 'timestamp' && to.kind === 'timestamp') return to.instant === from.instant && to.precision >= from.precision;
  if (from.kind === 'time' && to.kind === 'time') return to.precision >= from.precision;
  if ((from.kind === 'string' || from.kind === 'bytes') && to.kind === from.kind) {
    return (to.length ?? Infinity) >= (from.length ?? Infinity);
  }
  if (!isNested(from) || !isNested(to)) return typeName(from) === typeName(to);
  const parts = partTypes(to);
  return outline(from) === outline(to) && partTypes(from).every((part, p) => widens(part, parts[p]));
}

function outline(type: NestedType): string {
  return type.kind === 'row' ? JSON.stringify(type.fields.map(({ name }) => name)) : type.kind;
}

export function gainsNanoseconds(was: ColumnType | ScalarType, now: ColumnType | ScalarType): boolean {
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
