import { isUtf8 } from 'node:buffer';
import { BadRecord } from '../bad-record.js';
import { afterByteOrderMark } from '../byte-order-mark.js';
import type { TextFormatOptions } from '../format.js';
import { JsonFormat } from '../formats/json-format.js';
import type { MessageFormat, Observer } from '../formats/message-format.js';
import { transcoded } from '../formats/transcoded.js';
import type { Column, Definition, Limits } from '../pipeline.js';
import { csvReader } from './csv-format.js';
import { printReader } from './print-format.js';
import type { Line } from './row-text.js';

/** While it is split, a line of many small values takes some tens of times its size. */
const MAX_LINE_MB = 16;

/** A path names a field of the line, and not of the JSON that it becomes. */
function handedOver({ read, ...column }: Column): Column {
  return read ? { ...column, read: { ...read, path: undefined } } : column;
}

/** A producer that prints into a topic may leave its line break in. */
function lineOf(bytes: Buffer, start: number, end: number, isText: boolean): string {
  start = afterByteOrderMark(bytes, start, end);
  while (end > start && (bytes[end - 1] === 0x0a || bytes[end - 1] === 0x0d)) end--;
  return bytes.toString(isText ? 'utf8' : 'latin1', start, end);
}

export function textFormat(format: TextFormatOptions, definition: Definition, limits: Limits, observer: Observer): MessageFormat {
  const read = format.type === 'flink-print' ? printReader(format, definition) : csvReader(format, definition);
  const columns = definition.columns.map(handedOver);
  const json = new JsonFormat({ type: 'debezium-json' }, { ...definition, columns }, limits, observer);
  // A file's lines have no keys, so there the key holds a line's header. A dead letter then keeps all that its replay needs.
  const isKeyHeader = definition.input === 'file';

  return transcoded(json, ({ u8 }, { spans, offsets }, i) => {
    const [keyStart, keyEnd, start, end] = [spans[i * 4], spans[i * 4 + 1], spans[i * 4 + 2], spans[i * 4 + 3]];
    if (Math.max(end - start, keyEnd - keyStart) > MAX_LINE_MB << 20)
      throw new BadRecord(`is over ${MAX_LINE_MB} MB, the limit of ${format.type}. Use a JSON format`);
    const key = keyStart >= 0 && (start < 0 || isKeyHeader) ? u8.toString('utf8', keyStart, keyEnd) : undefined;
    if (start < 0) {
      if (key !== undefined && !isUtf8(u8.subarray(keyStart, keyEnd))) throw new BadRecord('has a key that is not UTF-8');
      return { key: key ?? null, value: null };
    }
    let text = lineOf(u8, start, end, true);
    const line: Line = { isUtf8: !text.includes('\ufffd') || isUtf8(u8.subarray(start, end)), isFirst: offsets[i] === 0 };
    if (!line.isUtf8) text = lineOf(u8, start, end, false);
    const value = read(text, line, key);
    return value === undefined ? 'skip' : { key: null, value, fault: line.fault };
  });
}
