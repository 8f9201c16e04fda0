import { isUtf8 } from 'node:buffer';
import { BadRecord, excerpt } from '../bad-record.js';
import type { AvroFormatOptions, JsonFormatOptions } from '../format.js';
import { JsonFormat } from '../formats/json-format.js';
import type { MessageFormat, Observer } from '../formats/message-format.js';
import { transcoded, type Transcript } from '../formats/transcoded.js';
import type { Messages } from '../messages.js';
import type { Column, Definition, Limits } from '../pipeline.js';
import { withConnectSchema } from '../reading/connect-schema.js';
import { pathOf } from '../reading/reading.js';
import { branchesOf, connectSchemaOf } from './connect.js';
import { FRAME_FIX, readFramed, type Datum } from './frame.js';
import type { AvroType } from './schema.js';

/** Stands for the schema of a tombstone, and of a key that has none. */
const NO_SCHEMA: AvroType = { kind: 'null', attributes: {} };
const NOTHING = { json: null, type: NO_SCHEMA };

type Part = Datum | typeof NOTHING;

function fieldOf(type: AvroType | undefined, name: string): AvroType | undefined {
  const [record] = type ? branchesOf(type) : [];
  return record?.kind === 'record' ? record.fields.find((field) => field.name === name)?.type : undefined;
}

function readKey({ bytes, spans, schemas }: Messages, i: number): Part {
  const [start, end] = [spans[i * 4], spans[i * 4 + 1]];
  if (start < 0) return NOTHING;
  const datum = readFramed('key', schemas, bytes, start, end);
  if (datum) return datum.type.kind === 'null' ? NOTHING : datum;
  if (isUtf8(bytes.subarray(start, end))) return { json: bytes.toString('utf8', start, end), type: NO_SCHEMA };
  throw new BadRecord(`has the key ${excerpt(bytes, start, end)}, which is neither framed Avro nor text`);
}

function readValue({ bytes, spans, schemas }: Messages, i: number): Part {
  const [start, end] = [spans[i * 4 + 2], spans[i * 4 + 3]];
  if (start < 0) return NOTHING;
  const datum = readFramed('value', schemas, bytes, start, end);
  if (datum?.type.kind === 'record') return datum;
  if (datum) throw new BadRecord(`has an Avro ${datum.type.kind} for its value, and a row needs a record`);
  const fix = bytes[start] === 0x7b ? 'It looks like JSON: use format: json or debezium-json' : FRAME_FIX;
  throw new BadRecord(`begins ${excerpt(bytes, start, end)}, which is not Confluent's frame. ${fix}`);
}

function partOrFault(read: typeof readKey, messages: Messages, i: number): Part | BadRecord {
  try {
    return read(messages, i);
  } catch (error) {
    if (error instanceof BadRecord) return error;
    throw error;
  }
}

/** Reads each message by its writer's schemas, and hands it to a JSON format whose columns have the readings that they imply. */
export function avroFormat(format: AvroFormatOptions, definition: Definition, limits: Limits, observer: Observer): MessageFormat {
  const isFlat = format.type === 'avro';
  const twin: JsonFormatOptions = isFlat ? { ...format, type: 'json' } : { ...format, type: 'debezium-json' };
  const keyColumns = definition.columns.filter(({ name }) => definition.key.includes(name));
  const byReadings = new Map<string, MessageFormat>();
  const bySchemas = new WeakMap<AvroType, WeakMap<AvroType, MessageFormat>>();
  let transcript: Transcript;

  const rowOf = (value: AvroType): AvroType | undefined => (isFlat ? value : fieldOf(value, 'after'));
  const holds = (value: AvroType, column: Column): boolean => fieldOf(rowOf(value), pathOf(column)[0]) !== undefined;

  function schemaFor(column: Column, key: AvroType, value: AvroType): object {
    if (holds(value, column) || !keyColumns.includes(column)) return connectSchemaOf(rowOf(value) ?? NO_SCHEMA);
    if (key.kind === 'record') return connectSchemaOf(key);
    const wrap = (type: AvroType, name: string): AvroType => ({ kind: 'record', fields: [{ name, type }], attributes: {} });
    return connectSchemaOf(pathOf(column).reduceRight(wrap, key));
  }

  function formatFor(key: AvroType, value: AvroType): MessageFormat {
    const known = bySchemas.get(value)?.get(key);
    if (known) return known;
    const columns = definition.columns.flatMap((column) => withConnectSchema([column], schemaFor(column, key, value)));
    const readings = JSON.stringify(columns.map(({ read }) => read?.implied));
    const own =
      byReadings.get(readings) ??
      transcoded(new JsonFormat(twin, { ...definition, columns }, limits, observer), () => transcript);
    byReadings.set(readings, own);
    bySchemas.set(value, (bySchemas.get(value) ?? new WeakMap<AvroType, MessageFormat>()).set(key, own));
    return own;
  }

  /** A key in some other serde does no harm where the value has all of the key's columns. */
  function needsKey({ json, type }: Part): boolean {
    return json === null ? definition.changelog !== 'retract' : !keyColumns.every((column) => holds(type, column));
  }

  let current = formatFor(NO_SCHEMA, NO_SCHEMA);
  return {
    decode(bytes, messages, i, into) {
      const keyOrFault = keyColumns.length > 0 ? partOrFault(readKey, messages, i) : NOTHING;
      const key = keyOrFault instanceof BadRecord ? NOTHING : keyOrFault;
      const value = partOrFault(readValue, messages, i);
      if (value instanceof BadRecord) {
        // An empty row, through which the dead letter learns its key.
        transcript = { key: key.json, value: isFlat ? '{}' : '{"after":{},"op":"c"}', fault: value };
        current = formatFor(key.type, NO_SCHEMA);
      } else {
        const fault = keyOrFault instanceof BadRecord && needsKey(value) ? keyOrFault : undefined;
        transcript = { key: key.json, value: fault ? null : value.json, fault };
        current = formatFor(key.type, value.type);
      }
      return current.decode(bytes, messages, i, into);
    },
    keyPatterns: (bytes) => current.keyPatterns(bytes),
  };
}
