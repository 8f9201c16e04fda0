import { BadRecord } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import type { KeyWindow, StreamsFormatOptions } from '../format.js';
import { JsonFormat } from '../formats/json-format.js';
import type { MessageFormat, Observer } from '../formats/message-format.js';
import { transcoded } from '../formats/transcoded.js';
import type { Definition, Limits } from '../pipeline.js';
import { pathOf } from '../reading/reading.js';
import { jsonFields } from './json-fields.js';
import { readSerde } from './serdes.js';
import { keyEnd, windowTimes } from './windows.js';

/** The names of the columns that each part of a message fills. */
export function columnsByPart(
  columns: readonly string[],
  key: readonly string[],
  window: KeyWindow | undefined,
): Record<'key' | 'window' | 'value', string[]> {
  const times = [window?.start, window?.end].filter((name) => name !== undefined);
  return {
    key: key.filter((name) => !times.includes(name)),
    window: times,
    value: columns.filter((name) => !key.includes(name) && !times.includes(name)),
  };
}

function withField(object: string, field: string): string {
  if (!field) return object;
  const rest = object.slice(object.indexOf('{') + 1).trimStart();
  return `{${field}${rest.startsWith('}') ? '' : ','}${rest}`;
}

/** A KTable's topic. */
export function streamsFormat(
  format: StreamsFormatOptions,
  definition: Definition,
  limits: Limits,
  observer: Observer,
): MessageFormat {
  const { window } = format;
  const columns = new Map(definition.columns.map((column) => [column.name, column]));
  const parts = columnsByPart([...columns.keys()], definition.key, window);
  const windowTypes = parts.window.flatMap((name) => columns.get(name)?.type ?? []);
  const keyFields = [...new Set(parts.key.map((name) => pathOf(columns.get(name) ?? { name })[0]))];
  // A key's field that has no column would make one row of two keys, so the observer hears of it.
  const readKeyFields = jsonFields('key', keyFields, (name) => observer.onUnknownField(name));
  /** The fields of a row that come from the message's key. */
  const identity = [...keyFields, ...parts.window];
  const readValueFields = jsonFields('value', identity);
  const labels = identity.map((name) => `${JSON.stringify(name)}:`);
  const looseEnd = window?.end === undefined || definition.key.includes(window.end) ? -1 : identity.length - 1;
  const valueLabel = `${JSON.stringify(parts.value[0] ?? '')}:`;

  function keyValues(bytes: Bytes, start: number, end: number): (string | undefined)[] {
    const text = readSerde(format.key, 'key', bytes.u8, start, end);
    const spans = format.key === 'json' ? readKeyFields(bytes, start, end) : undefined;
    if (!spans && keyFields.length === 1) return [text];
    if (!spans?.some(Boolean)) throw new BadRecord(`has a key that is no JSON object with the fields ${keyFields.join(', ')}`);
    return spans.map((span) => span && bytes.u8.toString('utf8', span.start, span.end));
  }

  function readKey(bytes: Bytes, start: number, end: number): (string | undefined)[] {
    if (start < 0) throw new BadRecord('has no key, which every record of a KTable has');
    const values = keyValues(bytes, start, keyEnd(window, format.key, bytes.u8, start, end));
    return window ? [...values, ...windowTimes(window, windowTypes, bytes.u8, end)] : values;
  }

  function readRow(bytes: Bytes, start: number, end: number, key: readonly (string | undefined)[]): string {
    const text = readSerde(format.value, 'value', bytes.u8, start, end);
    const spans = format.value === 'json' ? readValueFields(bytes, start, end) : undefined;
    // The JSON format takes only key columns from a message's key, so the row itself must hold any other.
    const ending = looseEnd < 0 || spans?.[looseEnd] ? '' : labels[looseEnd] + key[looseEnd];
    if (!spans) {
      if (parts.value.length === 1) return withField(`{${valueLabel}${text}}`, ending);
      throw new BadRecord(`has a value that is no JSON object with the fields ${parts.value.join(', ')}`);
    }
    // The message's key wins over a field of the same name, or else the row's tombstone would miss it.
    const twins = spans.flatMap((span, f) => (span ? [{ ...span, json: key[f] ?? 'null' }] : []));
    let row = '';
    for (const twin of twins.sort((a, b) => a.start - b.start)) {
      row += bytes.u8.toString('utf8', start, twin.start) + twin.json;
      start = twin.end;
    }
    return withField(row + bytes.u8.toString('utf8', start, end), ending);
  }

  return transcoded(new JsonFormat({ type: 'json' }, definition, limits, observer), (bytes, { spans }, i) => {
    const values = readKey(bytes, spans[i * 4], spans[i * 4 + 1]);
    const key = `{${values.flatMap((json, f) => (json === undefined ? [] : labels[f] + json)).join()}}`;
    if (spans[i * 4 + 2] < 0) return { key, value: null };
    try {
      return { key, value: readRow(bytes, spans[i * 4 + 2], spans[i * 4 + 3], values) };
    } catch (fault) {
      if (!(fault instanceof BadRecord)) throw fault;
      return { key, value: '{}', fault };
    }
  });
}
