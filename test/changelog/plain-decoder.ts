import type { Format } from '../../changelog/format.js';
import type { Surprise } from '../../changelog/formats/message-format.js';
import { rowColumns, type Column, type Definition, type Limits } from '../../changelog/pipeline.js';
import { withConnectSchema } from '../../changelog/reading/connect-schema.js';
import type { Change, Message } from './decoding.js';
import { plainCell } from './plain-cells.js';
import {
  cellOf,
  fieldOf,
  isNamed,
  isPlaceholder,
  isReal,
  NULL,
  pathOf,
  schemaOfField,
  tableOf,
  underPrimitive,
  unwrap,
  valueIn,
  type Found,
  type Schema,
} from './plain-fields.js';
import { parseJson, reject, Rejected, type Json } from './plain-json.js';

// The plain twin of changelog/formats/: what one message means, with no memory of any other. Debezium's
// notices of DDL and transactions are left to envelopes.test.ts.

/** A value for each column, or undefined for an absent one. */
type Image = (Found | undefined)[];

const OPS: Record<string, [field: string, actions: Record<string, string>]> = {
  'debezium-json': ['op', { c: 'add', r: 'add', u: 'update', d: 'retract', m: 'skip', t: 'truncate' }],
  'ogg-json': ['op_type', { i: 'add', u: 'update', d: 'retract', t: 'truncate' }],
  'canal-json': ['type', { insert: 'add', update: 'update', delete: 'retract', alter: 'skip', truncate: 'truncate' }],
  'maxwell-json': ['type', { insert: 'add', update: 'update', delete: 'retract', 'table-alter': 'skip' }],
  'changelog-json': ['op', { '+i': 'add', '+u': 'add', '-u': 'retract', '-d': 'retract' }],
};

/** One row's change, as the objects that the message has for it. */
interface Pair {
  before: Json | undefined;
  after: Json | undefined;
}

const unmarked = (bytes: Buffer) => bytes.subarray(bytes.toString('hex', 0, 3) === 'efbbbf' ? 3 : 0);
const isUnset = (value: Found | undefined) => !value || value.json.kind === 'null';
const imageOf = (object: Json | undefined, columns: readonly Column[]): Image => columns.map((column) => valueIn(object, column));
const fieldsOf = (object: Json | undefined, columns: readonly Column[]) =>
  columns.map((column) => fieldOf(object, pathOf(column)[0]));
const isOnlyPayload = (row: Json, columns: readonly Column[]) => !fieldsOf(row, columns).some(Boolean) && fieldOf(row, 'payload');
const items = (list: Json | undefined) => (list?.kind === 'array' ? list.items : []);

