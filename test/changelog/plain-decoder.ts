import type { Format } from '../../changelog/format.js';
import { rowColumns, type Column, type Definition, type Limits } from '../../changelog/pipeline.js';
import type { Change, Message } from './decoding.js';
import { plainCell } from './plain-cells.js';
import { parseJson, reject, Rejected, type Json } from './plain-json.js';

// The plain twin of changelog/formats/: what one message means, with no memory of any other. Debezium's
// notices of DDL and transactions are left to envelopes.test.ts.

/** A value for each column, or undefined for an absent one. */
type Image = (Json | undefined)[];

const NULL: Json = { kind: 'null' };
const PLACEHOLDERS = ['__debezium_unavailable_value', 'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='];
const OPS: Record<string, [field: string, actions: Record<string, string>]> = {
  'debezium-json': ['op', { c: 'add', r: 'add', u: 'update', d: 'retract', m: 'skip' }],
  'ogg-json': ['op_type', { i: 'add', u: 'update', d: 'retract' }],
  'canal-json': ['type', { insert: 'add', update: 'update', delete: 'retract', alter: 'skip' }],
  'maxwell-json': ['type', { insert: 'add', update: 'update', delete: 'retract', 'table-alter': 'skip' }],
  'changelog-json': ['op', { '+i': 'add', '+u': 'add', '-u': 'retract', '-d': 'retract' }],
};

/** One row's change, as the objects that the message has for it. */
interface Pair {
  before: Json | undefined;
  after: Json | undefined;
}

const unmarked = (bytes: Buffer) => bytes.subarray(bytes.toString('hex', 0, 3) === 'efbbbf' ? 3 : 0);
const isPlaceholder = (value: Json | undefined) => value?.kind === 'string' && PLACEHOLDERS.includes(String(value.bytes));
const isUnset = (value: Json | undefined) => !value || value.kind === 'null';

function fieldOf(object: Json | undefined, name: string): Json | undefined {
  const found = object?.kind === 'object' ? object.fields.filter(([own]) => own === name) : [];
  return found.length > 1 ? reject() : found[0]?.[1];
}

const imageOf = (object: Json | undefined, columns: readonly Column[]): Image => columns.map(({ name }) => fieldOf(object, name));

