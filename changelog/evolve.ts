import { spellType, widens } from './column-type.js';
import { clickHouseWideningObstacle, gainsNanoseconds } from './type-obstacles.js';
import { flagOf, type Format } from './format.js';
import { hasSideRows } from './key-state.js';
import { columnsRead, layoutOf, sortingKey } from './layout.js';
import type { Column, Definition } from './pipeline.js';
import { pathOf } from './reading/reading.js';
import { nextFormat } from './text/orders.js';

/** How a pipeline gets from its stored definition to the configured one, or why it cannot. */
export type Evolution = { readonly next: Definition } | { readonly obstacle: string };

const find = ({ columns }: Definition, name: string): Column | undefined => columns.find((it) => it.name === name);

/** New columns go last wherever the configuration has them, so that no stored row changes its identity. */
function withStoredOrder(stored: Definition, wanted: Definition): Column[] {
  const added = wanted.columns.filter(({ name }) => !find(stored, name));
  return [...stored.columns.map((column) => find(wanted, column.name) ?? column), ...added];
}

const isSummed = ({ sum }: Definition, name: string): boolean => sum?.includes(name) ?? false;

function fixedParts({ input, changelog, merging, key, into }: Definition): Record<string, string> {
  return {
    from: input,
    changelog,
    'window.merging': merging ? `true (${merging.start} to ${merging.end})` : 'false',
    key: `[${key.toSorted().join(', ')}]`,
    'into.engine': into.engine,
    'into.table': into.table,
    'into.mode': into.mode,
  };
}

/** The options that decide what a good record does. Another of them may be added, to read more records. */
function meanings(format: Format): Map<string, string> {
  const ops = 'op' in format && format.op ? format.op : { add: [], retract: [] };
  const flag = flagOf(format);
  return new Map([
    ['format.table', ('table' in format && format.table) || 'nothing'],
    ...(flag ? [['true_means', flag.trueMeans] as const] : []),
    ...('retractMeans' in format ? [['retract_means', format.retractMeans] as const] : []),
    ...(['add', 'retract'] as const).flatMap((meaning) =>
      ops[meaning].map((op) => [`the op ${op.toLowerCase()}`, meaning] as const),
    ),
  ]);
}

function obstacleToReformat(stored: Definition, wanted: Definition): string | undefined {
  const now = meanings(wanted.format);
  const [option, was] = [...meanings(stored.format)].find(([option, was]) => (now.get(option) ?? was) !== was) ?? [];
  return option && `${option} changed from ${was} to ${now.get(option)}`;
}

/** A setting that is added only lets rejected values in. One that changes makes another value of the same bytes. */
function obstacleToReread(was: Column, now: Column): string | undefined {
  const changed = (['as', 'scale', 'zone'] as const).find(
    (it) => was.read?.[it] !== undefined && was.read[it] !== now.read?.[it],
  );
  const setting = JSON.stringify(pathOf(was)) === JSON.stringify(pathOf(now)) ? changed : 'path';
  return setting && `read.${was.name}.${setting} changed, so later records would not match the rows that were read the old way`;
}

/** In a user's table they only shape the statement that `check` suggests. */
function obstacleToReorder({ into: was }: Definition, { into: now }: Definition): string | undefined {
  const parts = [
    ['order_by', was.orderBy?.join(', '), now.orderBy?.join(', ')],
    ['partition_by', was.partitionBy, now.partitionBy],
  ];
  const [setting, from = 'nothing', to = 'nothing'] = parts.find(([, a, b]) => !now.isUsers && a !== b) ?? [];
  return setting && `into.${setting} changed from ${from} to ${to}`;
}

function obstacleToRename(stored: Definition, wanted: Definition): string | undefined {
  const [was, now] = [layoutOf(stored), layoutOf({ ...wanted, columns: withStoredOrder(stored, wanted) })];
  const pairs = [
    ...was.columns.map(({ name }, c) => [name, now.columns[c].name]),
    ...was.roles.map((role) => [was.internal[role], now.internal[role]]),
  ];
  const [from, to] = pairs.find(([a, b]) => a !== b) ?? [];
  return from && `into.rename would have the table's column ${from} called ${to}`;
}

/** A user's table is judged by what it is, which may be wider already. */
function isSortedBy(stored: Definition, wanted: Definition, column: Column): boolean {
  const layout = layoutOf(stored);
  const { name } = layout.columns[stored.columns.indexOf(column)];
  const parts = [...sortingKey(layout), stored.into.partitionBy ?? ''];
  return !wanted.into.isUsers && parts.some((part) => columnsRead(layout, part).includes(name));
}

