/** What a sample's messages are written in, as far as that can be told with no definition. */
import { schemaIdAt } from '../avro/frame.js';
import type { Serde } from '../format.js';
import { isFiller } from '../text/csv-lines.js';
import { sniffLine, type Sniffed } from '../text/sniff.js';
import { fieldsOf, itemsOf, jsonTypeOf, parseJson, unwrap, type JsonType } from './json.js';
import { isNothing, retractMeansOf } from './retract-means.js';
import { isNearlyAll, isTombstone, keyBytes, valueBytes, type Sampled } from './sample.js';
import { isText, keyLayoutOf, serdeOf } from './serdes.js';

export type Recognised =
  | { readonly type: JsonType | 'flink-print' | 'action-csv' | 'avro' }
  | { readonly type: 'change-csv'; readonly retractMeans: 'update' | 'remove' }
  | { readonly type: 'kafka-streams'; readonly key: Serde; readonly value: Serde; readonly windowed?: 'time' | 'session' }
  /** No formats, but files that are not one message a line: the lines of `kcat -J`, and JSON that spans lines or lists rows. */
  | { readonly type: 'kcat' }
  | { readonly type: 'document' };

export interface Recognition {
  readonly format: Recognised;
  /** The records in that format, and how many said anything of theirs. A tombstone or a header does not. */
  readonly records: readonly Sampled[];
  readonly telling: number;
}

type Look = JsonType | 'flink-print' | 'csv' | 'kcat' | 'document' | 'binary' | 'notice';

/** A piece of JSON that was printed over several lines. */
const FRAGMENT = /^\s*(?:"(?:[^"\\]|\\.)*"\s*:|[[\]{}, ]+$|\[?\s*\{.*\}\s*,\s*$|\[\s*\{)/;

function lookOf(value: Buffer): Look | undefined {
  const tree = value[0] > 1 ? parseJson(value) : undefined;
  if (tree) {
    const fields = fieldsOf(tree);
    if (['partition', 'offset', 'payload'].every((name) => fields.has(name))) return 'kcat';
    const type = jsonTypeOf(unwrap(tree).payload);
    if (type) return type;
    if (itemsOf(tree).length > 0 && itemsOf(tree).every(({ kind }) => kind === 'object')) return 'document';
  }
  if (!isText(value)) return 'binary';
  const line = value.toString();
  const type = sniffLine(line)?.type;
  if (type) return type === 'csv-header' ? 'notice' : type;
  return FRAGMENT.test(line.slice(0, 1000)) ? 'document' : isFiller(line) ? 'notice' : undefined;
}

export const sniffAll = (records: readonly Sampled[]): Sniffed[] =>
  records.flatMap((record) => sniffLine(valueBytes(record)?.toString() ?? '') ?? []);

/** A retraction of change-csv has the key's last new value as its old one. One of action-csv repeats a whole line. */
function csvDialect(records: readonly Sampled[]): Recognised {
  const lines = sniffAll(records).filter((line) => line.type === 'csv');
  if (!isNearlyAll(lines.filter(({ fields }) => fields.length === 3).length, lines.length)) return { type: 'action-csv' };
  const [added, values] = [new Set<string>(), new Map<string | null, string | null>()];
  let [repeats, follows] = [0, 0];
  for (const { action, fields } of lines) {
    if (action === 'add') added.add(JSON.stringify(fields));
    else if (added.has(JSON.stringify(fields))) repeats++;
    else if (values.get(fields[0]) === fields[1]) follows++;
    values.set(fields[0], fields[2]);
  }
  const news = lines.filter(({ action }) => action === 'retract').map(({ fields }) => fields[2]);
  const isChange = news.length > 0 ? follows > repeats : lines.every(({ fields }) => isNothing(fields[1]));
  if (!isChange) return { type: 'action-csv' };
  return { type: 'change-csv', retractMeans: retractMeansOf(news) };
}

/** The serdes, if every record has a key as those of a KTable do. */
export function streamsOf(records: readonly Sampled[]): (Recognised & { type: 'kafka-streams' }) | undefined {
  const keys = records.flatMap((record) => keyBytes(record) ?? []);
  if (!isNearlyAll(keys.length, records.length)) return undefined;
  const { key, windowed } = keyLayoutOf(keys);
  const value = serdeOf(records.flatMap((record) => valueBytes(record) ?? []));
  return { type: 'kafka-streams', key, value, ...(windowed && { windowed }) };
}

/** Keys that only kafka-streams can read, whatever the values are. */
export function hasBinaryKeys(streams: ReturnType<typeof streamsOf>): boolean {
  return streams?.windowed !== undefined || streams?.key === 'long' || streams?.key === 'integer';
}

function binaryFormat(records: readonly Sampled[]): Recognised | undefined {
  const values = records.flatMap((record) => valueBytes(record) ?? []);
  // A Long begins with a zero too.
  const isLong = values.every(({ length }) => length === 8);
  const framed = values.filter((value) => schemaIdAt(value, 0, value.length));
  if (!isLong && isNearlyAll(framed.length, values.length)) return { type: 'avro' };
  const streams = streamsOf(records);
  return streams?.value === 'bytes' ? undefined : streams;
}

/** The format that most records are in. */
export function recognise(sample: readonly Sampled[]): Recognition | undefined {
  const byLook = new Map<Exclude<Look, 'notice'>, Sampled[]>();
  let telling = 0;
  for (const record of sample) {
    const value = valueBytes(record);
    const look = value ? lookOf(value) : 'notice';
    if (look !== 'notice') telling++;
    if (look === undefined || look === 'notice') continue;
    const records = byLook.get(look) ?? [];
    records.push(record);
    byLook.set(look, records);
  }
  const [most] = [...byLook].sort(([, a], [, b]) => b.length - a.length);
  if (!most) return undefined;
  const [look, records] = most;
  if (look === 'csv') return { format: csvDialect(records), records, telling };
  if (look !== 'binary') return { format: { type: look }, records, telling };
  // The bytes of some numbers happen to be text.
  const valued = sample.filter((record) => !isTombstone(record));
  const [whole, own] = [binaryFormat(valued), binaryFormat(records)];
  return whole ? { format: whole, records: valued, telling: valued.length } : own && { format: own, records, telling };
}
