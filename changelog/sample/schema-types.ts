/** The column types that a message's own schema gives: Kafka Connect's, Avro's and Canal's. */
import { branchesOf } from '../avro/connect.js';
import type { AvroField, AvroType } from '../avro/schema.js';
import type { JsonTree } from '../json/tree.js';
import { MAX_NESTING } from '../type-parser.js';
import type { DraftColumn, Typing } from './draft.js';
import { fieldsOf, itemsOf, textOf } from './json.js';
import { rowType } from './value-types.js';

type Table = readonly (readonly [RegExp, string])[];

const lookUp = (table: Table, name: unknown): string | undefined =>
  table.find(([pattern]) => typeof name === 'string' && pattern.test(name))?.[1];

const LOGICAL: Table = [
  [/\.(?:Iso|Structured)?Date$|^date$/, 'DATE'],
  [/\.Time$|^time-millis$/, 'TIME(3)'],
  [/\.(?:Micro|Iso|Structured)Time$|^time-micros$/, 'TIME(6)'],
  [/\.NanoTime$/, 'TIME(9)'],
  [/\.Timestamp$|^local-timestamp-millis$/, 'TIMESTAMP(3)'],
  [/\.(?:Micro|Iso|Structured)Timestamp$|^local-timestamp-micros$/, 'TIMESTAMP(6)'],
  [/\.NanoTimestamp$|^local-timestamp-nanos$/, 'TIMESTAMP(9)'],
  [/^timestamp-millis$/, 'TIMESTAMP_LTZ(3)'],
  [/ZonedTimestamp$|^timestamp-micros$/, 'TIMESTAMP_LTZ(6)'],
  [/^timestamp-nanos$/, 'TIMESTAMP_LTZ(9)'],
  [/^uuid$/, 'STRING'],
];

const PRIMITIVE: Table = [
  [/^boolean$/, 'BOOLEAN'],
  [/^int8$/, 'TINYINT'],
  [/^(?:int16|short)$/, 'SMALLINT'],
  [/^int(?:32|eger)?$/, 'INT'],
  [/^(?:int64|long)$/, 'BIGINT'],
  [/^float(?:32)?$/, 'FLOAT'],
  [/^(?:double|float64)$/, 'DOUBLE'],
  [/^(?:bytes|fixed)$/, 'BYTES'],
];

const MYSQL: Table = [
  [/^bigint.* unsigned/i, 'DECIMAL(20,0)'],
  [/^(?:(?:tiny|small|medium|big)?int|year)/i, 'BIGINT'],
  [/^(?:float|double|real)/i, 'DOUBLE'],
  [/^(?:datetime|timestamp)/i, 'TIMESTAMP(6)'],
  [/^date/i, 'DATE'],
];

const MYSQL_BYTES = /^(?:(?:tiny|medium|long)?blob|(?:var)?binary|geom|(?:multi)?(?:point|linestring|polygon))/i;

/** Kafka's serdes have these names too. */
export const primitiveType = (name: string | undefined): string => lookUp(PRIMITIVE, name) ?? 'STRING';

function decimalType(precision: unknown, scale: unknown): Typing {
  const [digits, fraction] = [Number(precision ?? 38), Number(scale ?? 0)];
  if (fraction >= 0 && fraction <= digits && digits <= 38) return { type: `DECIMAL(${digits},${fraction})` };
  return {
    type: `DECIMAL(38,${fraction >= 0 && fraction < 18 ? fraction : 18})`,
    guess: 'the source has more digits than a DECIMAL',
  };
}

const ANY_DECIMAL: Typing = { type: 'DECIMAL(38,18)', guess: 'the source gives it no scale' };
const AS_JSON: Typing = { type: 'STRING', guess: 'no type has its shape' };