function obstacleToChange(stored: Definition, wanted: Definition, was: Column): string | undefined {
  const now = find(wanted, was.name);
  if (!now) return `the column ${was.name} is gone from the configuration`;
  const isMatched = stored.changelog === 'retract' || stored.key.includes(was.name);
  const isTotal = isSummed(stored, was.name);
  if (isTotal !== isSummed(wanted, was.name)) return `the column ${was.name} was ${isTotal ? 'taken out of' : 'added to'} sum`;
  const reread = isMatched || isTotal ? obstacleToReread(was, now) : undefined;
  const [from, to] = [spellType(was.type), spellType(now.type)];
  if (reread ?? from === to) return reread;
  const change = `the column ${was.name} changed from ${from} to ${to}`;
  // A stored FLOAT is then not the DOUBLE of the same digits, which does no harm where no later record has to match it.
  const asDouble = was.type.kind === 'float' && !isMatched ? { ...was.type, bits: 64 as const } : was.type;
  if (!widens(was.type, now.type) && !widens(asDouble, now.type)) return `${change}, which is not a widening`;
  // A value that was rounded or clamped would be read otherwise from now on, and miss the row that has it.
  if (was.read?.fit?.some((fit) => fit !== 'strip-nul') && isMatched)
    return `${change}, but its stored values were altered to fit ${from}`;
  if (stored.into.engine !== 'clickhouse') return undefined;
  // A length is not part of ClickHouse's type.
  const isSameType = (was.type.kind === 'string' || was.type.kind === 'bytes') && was.type.nullable === now.type.nullable;
  if (!isSameType && isSortedBy(stored, wanted, was))
    return `${change}, and ClickHouse cannot change a column of the sorting key or the partition key`;
  // The table is asked whether it has a later year. Under the retract rule the ledger has further rows, which may yet be shown.
  if (gainsNanoseconds(was.type, now.type) && !hasSideRows(stored)) return undefined;
  const why = clickHouseWideningObstacle(was.type, now.type);
  return why && `${change}, ${why}`;
}

/** The names under which the ledger would know of values that a column did not get. */
export const fieldsOf = (column: Column): string[] => [pathOf(column)[0], pathOf(column).join('.')];

function obstacleToAdd(
  stored: Definition,
  wanted: Definition,
  column: Column,
  ignoredFields: readonly string[],
): string | undefined {
  const { name, type } = column;
  // Nobody notes what else is in a field that a path leads into.
  const seen = [...ignoredFields, ...stored.columns.map((it) => pathOf(it)[0])];
  if (!type.nullable) return `the new column ${name} is NOT NULL, but the rows written so far have no value for it`;
  if (!fieldsOf(column).some((field) => seen.includes(field))) return undefined;
  const missed = `the new column ${name} had values in earlier records, which were written without it`;
  if (stored.changelog === 'retract') return `${missed}, so their retractions would not match`;
  return isSummed(wanted, name) ? `${missed}, so its totals would be short` : undefined;
}

/** The configured definition for a table that is filled anew. What stays of the stored one keeps its order, and so do the views. */
export function redefine(stored: Definition, wanted: Definition): Definition {
  const kept = { ...stored, columns: stored.columns.filter(({ name }) => find(wanted, name)) };
  const isSameKey = fixedParts(stored).key === fixedParts(wanted).key;
  const hasLostNone = kept.columns.length === stored.columns.length;
  return {
    ...wanted,
    format: hasLostNone && stored.input === wanted.input ? nextFormat(stored.format, wanted.format) : wanted.format,
    key: isSameKey ? stored.key : wanted.key,
    columns: withStoredOrder(kept, wanted),
  };
}

export function evolve(stored: Definition, wanted: Definition, ignoredFields: readonly string[]): Evolution {
  const [was, now] = [fixedParts(stored), fixedParts(wanted)];
  const moved = Object.keys(was).find((part) => was[part] !== now[part]);
  if (moved) return { obstacle: `${moved} changed from ${was[moved]} to ${now[moved]}` };

  const columns = withStoredOrder(stored, wanted);
  const obstacle = [
    ...stored.columns.map((column) => obstacleToChange(stored, wanted, column)),
    ...columns.slice(stored.columns.length).map((column) => obstacleToAdd(stored, wanted, column, ignoredFields)),
    obstacleToReformat(stored, wanted),
    obstacleToRename(stored, wanted),
    obstacleToReorder(stored, wanted),
  ].find(Boolean);
  return obstacle
    ? { obstacle }
    : { next: { ...stored, format: nextFormat(stored.format, wanted.format), sum: wanted.sum, columns, into: wanted.into } };
}
