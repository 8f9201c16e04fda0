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
  // A user's Postgres column may have a scale below zero, which rounds whole numbers.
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