/** The key columns in a message's key. If the key must be usable, a key of one column may also be a bare value. */
function keyImage(marked: Buffer | null, keyColumns: readonly Column[], isRelied: boolean): Image {
  if (!marked) return [];
  const key = unmarked(marked);
  const text = key.toString();
  let json: Json;
  let image: Image;
  let wrapper: ReturnType<typeof unwrap>;
  try {
    wrapper = unwrap((json = parseJson(key)), keyColumns);
    json = wrapper?.payload ?? json;
    image = imageOf(json, withConnectSchema(keyColumns, wrapper?.schema));
  } catch {
    if (isRelied && text.startsWith('Struct{') && text.endsWith('}')) reject();
    if (text === '' || /^[[{]|[\p{Cc}\\]/u.test(text)) return isRelied ? reject() : [];
    [json, image, wrapper] = [{ kind: 'string', text, bytes: key }, [], undefined];
  }
  if (json.kind === 'object') return isOnlyPayload(json, keyColumns) ? reject() : image;
  if (!isRelied || keyColumns.length > 1) return [];
  if (wrapper) {
    const { schema } = wrapper;
    const column = schema?.type === 'struct' ? withConnectSchema(keyColumns, schema)[0] : underPrimitive(keyColumns[0], schema);
    return json.kind === 'null' ? [] : [{ json, column }];
  }
  const isPadded = (json.kind === 'word' || json.kind === 'null') && text.trim() !== text;
  return isPadded && keyColumns[0].type.kind === 'string' ? reject() : [{ json, column: keyColumns[0] }];
}

function pairsOf(root: Json, { type }: Format): Pair[] {
  if (type === 'debezium-json' || type === 'ogg-json')
    return [{ before: fieldOf(root, 'before'), after: fieldOf(root, 'after') }];
  if (type === 'maxwell-json') return [{ before: fieldOf(root, 'old'), after: fieldOf(root, 'data') }];
  if (type === 'canal-json') {
    const [olds, news] = [items(fieldOf(root, 'old')), items(fieldOf(root, 'data'))];
    return (news.length > 0 ? news : [undefined]).map((after, r) => ({ before: olds[r], after }));
  }
  const row = type === 'json' ? root : fieldOf(root, type === 'tuple-json' ? 'f1' : 'data');
  return [{ before: row, after: row }];
}

function rowSchemaOf(schema: Schema | undefined, { type }: Format): Schema | undefined {
  if (type === 'debezium-json' || type === 'ogg-json') return schemaOfField(schema, 'after') ?? schemaOfField(schema, 'before');
  if (type === 'canal-json') return schemaOfField(schema, 'data')?.items;
  return type === 'json' ? schema : schemaOfField(schema, type === 'tuple-json' ? 'f1' : 'data');
}

function markOf(format: Format): string | undefined {
  if (format.type === 'json') return (format.flag ?? format.op ?? format.weight)?.field;
  return format.type === 'tuple-json' ? 'f0' : OPS[format.type][0];
}

function flagged(value: Json | undefined, trueMeans: string): string {
  const flag = plainCell(value ?? NULL, { kind: 'boolean', nullable: false }, false, {} as Limits) ?? reject();
  return (flag === 'true') === (trueMeans === 'add') ? 'add' : 'retract';
}

function weightOf(mark: Json | undefined): number {
  const isWhole = (mark?.kind === 'word' || mark?.kind === 'string') && /^[+-]?\d+(\.0+)?$/.test(mark.text);
  return isWhole && Math.abs(Number(mark.text)) <= 1e6 ? Number(mark.text) : reject();
}

function actionOf(mark: Json | undefined, { before, after }: Pair, format: Format): string {
  if (format.type === 'tuple-json') return flagged(mark, format.trueMeans);
  if (format.type === 'json') {
    if (format.flag) return flagged(mark, format.flag.trueMeans);
    if (format.weight) return ['retract', 'skip', 'add'][Math.sign(weightOf(mark)) + 1];
    if (!format.op) return 'add';
    const isMark = (name: string) =>
      mark?.kind === 'word' ? mark.text === name : mark?.kind === 'string' && mark.text.toLowerCase() === name.toLowerCase();
    return format.op.add.some(isMark) ? 'add' : format.op.retract.some(isMark) ? 'retract' : reject();
  }
  const [, actions] = OPS[format.type];
  if (!mark && format.type === 'debezium-json') {
    const bySides: Record<string, string> = { 'null object': 'add', 'object null': 'retract', 'object object': 'update' };
    return bySides[`${before?.kind} ${after?.kind}`] ?? reject();
  }
  return mark?.kind === 'string' && Object.hasOwn(actions, mark.text.toLowerCase()) ? actions[mark.text.toLowerCase()] : reject();
}

/** Null for a tombstone. */
function open(value: Buffer, format: Format, declared: readonly Column[]) {
  if (markOf(format) !== undefined && value.length === 0) return null;
  const whole = parseJson(unmarked(value));
  const wrapper = unwrap(whole, format.type === 'json' ? declared : []);
  let root = wrapper?.payload ?? whole;
  if (wrapper && root.kind === 'null') return null;
  if (format.type === 'tuple-json' && root.kind === 'array' && root.items.length <= 2) {
    root = { ...root, kind: 'object', fields: root.items.map((item, place) => [`f${place}`, item]), names: [] };
  }
  if (root.kind !== 'object') reject();
  const columns = withConnectSchema(declared, rowSchemaOf(wrapper?.schema, format));
  const pairs = pairsOf(root, format);
  // A field that is there twice spoils even a row that is not needed.
  const olds = format.type === 'canal-json' ? items(fieldOf(root, 'old')) : [];
  for (const row of [...pairs.flatMap(({ before, after }) => [before, after]), ...olds]) fieldsOf(row, columns);
  const markName = markOf(format);
  if (markName === undefined && isOnlyPayload(root, columns)) reject();
  return {
    columns,
    pairs,
    mark: markName === undefined ? undefined : fieldOf(root, markName),
    table: tableOf(root, format.type),
  };
}

function changesOf({ key, value }: Message, definition: Definition, limits: Limits): Change[] | 'truncate' {
  const { format, changelog } = definition;
  const isOldPartial = ['canal-json', 'maxwell-json'].includes(format.type);
  const wanted = 'table' in format ? format.table : undefined;
  const declared = rowColumns(definition);
  const keyWidth = definition.key.length;
  const opened = value && open(value, format, declared);
  const columns = opened?.columns ?? declared;
  const keyColumns = columns.slice(0, keyWidth);
  const fromKey = (c: number, isRelied: boolean) => keyImage(key, declared.slice(0, keyWidth), isRelied)[c];

  function change(image: Image, weight: number): Change {
    const cells = image.map((own, c) => {
      if (own && isPlaceholder(own.json)) return changelog === 'upsert' && c >= keyWidth ? '\\U' : reject(columns[c].name);
      return cellOf(own ?? { json: NULL, column: columns[c] }, c < keyWidth, limits) ?? reject(columns[c].name);
    });
    while (cells.length > Math.max(1, keyWidth) && cells.at(-1) === '\\N') cells.pop();
    const keyText = cells.slice(0, keyWidth || undefined).join('\t');
    if (keyWidth > 0 && Buffer.byteLength(keyText) > limits.keyBytes) reject();
    return { row: cells.join('\t'), key: keyText, width: cells.length, weight };
  }

  function wholeRow(object: Json | undefined, image: Image): Image {
    if (object?.kind !== 'object') reject();
    const whole = image.map((own, c) => (own || c >= keyWidth ? own : fromKey(c, changelog === 'upsert')));
    const isKeyless = changelog === 'upsert' && !whole.slice(0, keyWidth).some(Boolean);
    return isKeyless && key && !/^\s*\{\s*\}\s*$/.test(key.toString('latin1')) ? reject() : whole;
  }

  function removal(before: Json | undefined): Change {
    const stated = imageOf(before, keyColumns);
    const image = stated.map((own, c) => (isUnset(own) ? (fromKey(c, !stated.some(Boolean)) ?? own) : own));
    return image.some(Boolean) ? change(image, -1) : reject();
  }

  function changesOfPair(action: string, copies: number, { before, after }: Pair): Change[] {
    const fresh = imageOf(after, columns);
    // A changed field is there whole.
    const isChanged = (c: number) => isOldPartial && fieldsOf(before, columns)[c];
    const old = imageOf(before, columns).map((own, c) => own ?? (isChanged(c) ? { json: NULL, column: columns[c] } : undefined));
    if (action === 'add') return [change(wholeRow(after, fresh), copies)];
    const [removed, image] = isOldPartial ? [after, fresh] : [before, old];
    if (action === 'retract') return [changelog === 'retract' ? change(wholeRow(removed, image), -copies) : removal(removed)];

    const filled = fresh.map((own, c) =>
      own && isPlaceholder(own.json) && c >= keyWidth && changelog === 'upsert' && old[c] && isReal(old[c]) ? old[c] : own,
    );
    if (changelog === 'retract') {
      const oldRow = old.map((own, c) => own ?? (isOldPartial ? fresh[c] : undefined));
      return [change(wholeRow(before, oldRow), -1), change(wholeRow(after, filled), 1)];
    }
    const newRow = wholeRow(after, filled);
    const added = change(newRow, 1);
    const oldKey = old
      .slice(0, keyWidth)
      .map((own, c) => (!own || (isUnset(own) && !columns[c].type.nullable) ? newRow[c] : own));
    const left = change(oldKey, -1);
    return left.key === added.key ? [added] : [added, left];
  }

  if (!opened && wanted !== undefined) return [];
  if (!opened) return changelog === 'upsert' ? [removal(undefined)] : markOf(format) === undefined ? reject() : [];
  const { pairs, mark, table } = opened;
  if (wanted !== undefined && table.length > 0 && !isNamed(table, wanted)) return [];
  for (const row of [pairs[0].before, pairs[0].after]) imageOf(row, columns);
  const action = actionOf(mark, pairs[0], format);
  if (action === 'skip') return [];
  if (wanted !== undefined && table.length === 0) reject();
  if (action === 'truncate') return action;
  if (pairs.length > 1) key = null;
  const copies = format.type === 'json' && format.weight && changelog === 'retract' ? Math.abs(weightOf(mark)) : 1;
  return pairs.flatMap((pair) => changesOfPair(action, copies, pair));
}

/** The message's changes and its surprise, or else the column that it is rejected for, which may be null. */
export function decodePlainly(
  message: Message,
  definition: Definition,
  limits: Limits,
): { changes: Change[]; surprise?: Surprise; column?: string | null } {
  try {
    const changes = changesOf(message, definition, limits);
    if (changes === 'truncate') return { changes: [], surprise: changes };
    return { changes, surprise: changes.some(({ row }) => row.split('\t').includes('\\U')) ? 'partial' : undefined };
  } catch (error) {
    if (error instanceof Rejected) return { changes: [], column: error.column };
    throw error;
  }
}
