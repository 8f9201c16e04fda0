/** What a sample's messages say of their columns and keys, in whichever format they are. */
import { schemaIdAt } from '../avro/frame.js';
import type { AvroType } from '../avro/schema.js';
import type { Serde } from '../format.js';
import { sniffLine } from '../text/sniff.js';
import { guessed, known, type DraftColumn, type Outline } from './draft.js';
import { jsonParts, type Circumstances, type Part } from './json-outline.js';
import { parseJson } from './json.js';
import { sniffAll, type Recognised } from './recognise.js';
import { keyBytes, valueBytes, type Sampled } from './sample.js';
import { avroFields, avroType, primitiveType } from './schema-types.js';
import { keyLayoutOf } from './serdes.js';
import { columnsOf, typeOf, type Value } from './value-types.js';

type Found<Type> = Recognised & { readonly type: Type };

const MAX_PRINTED_DEPTH = 16;

const asText = (text: string | null): Value => (text === null ? { kind: 'null', text: '' } : { kind: 'text', text });

/** Flink prints [a, b] for an ARRAY, {k=v} for a MAP and +I[a, b] for a ROW. */
function asPrinted(text: string | null, depth = 0): Value {
  const [, kind, opener, body] = /^([+-][IUD])?([[{])(.*)[\]}]$/s.exec(text ?? '') ?? [];
  const line = opener && depth < MAX_PRINTED_DEPTH && sniffLine(opener === '{' ? `+I{${body}}` : `+I[${body}]`);
  if (!line || line.type !== 'flink-print') return asText(text);
  const items = body === '' ? [] : line.fields.map((field) => asPrinted(field, depth + 1));
  if (!kind && opener === '[') return { kind: 'array', items };
  return { kind: kind ? 'object' : 'map', fields: items.map((item, i) => [line.names?.[i] ?? `f${i}`, item]) };
}

function textOutline(records: readonly Sampled[], found: Found<'flink-print' | 'action-csv' | 'change-csv'>): Outline {
  const lines = sniffAll(records);
  const rows = lines.filter((line) => line.type !== 'csv-header');
  const header =
    lines.find((line) => line.type === 'csv-header')?.names.slice(1) ??
    (rows[0].type === 'flink-print' ? rows[0].names : undefined);
  const valuesAt = (c: number, own = rows): Value[] =>
    own.map(({ fields }) => (found.type === 'flink-print' ? asPrinted : asText)(fields[c] ?? null));
  const notes = header ? [] : ['The lines do not name their columns. Rename them here and in key, but keep their order.'];

  if (found.type === 'change-csv') {
    const key = header?.[0] || 'key';
    const columns = [
      { name: key, ...typeOf(valuesAt(0)) },
      { name: key === 'value' ? 'new' : 'value', ...typeOf(valuesAt(2)) },
    ];
    const why = `Lines are ACTION,key,old,new. RETRACT ${found.retractMeans === 'update' ? 'sets the new value' : 'seems to remove its key'}.`;
    const [format, changelog] = [
      guessed({ ...found, order: columns.map(({ name }) => name) }, why),
      known('upsert' as const, 'A line sets its key.'),
    ];
    return { format, columns, changelog, key: known([key], 'The second field of a line.'), notes };
  }
  // Text that holds the separator makes some lines look longer.
  const widths = rows.map(({ fields }) => fields.length).sort((a, b) => a - b);
  const width = header?.findLastIndex(Boolean) ?? widths[widths.length >> 1] - 1;
  const regular = rows.filter(({ fields }) => fields.length === widths[widths.length >> 1]);
  const order = Array.from({ length: width + 1 }, (_, c) =>
    header?.[c] && header.indexOf(header[c]) === c ? header[c] : `c${c + 1}`,
  );
  const format = known(
    { type: found.type, order },
    found.type === 'flink-print' ? "Flink's print sink writes such lines." : 'Lines begin with ADD or RETRACT.',
  );
  return { format, columns: order.map((name, c) => ({ name, ...typeOf(valuesAt(c, regular)) })), notes };
}

function streamsOutline(records: readonly Sampled[], { key, value, windowed }: Found<'kafka-streams'>): Outline {
  const part = (name: string, serde: Serde, all: readonly Buffer[]): DraftColumn[] =>
    serde === 'json' ? columnsOf(all.flatMap((bytes) => parseJson(bytes) ?? [])) : [{ name, type: primitiveType(serde) }];
  const times = ['window_start', 'window_end'].slice(0, windowed === 'session' ? 2 : windowed ? 1 : 0);
  const keyColumns = [
    ...part('key', key, keyLayoutOf(records.flatMap((record) => keyBytes(record) ?? [])).inner),
    ...times.map((name) => ({ name, type: 'TIMESTAMP_LTZ(3)' })),
  ];
  const names = keyColumns.map(({ name }) => name);
  const values = part(
    'value',
    value,
    records.flatMap((record) => valueBytes(record) ?? []),
  );
  const window = windowed && { kind: windowed, start: times[0], ...(times[1] && { end: times[1] }) };
  return {
    format: guessed(
      { type: 'kafka-streams', key, value, ...(window && { window }) },
      'No record names its serdes. These fit the bytes.',
    ),
    columns: [...keyColumns, ...values.filter(({ name }) => !names.includes(name))],
    key: known(names, "The record's key."),
    changelog: known('upsert', "A KTable's latest record for a key wins."),
    notes: [],
  };
}

function avroOutline(records: readonly Sampled[]): Outline {
  const schemasOf = (part: (record: Sampled) => Buffer | null): AvroType[] => {
    const schemas = records.map((record) => {
      const bytes = part(record);
      return bytes && record.messages.schemas?.get(schemaIdAt(bytes, 0, bytes.length) ?? -1);
    });
    return [...new Set(schemas.filter((schema) => typeof schema === 'object' && schema !== null))];
  };
  const fieldOf = (schema: AvroType, name: string): AvroType | undefined =>
    avroFields(schema).find((field) => field.name === name)?.type;
  const values = schemasOf(valueBytes);
  const isEnvelope = values.some((schema) => ['before', 'after'].every((name) => avroFields(fieldOf(schema, name)).length > 0));
  const keyFields = schemasOf(keyBytes).flatMap(avroFields);
  const fields = [...keyFields, ...values.flatMap((schema) => avroFields(isEnvelope ? fieldOf(schema, 'after') : schema))];
  const keyNames = [...new Set(keyFields.map(({ name }) => name))];
  return {
    format: known({ type: isEnvelope ? 'debezium-avro' : 'avro' }, "The records' schemas say so."),
    columns: [...new Map(fields.map(({ name, type }) => [name, { name, ...avroType(type) }])).values()],
    key: keyNames.length > 0 ? known(keyNames, "These are the fields of the messages' keys.") : undefined,
    isCapture: isEnvelope && values.some((schema) => fieldOf(schema, 'source')),
    notes: [],
  };
}

/** One part for each source table. */
export function partsOf(
  records: readonly Sampled[],
  found: Exclude<Recognised, { type: 'kcat' | 'document' }>,
  circumstances: Circumstances,
): Part[] {
  const { type } = found;
  if (type === 'avro') return [{ records, outline: avroOutline(records) }];
  if (found.type === 'kafka-streams') return [{ records, outline: streamsOutline(records, found) }];
  if (found.type === 'change-csv') return [{ records, outline: textOutline(records, found) }];
  if (type === 'flink-print' || type === 'action-csv') return [{ records, outline: textOutline(records, { type }) }];
  return jsonParts(records, found.type as Parameters<typeof jsonParts>[1], circumstances);
}
