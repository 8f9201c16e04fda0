/** What JSON messages say of their tables, columns and keys. */
import { grouped } from '../../runtime/words.js';
import type { Format } from '../format.js';
import type { JsonTree } from '../json/tree.js';
import { guessed, known, type DraftColumn, type Outline } from './draft.js';
import {
  fieldsOf,
  imageFields,
  itemsOf,
  jsonTypeOf,
  parseJson,
  rowsOf,
  textOf,
  unwrap,
  type Fields,
  type JsonType,
} from './json.js';
import { isNearlyAll, isTombstone, keyBytes, valueBytes, type Sampled } from './sample.js';
import { canalColumns, connectColumns, connectField } from './schema-types.js';
import { isText } from './serdes.js';
import { columnsOf, typeOf } from './value-types.js';

/** The messages of one source table. */
export interface Part {
  /** Set if the input has other tables too. */
  readonly table?: string;
  readonly records: readonly Sampled[];
  readonly outline: Outline;
}

interface Gathered {
  readonly records: Sampled[];
  readonly rows: JsonTree[];
  readonly keys: { readonly key: JsonTree | string; readonly row: JsonTree | undefined }[];
  /** By name. A later schema overrides an earlier one. */
  readonly declared: Map<string, DraftColumn>;
  keyNames?: readonly [field: string, names: string[]];
}

const KEY_LISTS = ['pkNames', 'primary_key_columns', 'primary_keys'];

/** With its schema or database, if the message has one. */
function tableOf(fields: Fields): string {
  const place = fields.has('source') ? fieldsOf(fields.get('source')) : fields;
  const table = textOf(place.get('table'));
  const schema = ['schema', 'db', 'database'].map((name) => textOf(place.get(name))).find(Boolean);
  return table === undefined ? '' : schema ? `${schema}.${table}` : table;
}

function gather(records: readonly Sampled[], type: JsonType): Map<string, Gathered> {
  const tables = new Map<string, Gathered>();
  for (const record of records) {
    const tree = parseJson(valueBytes(record));
    const { payload, schema } = tree ? unwrap(tree) : {};
    if (!payload || jsonTypeOf(payload) !== type) continue;
    const rows = rowsOf(payload, type);
    const fields = type === 'json' ? fieldsOf(undefined) : fieldsOf(payload);
    const table: Gathered = tables.get(tableOf(fields)) ?? { records: [], rows: [], keys: [], declared: new Map() };
    tables.set(tableOf(fields), table);
    table.records.push(record);
    for (const row of rows) table.rows.push(row);

    const bytes = keyBytes(record);
    const keyTree = parseJson(bytes);
    const key = keyTree && unwrap(keyTree);
    if (bytes && (key ?? isText(bytes))) table.keys.push({ key: key?.payload ?? bytes.toString(), row: rows.at(0) });
    const rowSchema = type === 'json' ? schema : connectField(schema, imageFields(type)[0]);
    for (const column of [
      ...connectColumns(key?.schema),
      ...connectColumns(rowSchema),
      ...canalColumns(fields.get('mysqlType')),
    ]) {
      table.declared.set(column.name, column);
    }
    const list = KEY_LISTS.find((name) => itemsOf(fields.get(name)).length > 0);
    if (list) table.keyNames = [list, itemsOf(fields.get(list)).map((name) => textOf(name) ?? '')];
  }
  return tables;
}

/** The key that the messages give, with the columns that only their keys have. */
function keyOf(
  { records, keys, keyNames }: Gathered,
  columns: DraftColumn[],
  isNeeded: boolean,
): [Outline['key'], DraftColumn[]] {
  const isColumn = (name: string): boolean => columns.some((column) => column.name === name);
  if (keyNames?.[1].every(isColumn)) return [known(keyNames[1], `The messages name it, in ${keyNames[0]}.`), []];
  if (!isNearlyAll(keys.length, records.length)) return [undefined, []];
  const objects = keys.flatMap(({ key }) => (typeof key !== 'string' && key.kind === 'object' ? [key] : []));
  if (isNearlyAll(objects.length, keys.length)) {
    const own = columnsOf(objects);
    // Maxwell's key holds its database and table, and no row does.
    if (own.some(({ name }) => name.startsWith('pk.') || name === '_uuid')) {
      const names = own.flatMap(({ name }) => (name.startsWith('pk.') && isColumn(name.slice(3)) ? [name.slice(3)] : []));
      return [names.length > 0 ? known(names, "The messages' keys name it.") : undefined, []];
    }
    return [
      known(
        own.map(({ name }) => name),
        "These are the fields of the messages' keys.",
      ),
      own.filter(({ name }) => !isColumn(name)),
    ];
  }
  const texts = keys.map(({ key }) => (typeof key === 'string' ? key : textOf(key)));
  const rows = keys.map(({ row }) => fieldsOf(row));
  const twin = columns.find(({ name }) =>
    isNearlyAll(rows.filter((row, r) => textOf(row.get(name)) === texts[r]).length, rows.length),
  );
  if (twin) return [known([twin.name], "The messages' keys equal this column."), []];
  if (!isNeeded) return [undefined, []];
  const name = isColumn('key') ? 'message_key' : 'key';
  const typing = typeOf(texts.map((text) => ({ kind: 'string', text: text ?? '' })));
  return [known([name], "It takes the message's key, which no field of the row equals."), [{ name, ...typing }]];
}

function formatOf(type: JsonType, table: string | undefined, count: number): Outline['format'] {
  if (type === 'tuple-json') return guessed({ type, trueMeans: 'add' }, '');
  const format: Format = type === 'json' || table === undefined ? { type } : { type, table };
  return known(format, `${grouped(count)} of the records are ${type === 'json' ? 'flat JSON rows' : `in this envelope`}.`);
}

export interface Circumstances {
  readonly isCompacted: boolean;
  /** Whether the user asks for one table, so that even a lone one is kept by its name. */
  readonly isTableWanted: boolean;
}

export function jsonParts(records: readonly Sampled[], type: JsonType, { isCompacted, isTableWanted }: Circumstances): Part[] {
  const tables = [...gather(records, type)].filter(([, { rows }]) => rows.length > 0);
  const isKeyNeeded = isCompacted || (type === 'json' && records.some(isTombstone));
  return tables.map(([name, gathered]) => {
    const table = (tables.length > 1 || isTableWanted) && name !== '' ? name : undefined;
    const seen = columnsOf(gathered.rows);
    const [key, keyColumns] = keyOf(gathered, seen, isKeyNeeded);
    const columns = [...keyColumns, ...seen].map((column) => gathered.declared.get(column.name) ?? column);
    const hasSchema = gathered.declared.size > 0;
    const isSchemaless = name !== '' && type === 'debezium-json' && !hasSchema;
    const notes = isSchemaless
      ? ['With no schema in its messages, Debezium writes dates and times as numbers and decimals as base64. See read.as.']
      : [];
    const outline = { format: formatOf(type, table, gathered.records.length), columns, key, isCapture: name !== '', notes };
    return { table, records: tables.length > 1 ? gathered.records : records, outline };
  });
}
