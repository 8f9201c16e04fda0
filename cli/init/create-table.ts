/** The tables of a Flink SQL script. */
import { Refusal } from '../../runtime/faults.js';
import { is, listAt, statementsOf, type Token } from './sql.js';

export interface SqlColumn {
  readonly name: string;
  readonly type: string;
  readonly line: number;
}

export interface SqlTable {
  readonly name: string;
  readonly line: number;
  /** Those that a message's value has. */
  readonly columns: SqlColumn[];
  /** Computed and METADATA columns. */
  readonly virtual: string[];
  key: string[];
  readonly options: Map<string, string>;
  /** Whether the script inserts into it. */
  isSink: boolean;
}

const AFTER_TYPE = ['COMMENT', 'PRIMARY', 'CONSTRAINT', 'METADATA'];

const findWords = (tokens: readonly Token[], ...words: string[]): number =>
  tokens.findIndex((_, at) => words.every((word, w) => is(tokens[at + w], word)));

/** The last part of catalog.database.table, and the place after it. */
function nameAt(tokens: readonly Token[], at: number): [name: string, next: number] {
  return is(tokens[at + 1], '.') ? nameAt(tokens, at + 2) : [tokens[at]?.text ?? '', at + 1];
}

function addElement(table: SqlTable, item: readonly Token[]): void {
  const [first, ...rest] = item;
  const keyAt = findWords(item, 'PRIMARY', 'KEY');
  if (is(first, 'CONSTRAINT') || keyAt === 0) {
    if (keyAt >= 0) table.key = listAt(item, keyAt + 2)?.items.map(([name]) => name.text) ?? [];
    return;
  }
  if (findWords(item, 'WATERMARK', 'FOR') === 0 || findWords(item, 'PERIOD', 'FOR') === 0) return;
  let depth = 0;
  // A field of a ROW may have a COMMENT of its own, or be called metadata.
  const end = rest.findIndex((token) => {
    depth += Number(is(token, '<') || is(token, '(')) - Number(is(token, '>') || is(token, ')'));
    return depth === 0 && AFTER_TYPE.some((word) => is(token, word));
  });
  if (is(rest[0], 'AS') || is(rest[end], 'METADATA')) return void table.virtual.push(first.text);
  if (keyAt > 0) table.key = [first.text];
  const words = rest.slice(0, end < 0 ? undefined : end).filter(({ kind }) => kind !== 'string');
  const type = words.filter((token) => !is(token, 'COMMENT') || /^[<(,]$/.test(words[words.indexOf(token) - 1]?.text ?? ''));
  table.columns.push({ name: first.text, type: type.map(({ raw }) => raw).join(' '), line: first.line });
}

function inherit(table: SqlTable, base: SqlTable, clause: readonly Token[]): void {
  const isExcluded = (part: string): boolean =>
    findWords(clause, 'EXCLUDING', part) >= 0 ||
    (findWords(clause, 'EXCLUDING', 'ALL') >= 0 &&
      ['INCLUDING', 'OVERWRITING'].every((verb) => findWords(clause, verb, part) < 0));
  table.columns.unshift(...base.columns);
  if (table.key.length === 0 && !isExcluded('CONSTRAINTS')) table.key = base.key;
  for (const [name, value] of isExcluded('OPTIONS') ? [] : base.options)
    if (!table.options.has(name)) table.options.set(name, value);
}

function tableOf(tokens: readonly Token[], earlier: readonly SqlTable[], file: string): SqlTable {
  const [name, start] = nameAt(tokens, is(tokens[1], 'IF') && is(tokens[2], 'NOT') ? 4 : 1);
  const table: SqlTable = { name, line: tokens[0].line, columns: [], virtual: [], key: [], options: new Map(), isSink: false };
  for (let at = start; at < tokens.length; at++) {
    const { line } = tokens[at];
    if (is(tokens[at], 'AS')) return { ...table, isSink: true, columns: [] };
    if (is(tokens[at], 'LIKE')) {
      const base = earlier.findLast((other) => other.name === nameAt(tokens, at + 1)[0]);
      if (!base)
        throw new Refusal(`${file}:${line}: ${name} is LIKE a table that is not created before it. Add that CREATE TABLE.`);
      inherit(table, base, tokens.slice(at));
      break;
    }
    if (!is(tokens[at], '(')) continue;
    const list = listAt(tokens, at);
    if (!list) throw new Refusal(`${file}:${line}: This ( is never closed. Look for a missing ) or >.`);
    for (const item of list.items) {
      if (at === start) addElement(table, item);
      if (!is(tokens[at - 1], 'WITH')) continue;
      if (item.length !== 3 || !is(item[1], '='))
        throw new Refusal(`${file}:${item[0].line}: Write options as 'name' = 'value', with commas between.`);
      table.options.set(item[0].text.toLowerCase(), item[2].text);
    }
    at = list.next - 1;
  }
  return table;
}

export function tablesIn(sql: string, file: string): SqlTable[] {
  const tables: SqlTable[] = [];
  for (const statement of statementsOf(sql, file)) {
    // People paste statements with no semicolon between them, or with some words above.
    const starts = statement.flatMap((token, at) =>
      is(token, 'TABLE') && /^(?:CREATE|TEMPORARY|REPLACE)$/i.test(statement[at - 1]?.raw ?? '') ? [at] : [],
    );
    starts.forEach((at, s) => {
      const tokens = statement.slice(at, starts[s + 1]);
      if (!is(statement[at - 2], 'DROP')) tables.push(tableOf(tokens, tables, file));
    });
    statement.forEach((token, at) => {
      const sink = is(token, 'INSERT') && tables.findLast(({ name }) => name === nameAt(statement, at + 2)[0]);
      if (sink) sink.isSink = true;
    });
  }
  return tables;
}
