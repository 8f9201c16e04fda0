import type { Format } from '../../changelog/format.js';
import type { Column } from './columns.js';
import { cellsOf, type Change } from './workloads.js';

/** One producer's way to write a changelog. */
export interface Writer {
  readonly name: string;
  readonly format: Format;
  /** How many changes it is given at a time, if more than one. */
  readonly rows?: number;
  write(changes: readonly Change[]): string[];
}

type Spell = (cell: string, column: Column) => string;

const TIME_MS = 1772359200123;
const asFlink: Spell = (cell, { isQuoted }) => (isQuoted ? `"${cell}"` : cell);
const asCanal: Spell = (cell) => `"${cell}"`;

/** Debezium's default spellings, by the start of a column's type. */
const LOGICAL: Record<string, { schema?: object; spell: Spell } | undefined> = {
  DATE: { schema: { type: 'int32', name: 'io.debezium.time.Date' }, spell: (cell) => `${Date.parse(cell) / 86_400_000}` },
  TIME: { schema: { type: 'int64', name: 'io.debezium.time.Timestamp' }, spell: (cell) => `${Date.parse(`${cell}Z`)}` },
  DECI: {
    spell: (cell) => `"${Buffer.from(Number(cell.replace('.', '')).toString(16).padStart(8, '0'), 'hex').toString('base64')}"`,
  },
};
const logicalOf = ({ type }: Column) => LOGICAL[type.slice(0, 4)];
const asDebezium: Spell = (cell, column) => (logicalOf(column)?.spell ?? asFlink)(cell, column);

function sourceOf(table: string, key: number): object {
  const connector = { version: '3.7.1.Final', connector: 'postgresql', name: 'shop', ts_ms: TIME_MS + key, snapshot: 'false' };
  return { ...connector, db: 'shop', schema: 'public', table, txId: 7000 + key, lsn: 24_000_000 + key * 96, xmin: null };
}

function envelopeSchema(columns: readonly Column[]): string {
  const struct = (name: string, fields: object[]) => ({ type: 'struct', fields, optional: true, name });
  const fields = columns.map((column) => ({ ...(logicalOf(column)?.schema ?? column.schema), field: column.name }));
  const source = Object.entries(sourceOf('', 0)).map(([field, value]) => ({
    type: typeof value === 'string' ? 'string' : 'int64',
    field,
  }));
  return JSON.stringify(
    struct('shop.public.orders.Envelope', [
      ...['before', 'after'].map((field) => ({ ...struct('shop.public.orders.Value', fields), field })),
      { ...struct('io.debezium.connector.postgresql.Source', source), field: 'source' },
      { type: 'string', field: 'op' },
    ]),
  );
}

