/** Avro's logical types, by the names that Kafka Connect has for the same values. */
import { spellTwosComplement } from '../reading/numbers.js';
import { MAX_SCALE } from '../reading/reading.js';
import { spellDate, spellTimeOfDay, spellTimestamp } from '../reading/spell.js';
import type { AvroType } from './schema.js';

const UUID_BYTES = 16;
/** Far more than any column's digits, and few enough to spell at once. */
const MAX_DECIMAL_BYTES = 1000;

interface Count {
  readonly kind: 'int' | 'long';
  readonly name: string;
  readonly spell: (count: bigint) => string | undefined;
}

function timestamp(name: string, digits: number, zone: string): Count {
  return { kind: 'long', name, spell: (ticks) => spellTimestamp(ticks, digits)?.concat(zone) };
}

const COUNTS = new Map<unknown, Count>([
  ['date', { kind: 'int', name: 'io.debezium.time.Date', spell: spellDate }],
  ['time-millis', { kind: 'int', name: 'io.debezium.time.Time', spell: (ticks) => spellTimeOfDay(ticks, 3) }],
  ['time-micros', { kind: 'long', name: 'io.debezium.time.MicroTime', spell: (ticks) => spellTimeOfDay(ticks, 6) }],
  ['timestamp-millis', timestamp('org.apache.kafka.connect.data.Timestamp', 3, 'Z')],
  ['timestamp-micros', timestamp('timestamp-micros', 6, 'Z')],
  ['timestamp-nanos', timestamp('timestamp-nanos', 9, 'Z')],
  ['local-timestamp-millis', timestamp('io.debezium.time.Timestamp', 3, '')],
  ['local-timestamp-micros', timestamp('io.debezium.time.MicroTimestamp', 6, '')],
  ['local-timestamp-nanos', timestamp('io.debezium.time.NanoTimestamp', 9, '')],
]);

/** As Avro demands, a logical type on the wrong kind, or with a bad scale, counts for nothing. */
export function countOf({ kind, attributes }: AvroType): Count | undefined {
  const count = COUNTS.get(attributes.logicalType);
  return count?.kind === kind ? count : undefined;
}

export function scaleOf({ kind, attributes: { logicalType, scale = 0 } }: AvroType): number | undefined {
  if (logicalType !== 'decimal' || (kind !== 'bytes' && kind !== 'fixed')) return undefined;
  return typeof scale === 'number' && Number.isInteger(scale) && scale >= 0 && scale <= MAX_SCALE ? scale : undefined;
}

export function isBinaryUuid(type: AvroType): boolean {
  return type.kind === 'fixed' && type.size === UUID_BYTES && type.attributes.logicalType === 'uuid';
}

export function spellUuid(bytes: Buffer): string {
  return bytes.toString('hex').replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function decimalJson(bytes: Buffer, scale: number): string | undefined {
  return bytes.length === 0 || bytes.length > MAX_DECIMAL_BYTES ? undefined : spellTwosComplement(bytes, scale);
}
