/** Whether a table's sorting key, partition key and TTL let rows meet the rows that cancel or replace them. */
import { bareName, listItems, masked, namesIn } from '../../changelog/expressions.js';
import { nameInTable, type Layout } from '../../changelog/layout.js';
import { note, unsafe, type Problem } from '../problems.js';
import { Rejection } from '../rejection.js';
import { columnsBehind, type Shape, type StoredColumn } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { declaredType } from './columns.js';
import { INTERNAL_TYPES, keyPart } from './layout.js';
import { identifier, literal } from './quote.js';

/** For the releases whose system.functions does not say. */
const VOLATILE = /^(now|today|yesterday|rand|generate|dictGet|joinGet|current|UTC_?timestamp|rowNumber|hostName)/i;

const isOwn = ({ columns }: Layout, name: string): boolean => columns.some((column) => column.name === name);
const isInternal = ({ roles, internal }: Layout, name: string): boolean => roles.some((role) => internal[role] === name);

function behind(expression: string, { columns }: Shape, layout: Layout): StoredColumn[] {
  return columnsBehind(expression, columns, (name) => !isOwn(layout, name) && !isInternal(layout, name));
}

/** Whether an expression may give one row two values. */
async function isVolatile(clickhouse: ClickHouse, expression: string): Promise<boolean> {
  const { functions } = namesIn(expression);
  if (functions.length === 0) return false;
  const known = await clickhouse.query<{ deterministic?: number | null }>(
    `SELECT name, COLUMNS('^deterministic$') FROM system.functions WHERE name IN (${functions.map(literal).join()})`,
  );
  return functions.some((name) => VOLATILE.test(name)) || known.some(({ deterministic }) => deterministic === 0);
}

