/**
 * Avro's binary encoding to JSON text, as Kafka Connect writes it: a union is its value, bytes are base64, and a logical type
 * is its raw value. avsc's own decoder mends invalid UTF-8 and believes any count, so it only parses the schemas.
 */
import { BadRecord } from '../bad-record.js';
import { floatJson } from '../formats/float-json.js';
import { branchesOf } from './connect.js';
import type { Cursor } from './cursor.js';
import { countOf, decimalJson, isBinaryUuid, scaleOf, spellUuid } from './logical.js';
import type { AvroField, AvroType } from './schema.js';

export type ToJson = (cursor: Cursor) => string;

const RAW = new WeakMap<AvroType, ToJson>();
const SPELLED = new WeakMap<AvroType, ToJson>();

function unspellable(): never {
  throw new BadRecord('it is out of range for its logical type');
}

function numberToJson(type: AvroType, isSpelled: boolean): ToJson {
  const read = (cursor: Cursor): number | bigint => (type.kind === 'int' ? cursor.int() : cursor.long());
  const count = isSpelled && countOf(type);
  return count ? (cursor) => `"${count.spell(BigInt(read(cursor))) ?? unspellable()}"` : (cursor) => String(read(cursor));
}

function bytesToJson(type: AvroType, isSpelled: boolean): ToJson {
  const read = (cursor: Cursor): Buffer => cursor.slice(type.kind === 'fixed' ? type.size : cursor.int());
  const scale = isSpelled ? scaleOf(type) : undefined;
  if (scale !== undefined) return (cursor) => decimalJson(read(cursor), scale) ?? unspellable();
  return isBinaryUuid(type) ? (cursor) => `"${spellUuid(read(cursor))}"` : (cursor) => `"${read(cursor).toString('base64')}"`;
}

function blocksToJson(isMap: boolean, item: ToJson): ToJson {
  return (cursor) => {
    cursor.enter();
    const items: string[] = [];
    for (let count = cursor.block(); count > 0; count = cursor.block()) {
      while (count-- > 0) items.push(isMap ? `${JSON.stringify(cursor.string())}:${item(cursor)}` : item(cursor));
    }
    cursor.leave();
    return isMap ? `{${items.join()}}` : `[${items.join()}]`;
  };
}

function recordToJson(fields: readonly AvroField[], isSpelled: boolean): ToJson {
  const labels = fields.map(({ name }, f) => `${f > 0 ? ',' : ''}${JSON.stringify(name)}:`);
  const nameLength = labels.join('').length;
  let readers: ToJson[] | undefined;
  return (cursor) => {
    // Not before now, since a record may hold itself.
    readers ??= fields.map(({ type }) => toJson(type, isSpelled));
    cursor.charge(fields.length, nameLength);
    cursor.enter();
    let json = '{';
    let f = 0;
    try {
      for (; f < readers.length; f++) json += labels[f] + readers[f](cursor);
    } catch (error) {
      if (error instanceof BadRecord) error.column ??= fields[f].name;
      throw error;
    }
    cursor.leave();
    return `${json}}`;
  };
}

function compile(type: AvroType, isSpelled: boolean): ToJson {
  switch (type.kind) {
    case 'null':
      return () => 'null';
    case 'boolean':
      return (cursor) => String(cursor.boolean());
    case 'int':
    case 'long':
      return numberToJson(type, isSpelled);
    case 'float':
      return (cursor) => floatJson(cursor.bytes.readFloatLE(cursor.take(4)));
    case 'double':
      return (cursor) => floatJson(cursor.bytes.readDoubleLE(cursor.take(8)));
    case 'string':
      return (cursor) => JSON.stringify(cursor.string());
    case 'bytes':
    case 'fixed':
      return bytesToJson(type, isSpelled);
    case 'enum': {
      const symbols = type.symbols.map((symbol) => JSON.stringify(symbol));
      return (cursor) => {
        const json = cursor.choose(symbols);
        cursor.charge(0, json.length);
        return json;
      };
    }
    case 'array':
    case 'map':
      return blocksToJson(type.kind === 'map', toJson(type.items, isSpelled));
    case 'record':
      return recordToJson(type.fields, isSpelled);
    case 'union': {
      const isMixed = branchesOf(type).length > 1;
      const branches = type.branches.map((branch) => toJson(branch, isSpelled || isMixed));
      return (cursor) => cursor.choose(branches)(cursor);
    }
  }
}

/** With `isSpelled`, logical types are in their standard spelling. A BadRecord has the innermost field for its column. */
export function toJson(type: AvroType, isSpelled = false): ToJson {
  const known = isSpelled ? SPELLED : RAW;
  const reader = known.get(type) ?? compile(type, isSpelled);
  known.set(type, reader);
  return reader;
}
