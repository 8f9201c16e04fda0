/** From the schema in Kafka Connect's wrapper to readings. The schema is input like any other, so no part of it is trusted. */
import { isNested, typeName, type ColumnType, type ScalarType } from '../column-type.js';
import type { Column } from '../pipeline.js';
import { MAX_SCALE, pathOf, type Implied } from './reading.js';

interface Logical {
  readonly what: string;
  readonly declare: string;
  /** The kinds of column that take the value as it is written. */
  readonly keptBy: readonly ScalarType['kind'][];
  /** Those that take it under `reading`. Any other would misread it. */
  readonly readBy?: readonly ScalarType['kind'][];
  readonly reading?: Implied;
}

/** A varbit with no limit claims the largest integer for its length. */
const MAX_PADDED_BITS = 8192;
const COUNTS = ['integer', 'decimal'] as const;
const DATE = { what: 'a date', declare: 'DATE', readBy: ['date', 'timestamp'] } as const;
const TIME = { what: 'a time of day', declare: 'TIME', readBy: ['time'] } as const;
const TIMESTAMP = { what: 'a timestamp', declare: 'TIMESTAMP', readBy: ['date', 'timestamp'] } as const;
const INSTANT = { what: 'an instant', declare: 'TIMESTAMP_LTZ' } as const;

type Meaning = Omit<Logical, 'keptBy'>;
const counted = (meaning: Meaning, reading: Implied): Logical => ({ ...meaning, keptBy: COUNTS, reading });
const iso = (meaning: Meaning): Logical => ({ ...meaning, keptBy: ['string'], reading: { as: 'isostring' } });
const structured = (meaning: Meaning): Logical => ({ ...meaning, keptBy: [], reading: { as: 'structured' } });
const text = (what: string): Logical => ({ what, declare: 'STRING', keptBy: ['string'] });

function duration(scale: number): Logical {
  const reading = { as: 'duration', scale } as const;
  return { what: 'a duration', declare: 'BIGINT', keptBy: [...COUNTS, 'float'], readBy: ['interval'], reading };
}

const DECIMAL: Logical = {
  what: 'a decimal',
  declare: 'DECIMAL',
  keptBy: [],
  readBy: [...COUNTS, 'float', 'string', 'boolean'],
  reading: { as: 'base64-decimal' },
};
const BYTES: Logical = { what: 'binary', declare: 'BYTES', keptBy: ['bytes'] };

const LOGICALS = new Map<unknown, Logical>(
  Object.entries({
    'org.apache.kafka.connect.data.Decimal': DECIMAL,
    'org.apache.kafka.connect.data.Date': counted(DATE, { as: 'epoch-days' }),
    'org.apache.kafka.connect.data.Time': counted(TIME, { as: 'epoch-millis' }),
    'org.apache.kafka.connect.data.Timestamp': counted(TIMESTAMP, { as: 'epoch-millis' }),
    'io.debezium.data.VariableScaleDecimal': DECIMAL,
    'io.debezium.data.Bits': {
      what: 'a string of bits',
      declare: 'BIGINT or BYTES',
      keptBy: [],
      readBy: [...COUNTS, 'boolean', 'bytes'],
      reading: { as: 'base64-bits' },
    },
    'io.debezium.time.Date': counted(DATE, { as: 'epoch-days' }),
    'io.debezium.time.Time': counted(TIME, { as: 'epoch-millis' }),
    'io.debezium.time.MicroTime': counted(TIME, { as: 'epoch-micros' }),
    'io.debezium.time.NanoTime': counted(TIME, { as: 'epoch-nanos' }),
    'io.debezium.time.Timestamp': counted(TIMESTAMP, { as: 'epoch-millis', isLocal: true }),
    'io.debezium.time.MicroTimestamp': counted(TIMESTAMP, { as: 'epoch-micros', isLocal: true }),
    'io.debezium.time.NanoTimestamp': counted(TIMESTAMP, { as: 'epoch-nanos', isLocal: true }),
    'io.debezium.time.ZonedTimestamp': { ...INSTANT, keptBy: ['timestamp', 'string'] },
    'io.debezium.time.ZonedTime': text('a time of day with a zone'),
    'io.debezium.time.IsoDate': iso(DATE),
    'io.debezium.time.IsoTime': iso(TIME),
    'io.debezium.time.IsoTimestamp': iso(TIMESTAMP),
    'io.debezium.time.StructuredDate': structured(DATE),
    'io.debezium.time.StructuredTime': structured(TIME),
    'io.debezium.time.StructuredTimestamp': structured(TIMESTAMP),
    'io.debezium.time.StructuredZonedTimestamp': structured({ ...INSTANT, readBy: ['timestamp'] }),
    'io.debezium.time.MicroDuration': duration(3),
    'io.debezium.time.NanoDuration': duration(6),
    'io.debezium.time.Interval': text('an interval in ISO 8601'),
    'io.debezium.time.Year': { what: 'a year', declare: 'INT', keptBy: [...COUNTS, 'float', 'string'] },
    // Avro's own, for which Connect has no name.
    'timestamp-micros': counted(TIMESTAMP, { as: 'epoch-micros' }),
    'timestamp-nanos': counted(TIMESTAMP, { as: 'epoch-nanos' }),
  } satisfies Record<string, Logical>),
);