export async function keyProblems(clickhouse: ClickHouse, shape: Shape, layout: Layout): Promise<Problem[]> {
  const { key, internal, into } = layout;
  const isUpsert = into.mode === 'upsert';
  const harm = isUpsert ? "a key's rows would not replace each other" : 'a retraction would not cancel its row';
  const problems: Problem[] = [];
  for (const [what, expression] of [
    ['sorting', shape.sortingKey],
    ['partition', shape.partitionKey],
  ]) {
    for (const { name, defaultValue } of behind(expression, shape, layout)) {
      const reads = (which: string): number => problems.push(unsafe(`its ${what} key reads ${name}, which ${which}, so ${harm}`));
      if (isOwn(layout, name)) {
        if (isUpsert && !key.includes(name)) reads('is not in the key');
      } else if (isInternal(layout, name)) {
        if (name !== internal.hash) reads("is trueup's own");
        else if (what === 'partition') problems.push(unsafe(`its partition key reads ${name}, which is trueup's own`));
      } else if (await isVolatile(clickhouse, defaultValue)) reads(`is ${defaultValue}`);
    }
  }
  const sorted = listItems(shape.sortingKey).map((part) => bareName(part.replace(/ (ASC|DESC)$/, '')));
  const lacking = isUpsert ? key.filter((name) => !sorted.includes(name)) : [];
  if (lacking.length > 0)
    problems.push(unsafe(`its sorting key lacks ${lacking.join(', ')}, so a row could replace another key's`));

  const squeezed = (text: string): string => text.replace(/[\s`"()]/g, '');
  if (into.orderBy && !squeezed(shape.sortingKey).startsWith(squeezed(into.orderBy.join())))
    problems.push(note(`it is sorted by (${shape.sortingKey}). into.order_by is only for a table that is yet to be made`));
  if (into.partitionBy && squeezed(shape.partitionKey) !== squeezed(into.partitionBy))
    problems.push(
      note(`it is partitioned by (${shape.partitionKey}). into.partition_by is only for a table that is yet to be made`),
    );
  return problems;
}

/** Tries `order_by` and `partition_by` on the columns that the table would have. */
export async function plannedKeyProblems(clickhouse: ClickHouse, layout: Layout): Promise<Problem[]> {
  const { orderBy = [], partitionBy } = layout.into;
  const types = [
    ...layout.columns.map(({ name, type }) => [name, declaredType(type)]),
    [layout.internal.hash, INTERNAL_TYPES.hash],
  ];
  const row = types
    .map(([name, type]) => `materialize(defaultValueOfTypeName(${literal(type)})) AS ${identifier(name)}`)
    .join(', ');
  const problems: Problem[] = [];
  for (const [setting, part] of [
    ...orderBy.map((it) => ['order_by', it]),
    ...(partitionBy ? [['partition_by', partitionBy]] : []),
  ]) {
    const sql = keyPart(layout, part);
    const cannot = (why: string): number => problems.push(unsafe(`it cannot have ${part} in into.${setting}: ${why}`));
    if (await isVolatile(clickhouse, sql)) cannot('that is not the same each time');
    await clickhouse.query(`DESCRIBE (SELECT (${sql}) FROM (SELECT ${row}))`).catch((error: unknown) => {
      if (!(error instanceof Rejection)) throw error;
      cannot(error.message.replace(/[.:]? [Ii]n scope .*|\.$/s, ''));
    });
  }
  return problems;
}

export function ttlProblems(shape: Shape, layout: Layout): Problem[] {
  const { table, engineFull, statement } = shape;
  const { key, internal, into } = layout;
  const clause = /(?<= TTL ).*?(?= SETTINGS |$)/s.exec(masked(engineFull));
  const rules = clause ? listItems(engineFull.slice(clause.index, clause.index + clause[0].length)) : [];
  const removes = (rule: string): boolean => !/ (TO DISK|TO VOLUME|RECOMPRESS) /.test(masked(rule));
  const reads = (rule: string): string[] => behind(rule, shape, layout).map(({ name }) => name);
  const problems: Problem[] = [];

  // The catalog has a column's TTL nowhere else.
  const list = /\(.*?\)(?= ENGINE = )/s.exec(masked(statement));
  for (const item of list ? listItems(statement.slice(list.index, list.index + list[0].length)) : []) {
    const [name] = namesIn(item).columns;
    if (!masked(item).includes(' TTL ') || !isOwn(layout, name)) continue;
    problems.push(
      unsafe(
        `a TTL resets the values of its column ${name}`,
        `ALTER TABLE ${table} MODIFY COLUMN ${identifier(name)} REMOVE TTL`,
      ),
    );
  }

  const aging = into.agesBy && nameInTable(into, into.agesBy);
  if (rules.some((rule) => removes(rule) && !reads(rule).some((name) => name === aging))) {
    const fix = aging ? `It does not go by ${aging}, as into.retention does` : 'Set into.retention';
    problems.push(note(`its TTL removes rows, which an audit will report as drift. ${fix}`));
  }

  // A removal has no time of its own outside the key. Were it to expire before a merge, the key's old row would be back.
  const sparesRemovals = (rule: string): boolean => {
    // The server prints an OR inside an AND in brackets.
    const condition = rule.slice(masked(rule).indexOf(' WHERE ') + ' WHERE '.length);
    const first = condition.replaceAll(identifier(internal.deleted), '_deleted').replaceAll(internal.deleted, '_deleted');
    return /^\(?(NOT \(?_deleted\)?|_deleted = 0)\)?($| AND )/.test(first);
  };
  const takesRemovals = (rule: string): boolean =>
    removes(rule) &&
    !sparesRemovals(rule) &&
    reads(rule).some((name) => name === internal.deleted || (isOwn(layout, name) && !key.includes(name)));
  if (into.mode === 'upsert' && rules.some(takesRemovals)) {
    const sparing = rules.map((rule) => {
      if (!takesRemovals(rule)) return rule;
      const at = masked(rule).indexOf(' WHERE ');
      const where = ` WHERE NOT ${identifier(internal.deleted)}`;
      return at < 0 ? rule + where : `${rule.slice(0, at)}${where} AND (${rule.slice(at + ' WHERE '.length)})`;
    });
    const text = 'its TTL can drop the record of a removal before a merge, and so bring the old row back';
    problems.push(unsafe(text, `ALTER TABLE ${table} MODIFY TTL ${sparing.join(', ')}`));
  }
  return problems;
}