function connectType(schema: JsonTree | undefined, depth: number): Typing {
  const parts = fieldsOf(schema);
  const [base, name = ''] = [textOf(parts.get('type')), textOf(parts.get('name'))];
  const parameter = (name: string): string | undefined => textOf(fieldsOf(parts.get('parameters')).get(name));
  const inner = (part: string): string => connectType(parts.get(part), depth + 1).type;
  if (name.endsWith('.VariableScaleDecimal')) return ANY_DECIMAL;
  if (name.endsWith('.Decimal')) return decimalType(parameter('connect.decimal.precision'), parameter('scale'));
  const logical = /^(?:io\.debezium\.time|org\.apache\.kafka)\./.test(name) ? lookUp(LOGICAL, name) : undefined;
  if (logical) return { type: logical };
  if (base !== 'array' && base !== 'map' && base !== 'struct') return { type: primitiveType(base) };
  if (depth >= MAX_NESTING) return AS_JSON;
  if (base !== 'struct')
    return { type: base === 'array' ? `ARRAY<${inner('items')}>` : `MAP<${inner('keys')}, ${inner('values')}>` };
  const fields = connectColumns(schema, depth + 1);
  return fields.length > 0 ? { type: rowType(fields) } : AS_JSON;
}

export function connectField(struct: JsonTree | undefined, name: string): JsonTree | undefined {
  return itemsOf(fieldsOf(struct).get('fields')).find((field) => textOf(fieldsOf(field).get('field')) === name);
}

export function connectColumns(struct: JsonTree | undefined, depth = 0): DraftColumn[] {
  const fields = itemsOf(fieldsOf(struct).get('fields'));
  return fields.map((field) => ({ name: textOf(fieldsOf(field).get('field')) ?? '', ...connectType(field, depth) }));
}

export function avroFields(type: AvroType | undefined): readonly AvroField[] {
  const [record, other] = type ? branchesOf(type) : [];
  return record?.kind === 'record' && !other ? record.fields : [];
}

/** `outer` are the types that hold it, since a record may hold itself. */
export function avroType(given: AvroType, outer: readonly AvroType[] = []): Typing {
  const branches = branchesOf(given);
  const type = branches.length === 1 ? branches[0] : given;
  const { logicalType, precision, scale, 'connect.name': name } = type.attributes;
  const inner = (part: AvroType): Typing => avroType(part, [...outer, type]);
  if (name === 'io.debezium.data.VariableScaleDecimal') return ANY_DECIMAL;
  if (logicalType === 'decimal') return decimalType(precision, scale);
  const logical = lookUp(LOGICAL, logicalType) ?? (type.kind === 'record' ? undefined : lookUp(LOGICAL, name));
  if (logical) return { type: logical };
  if (type.kind === 'union' || outer.includes(type) || outer.length >= MAX_NESTING) return AS_JSON;
  if (type.kind === 'array') return { type: `ARRAY<${inner(type.items).type}>` };
  if (type.kind === 'map') return { type: `MAP<STRING, ${inner(type.items).type}>` };
  if (type.kind !== 'record') return { type: primitiveType(type.kind) };
  return type.fields.length > 0 ? { type: rowType(type.fields.map((it) => ({ name: it.name, ...inner(it.type) }))) } : AS_JSON;
}

/** Canal writes every value as a string. MySQL's zero dates fit no type, so all but text and bytes is a guess. */
export function canalColumns(mysqlTypes: JsonTree | undefined): DraftColumn[] {
  return [...fieldsOf(mysqlTypes)].map(([name, value]) => {
    const spelt = textOf(value) ?? '';
    const [decimal, precision = '10', scale] = /^(?:decimal|numeric)(?:\((\d+)(?:, ?(\d+))?\))?/i.exec(spelt) ?? [];
    if (decimal) return { name, ...decimalType(precision, scale) };
    if (MYSQL_BYTES.test(spelt)) return { name, type: 'BYTES', as: 'latin-1' };
    const type = lookUp(MYSQL, spelt);
    return type ? { name, type, guess: `MySQL's ${spelt}` } : { name, type: 'STRING' };
  });
}