/** The first is debezium-json as Flink writes it, which the others are held against. All come to the same rows. */
export function writersFor(columns: readonly Column[]): Writer[] {
  function row(key: number, version: number | undefined, spell = asFlink, onlyChanged?: number): string {
    if (version === undefined) return 'null';
    const others = onlyChanged === undefined ? [] : cellsOf(columns, key, onlyChanged);
    const members = cellsOf(columns, key, version).flatMap((cell, c) =>
      cell === others[c] ? [] : [`"${columns[c].name}":${cell === null ? null : spell(cell, columns[c])}`],
    );
    return `{${members.join()}}`;
  }

  /** Flink writes an update as two messages. */
  const signed = (name: string, format: Format, text: (row: string, isAdded: boolean) => string): Writer => ({
    name,
    format,
    write: ([{ key, from, to }]) => [...(from === undefined ? [] : [text(row(key, from), false)]), text(row(key, to), true)],
  });
  const flat = (name: string, format: Format, added: string, retracted: string) =>
    signed(name, format, (text, isAdded) => `${text.slice(0, -1)},${isAdded ? added : retracted}}`);
  const sides = (text: string, isAdded: boolean) => `"before":${isAdded ? null : text},"after":${isAdded ? text : null}`;

  function debezium({ key, from, to }: Change, table: string, spell = asFlink): string {
    const rest = `"source":${JSON.stringify(sourceOf(table, key))},"op":"${from === undefined ? 'c' : 'u'}","ts_ms":${TIME_MS + key}`;
    return `{"before":${row(key, from, spell)},"after":${row(key, to, spell)},${rest}}`;
  }

  function canal(changes: readonly Change[]): string[] {
    const [{ key, from }] = changes;
    const byColumn = (value: (column: Column) => unknown) =>
      JSON.stringify(Object.fromEntries(columns.map((it) => [it.name, value(it)])));
    const data = changes.map((it) => row(it.key, it.to, asCanal));
    const old = from === undefined ? null : `[${changes.map((it) => row(it.key, it.from, asCanal, it.to))}]`;
    return [
      `{"data":[${data}],"database":"shop","es":${TIME_MS + key},"id":${key},"isDdl":false,` +
        `"mysqlType":${byColumn(({ type }) => type.split(' ')[0])},"old":${old},"pkNames":["id"],"sql":"",` +
        `"sqlType":${byColumn(() => 12)},"table":"orders","ts":${TIME_MS + key},"type":"${old ? 'UPDATE' : 'INSERT'}"}`,
    ];
  }

  function maxwell([{ key, from, to }]: readonly Change[]): string[] {
    const head = `"database":"shop","table":"orders","type":"${from === undefined ? 'insert' : 'update'}","ts":1772359200,"xid":${key}`;
    return [`{${head},"commit":true,"data":${row(key, to)}${from === undefined ? '' : `,"old":${row(key, from, asFlink, to)}`}}`];
  }

  const [DEBEZIUM, CANAL, MAXWELL] = (['debezium-json', 'canal-json', 'maxwell-json'] as const).map((type) => ({ type }));
  const schema = envelopeSchema(columns);
  return [
    signed('debezium-json', DEBEZIUM, (text, isAdded) => `{${sides(text, isAdded)},"op":"${isAdded ? 'c' : 'd'}"}`),
    signed('canal-json', CANAL, (text, isAdded) => `{"data":[${text}],"type":"${isAdded ? 'INSERT' : 'DELETE'}"}`),
    signed('maxwell-json', MAXWELL, (text, isAdded) => `{"data":${text},"type":"${isAdded ? 'insert' : 'delete'}"}`),
    signed('ogg-json', { type: 'ogg-json' }, (text, isAdded) => `{${sides(text, isAdded)},"op_type":"${isAdded ? 'I' : 'D'}"}`),
    signed('changelog-json', { type: 'changelog-json' }, (text, isAdded) => `{"data":${text},"op":"${isAdded ? '+U' : '-U'}"}`),
    signed('tuple-json', { type: 'tuple-json', trueMeans: 'add' }, (text, isAdded) => `[${isAdded},${text}]`),
    flat('json, flag', { type: 'json', flag: { field: 'live', trueMeans: 'add' } }, '"live":true', '"live":false'),
    flat(
      'json, op',
      { type: 'json', op: { field: 'op', add: ['INSERT'], retract: ['DELETE'] } },
      '"op":"INSERT"',
      '"op":"DELETE"',
    ),
    flat('json, weight', { type: 'json', weight: { field: 'diff' } }, '"diff":1', '"diff":-1'),
    { name: 'canal-json from Canal', format: CANAL, write: canal },
    { name: 'canal-json from Canal, 20 rows', format: CANAL, rows: 20, write: canal },
    { name: 'maxwell-json from Maxwell', format: MAXWELL, write: maxwell },
    { name: 'debezium-json from Debezium', format: DEBEZIUM, write: ([change]) => [debezium(change, 'orders')] },
    {
      name: 'debezium-json, one table of two',
      format: { type: 'debezium-json', table: 'orders' },
      write: ([change]) => [debezium(change, 'orders'), debezium(change, 'returns')],
    },
    {
      name: "debezium-json in Connect's wrapper",
      format: DEBEZIUM,
      write: ([change]) => [`{"schema":${schema},"payload":${debezium(change, 'orders', asDebezium)}}`],
    },
  ];
}