/** The key columns in a message's key. If the key must be usable, a key of one column may also be a bare value. */
function keyImage(marked: Buffer | null, keyColumns: readonly Column[], isRelied: boolean): Image {
  if (!marked) return [];
  const key = unmarked(marked);
  const text = key.toString();
  let value: Json;
  let image: Image;
  try {
    value = parseJson(key);
    image = imageOf(value, keyColumns);
  } catch {
    if (text === '' || /^[[{]|[\p{Cc}\\]/u.test(text)) return isRelied ? reject() : [];
    [value, image] = [{ kind: 'string', text, bytes: key }, []];
  }
  if (value.kind === 'object') return !image.some(Boolean) && fieldOf(value, 'payload') ? reject() : image;
  if (!isRelied || keyColumns.length > 1) return [];
  const isPadded = (value.kind === 'word' || value.kind === 'null') && text.trim() !== text;
  return isPadded && keyColumns[0].type.kind === 'string' ? reject() : [value];
}

function pairsOf(root: Json, { type }: Format): Pair[] {
  const items = (list: Json | undefined) => (list?.kind === 'array' ? list.items : []);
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

function flagged(value: Json | undefined, trueMeans: string): string {
  const flag = plainCell(value ?? NULL, { kind: 'boolean', nullable: false }, false, {} as Limits) ?? reject();
  return (flag === 'true') === (trueMeans === 'add') ? 'add' : 'retract';
}

function actionOf(root: Json, { before, after }: Pair, format: Format, isWrapped: boolean): string {
  if (format.type === 'tuple-json') return flagged(fieldOf(root, 'f0'), format.trueMeans);
  if (format.type === 'json') {
    if (format.flag) return flagged(fieldOf(root, format.flag.field), format.flag.trueMeans);
    if (!format.op) return isWrapped ? reject() : 'add';
    const op = fieldOf(root, format.op.field);
    const isNamed = (name: string) =>
      op?.kind === 'word' ? op.text === name : op?.kind === 'string' && op.text.toLowerCase() === name.toLowerCase();
    return format.op.add.some(isNamed) ? 'add' : format.op.retract.some(isNamed) ? 'retract' : reject();
  }
  const [field, actions] = OPS[format.type];
  const op = fieldOf(root, field);
  if (!op && format.type === 'debezium-json' && !isWrapped) {
    return (
      { 'null object': 'add', 'object null': 'retract', 'object object': 'update' }[`${before?.kind} ${after?.kind}`] ?? reject()
    );
  }
  return op?.kind === 'string' && Object.hasOwn(actions, op.text.toLowerCase()) ? actions[op.text.toLowerCase()] : reject();
}

function open(value: Buffer, { format }: Definition, columns: readonly Column[]) {
  let root = parseJson(unmarked(value));
  if (format.type === 'tuple-json' && root.kind === 'array' && root.items.length <= 2) {
    root = { kind: 'object', fields: root.items.map((item, place) => [`f${place}`, item]) };
  }
  if (root.kind !== 'object') reject();
  const pairs = pairsOf(root, format);
  const hasColumns = [pairs[0].before, pairs[0].after].flatMap((row) => imageOf(row, columns)).some(Boolean);
  const isWrapped = root.fields.some(([name]) => name === 'payload') && !hasColumns;
  return { pairs, action: actionOf(root, pairs[0], format, isWrapped) };
}

function changesOf({ key, value }: Message, definition: Definition, limits: Limits): Change[] {
  const isOldPartial = ['canal-json', 'maxwell-json'].includes(definition.format.type);
  const { format, changelog } = definition;
  const columns = rowColumns(definition);
  const keyColumns = columns.slice(0, definition.key.length);

  function change(image: Image, weight: number): Change {
    const cells = image.map(
      (own, c) =>
        (isPlaceholder(own) ? undefined : plainCell(own ?? NULL, columns[c].type, c < keyColumns.length, limits)) ??
        reject(columns[c].name),
    );
    while (cells.length > Math.max(1, keyColumns.length) && cells.at(-1) === '\\N') cells.pop();
    const keyText = cells.slice(0, keyColumns.length || undefined).join('\t');
    if (keyColumns.length > 0 && Buffer.byteLength(keyText) > limits.keyBytes) reject();
    return { row: cells.join('\t'), key: keyText, width: cells.length, weight };
  }

  function wholeRow(object: Json | undefined, unchanged?: Json): Image {
    if (object?.kind !== 'object') reject();
    const others = imageOf(unchanged, columns);
    return imageOf(object, columns)
      .map((own, c) => own ?? others[c])
      .map((own, c) => (own || c >= keyColumns.length ? own : keyImage(key, keyColumns, changelog === 'upsert')[c]));
  }

  function removal(before: Json | undefined): Change {
    const stated = imageOf(before, keyColumns);
    const image = stated.map((own, c) => (isUnset(own) ? (keyImage(key, keyColumns, !stated.some(Boolean))[c] ?? own) : own));
    return image.some(Boolean) ? change(image, -1) : reject();
  }

  function changesOfPair(action: string, { before, after }: Pair): Change[] {
    // A field that is there twice spoils even a row that is not needed.
    for (const row of [before, after]) imageOf(row, columns);
    if (action === 'add') return [change(wholeRow(after), 1)];
    const removed = isOldPartial ? after : before;
    if (action === 'retract') return [changelog === 'retract' ? change(wholeRow(removed), -1) : removal(removed)];
    if (changelog === 'retract')
      return [change(wholeRow(before, isOldPartial ? after : undefined), -1), change(wholeRow(after), 1)];

    const newRow = wholeRow(after);
    const added = change(newRow, 1);
    const stated = imageOf(before, keyColumns);
    const oldKey = stated.map((own, c) => (!own || (isUnset(own) && !columns[c].type.nullable) ? newRow[c] : own));
    const left = change(oldKey, -1);
    return left.key === added.key ? [added] : [added, left];
  }

  if (!value && changelog === 'upsert') return [removal(undefined)];
  if (!value) return format.type === 'json' && !format.flag && !format.op ? reject() : [];
  const { action, pairs } = open(value, definition, columns);
  if (pairs.length > 1) key = null;
  return action === 'skip' ? [] : pairs.flatMap((pair) => changesOfPair(action, pair));
}

/** The message's changes, or else the column that it is rejected for, which may be null. */
export function decodePlainly(
  message: Message,
  definition: Definition,
  limits: Limits,
): { changes: Change[]; column?: string | null } {
  try {
    return { changes: changesOf(message, definition, limits) };
  } catch (error) {
    if (error instanceof Rejected) return { changes: [], column: error.column };
    throw error;
  }
}
