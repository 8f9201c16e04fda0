/** What the job's CREATE TABLE says of a pipeline. */
import { readFileSync } from 'node:fs';
import { spellType } from '../../changelog/column-type.js';
import { CDC_TYPES, type Format } from '../../changelog/format.js';
import { guessed, known, type DraftColumn, type Outline } from '../../changelog/sample/draft.js';
import { parseType } from '../../changelog/type-parser.js';
import { codeOf, Refusal } from '../../runtime/faults.js';
import { listed } from '../config/problems.js';
import { tablesIn, type SqlTable } from './create-table.js';

export interface Ddl {
  readonly table: SqlTable;
  /** "job.sql:12" */
  readonly place: string;
  /** It has no format if the DDL names none that is read here. */
  readonly outline: Omit<Outline, 'format'> & Partial<Pick<Outline, 'format'>>;
}

const STDIN = 0;

const FORMATS = new Map<string, Format>([
  ...[...CDC_TYPES, 'json' as const].map((type): [string, Format] => [type, { type }]),
  ['avro-confluent', { type: 'avro' }],
  ['debezium-avro-confluent', { type: 'debezium-avro' }],
]);

function readSql(file: string): string {
  try {
    const bytes = readFileSync(file === '-' ? STDIN : file);
    const encoding =
      bytes[0] === 0xff || bytes[1] === 0 ? 'utf-16le' : bytes[0] === 0xfe || bytes[0] === 0 ? 'utf-16be' : 'utf-8';
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    if (error instanceof TypeError) throw new Refusal(`${file} is not UTF-8 or UTF-16. Save it as UTF-8.`);
    throw new Refusal(`Cannot read ${file} (${codeOf(error)}). Give --ddl the file with the job's CREATE TABLE.`);
  }
}

function choose(tables: readonly SqlTable[], file: string, wanted: string | undefined, topic: string | undefined): SqlTable {
  if (tables.length === 0) throw new Refusal(`${file} has no CREATE TABLE. Give --ddl the statement for the job's sink.`);
  const narrowed = (all: readonly SqlTable[], fits: (table: SqlTable) => boolean): readonly SqlTable[] =>
    all.some(fits) ? all.filter(fits) : all;
  const likely = [
    ({ options }: SqlTable) => topic !== undefined && options.get('topic') === topic,
    ({ isSink }: SqlTable) => isSink,
    ({ options }: SqlTable) => options.has('topic'),
  ].reduce(narrowed, tables);
  const table =
    wanted === undefined ? (likely.length === 1 ? likely[0] : undefined) : tables.findLast(({ name }) => name === wanted);
  if (table) return table;
  const names = (wanted === undefined ? likely : tables).map(({ name }) => name);
  throw new Refusal(`Say which table of ${file} is the one to read, with --table ${listed(names, 'or')}.`);
}

function columnsOf({ columns }: SqlTable, file: string): DraftColumn[] {
  return columns.map(({ name, type, line }) => {
    try {
      return { name, type: spellType(parseType(type)) };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new Refusal(`${file}:${line}: The column ${name} has ${type ? `a bad type: ${error.message}` : 'no type'}.`);
    }
  });
}

export function readDdl(path: string, wanted: string | undefined, topic: string | undefined): Ddl {
  const file = path === '-' ? 'stdin' : path;
  const table = choose(tablesIn(readSql(path), file), file, wanted, topic);
  const { options, virtual } = table;
  const place = `${file}:${table.line}`;
  if (table.columns.length === 0) {
    throw new Refusal(`${place}: ${table.name} does not list its columns. Give --ddl what SHOW CREATE TABLE prints for it.`);
  }
  // A key's fields are written without the prefix that their columns have.
  const prefix = options.get('key.fields-prefix') ?? '';
  const keyFields = options.get('key.fields')?.split(';') ?? table.key;
  const fieldOf = (name: string): string =>
    keyFields.includes(name) && name.startsWith(prefix) ? name.slice(prefix.length) : name;
  const all = columnsOf(table, file).map((column) => ({ ...column, name: fieldOf(column.name) }));
  const columns = all.filter(({ name }, c) => !prefix || all.findIndex((other) => other.name === name) === c);

  const connector = options.get('connector');
  const order = columns.map(({ name }) => name);
  const format =
    connector === 'print'
      ? ({ type: 'flink-print', order } as const)
      : FORMATS.get(options.get('value.format') ?? options.get('format') ?? '');
  const why =
    'Flink retracts whole rows. Use upsert if the job has an upsert materializer in Flink 1.x, or a database wrote the topic.';
  const changelog =
    connector === 'upsert-kafka' ? known('upsert' as const, 'The connector is upsert-kafka.') : guessed('retract' as const, why);
  const outline = {
    format: format && known(format, 'From the DDL.'),
    columns,
    key: table.key.length > 0 ? known(table.key.map(fieldOf), "The DDL's PRIMARY KEY.") : undefined,
    changelog,
    notes:
      virtual.length > 0 ? [`Computed and METADATA columns are not in a message, and are left out: ${virtual.join(', ')}.`] : [],
  };
  return { table, place, outline };
}