export function member(schema: unknown, name: string): unknown {
  return typeof schema === 'object' && schema !== null ? (schema as Record<string, unknown>)[name] : undefined;
}

export function fieldSchema(schema: unknown, name: string): unknown {
  if (member(schema, 'type') === 'map') return member(schema, 'values');
  const fields = member(schema, 'fields');
  return Array.isArray(fields) ? fields.find((field) => member(field, 'field') === name) : undefined;
}

/** Connect writes its parameters as strings. */
function parameter(schema: unknown, name: string, most: number): number | undefined {
  const value = member(member(schema, 'parameters'), name);
  const isWhole = (typeof value === 'string' || typeof value === 'number') && /^-?\d+$/.test(String(value));
  return isWhole && Math.abs(Number(value)) <= most ? Number(value) : undefined;
}

function impliedByText(type: ScalarType): Implied | undefined {
  if (type.kind === 'float') return {};
  // Debezium can write bytes as a string of base64 or of hex, and hex is valid base64.
  if (type.kind !== 'bytes') return undefined;
  return { misfit: 'is text by its schema. Declare the column STRING, or set its read.as to base64, hex or latin-1' };
}

function impliedBy(schema: unknown, type: ScalarType): Implied | undefined {
  const base = member(schema, 'type');
  const logical = LOGICALS.get(member(schema, 'name')) ?? (base === 'bytes' ? BYTES : undefined);
  if (!logical) return base === 'string' ? impliedByText(type) : undefined;
  if (logical.keptBy.includes(type.kind)) return undefined;
  if (logical.readBy?.includes(type.kind) && (type.kind !== 'interval' || type.unit === 'millis')) {
    const { reading } = logical;
    if (reading?.as === 'base64-bits') return { ...reading, bits: parameter(schema, 'length', MAX_PADDED_BITS) };
    return logical === DECIMAL ? { ...reading, scale: parameter(schema, 'scale', MAX_SCALE) } : reading;
  }
  return { misfit: `is ${logical.what} by its schema, not a ${typeName(type)}. Declare the column ${logical.declare}` };
}

/** In the order of `scalarsIn`. The walk follows the type, so a deep schema costs nothing. */
function impliedIn(schema: unknown, type: ColumnType): (Implied | undefined)[] {
  if (!isNested(type)) return [impliedBy(schema, type)];
  if (type.kind === 'array') return impliedIn(member(schema, 'items'), type.item);
  if (type.kind === 'row') return type.fields.flatMap((field) => impliedIn(fieldSchema(schema, field.name), field.type));
  const fields = member(schema, 'fields');
  if (!Array.isArray(fields))
    return [impliedBy(member(schema, 'keys'), type.key), ...impliedIn(member(schema, 'values'), type.value)];
  // A MAP can take a struct, but has one reading for all of its fields.
  const [first = impliedIn(undefined, type.value), ...rest] = fields.map((field) => impliedIn(field, type.value));
  const isUniform = rest.every((other) => JSON.stringify(other) === JSON.stringify(first));
  const misfit = 'is in a struct whose fields differ in type. Declare the column ROW';
  return [undefined, ...(isUniform ? first : first.map(() => ({ misfit })))];
}

/** The columns, with the readings that the schema of a row's struct implies. One that needs none is the same object. */
export function withConnectSchema(columns: readonly Column[], rowSchema: unknown): Column[] {
  return columns.map((column) => {
    const implied = impliedIn(pathOf(column).reduce(fieldSchema, rowSchema), column.type);
    return implied.some(Boolean) ? { ...column, read: { ...column.read, implied } } : column;
  });
}
