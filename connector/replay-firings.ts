/**
 * Decides what becomes of each dead letter under `delta` or `merging`. One that is replayed becomes the records that have now the
 * effect that it would have had in its turn. The connector's rule and the fold are given the same ones.
 */
import type { Changes } from '../changelog/changes.js';
import type { Definition } from '../changelog/pipeline.js';
import { dropTrailingNulls, NULL_CELL } from '../changelog/row.js';
import { firingsNear, type LastFiring } from '../store/ledger/fold-keys.js';
import { sumPlaces } from '../store/ledger/fold-sums.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Sql } from '../store/postgres/postgres.js';
import { historyOf, hostsAmong, isLive, type Due, type History } from './replay-history.js';
import { isAfter, NEWER_UNKNOWN, obstacle, sortEach, type Fault, type Sorted, type Tried } from './replay-rule.js';

const WRITE_DELTA = 'Have the producer write what the totals lack, and then discard this one.';
const ADDED_SINCE = 'it is a tombstone, and the total of its key has since been added to or merged';
const FIRED_WITHIN = 'a session has since fired within the one that it belongs to, and would be replaced';

/** An empty list if the record is superseded. */
function fateOf(definition: Definition, history: History, record: Due): Due[] | Fault {
  const isDelta = definition.changelog === 'delta';
  const fix = isDelta ? WRITE_DELTA : undefined;
  const { own, outer, inner } = history.near(record.key);
  const isLater = (it: LastFiring): boolean => it.offset >= 0 && isAfter(record, it);
  const isRemoved = ({ partition, removal }: LastFiring): boolean =>
    removal !== null && isAfter(record, { partition, ...removal });
  const hosts = hostsAmong(outer, record.partition);
  // The sessions that would have replaced it.
  const takers = outer.filter((it) => (it.partition === record.partition ? isLater(it) : it.offset >= 0 && isRemoved(it)));
  const isFollowed = own.some(isLater) || takers.length + hosts.length > 0;

  if ([...own, ...takers].some(isRemoved)) {
    // The tombstone has left the sessions that this firing would have taken with it.
    const left = inner.filter(
      (it) => isLive(it) && isLive(record) && !inner.some((same) => same.key === it.key && isLater(same)),
    );
    return left.map((it) => ({ ...it, row: null }));
  }
  if (record.row === null) return isDelta && isFollowed ? obstacle(ADDED_SINCE, fix) : own.some(isLater) ? [] : [record];
  if (!isDelta && isFollowed) return [];

  // The rule itself adds a delta to a session of another partition.
  if (hosts.length > 0) return [record];
  const first = takers.findLast(isLive);
  const heir = first ? outer.find((it) => it.key === first.key && isLive(it)) : own.some(isLater) ? own.find(isLive) : undefined;
  const within = heir ? history.near(heir.key).inner : inner.filter((it) => it.partition === record.partition && isLater(it));
  if (within.some(isLive)) return obstacle(FIRED_WITHIN, fix);
  if (!heir?.row) return isFollowed ? [] : [record];

  // It passes for its heir's last firing once more, so the other columns stay as they are.
  const [cells, deltas, summed] = [heir.row.split('\t'), record.row.split('\t'), sumPlaces(definition)];
  const row = definition.columns.map((_, c) => (summed.includes(c) ? deltas : cells)[c] ?? NULL_CELL).join('\t');
  return [{ ...heir, row: dropTrailingNulls(row, definition.key.length) }];
}

/** The fold must be at the ledger's positions. `noted` are the letters that it knows every later record of. */
export async function sortFirings(
  sql: Sql,
  entry: Entry,
  from: Changes,
  tried: readonly Tried[],
  noted: ReadonlySet<number>,
): Promise<Sorted> {
  const { definition } = entry;
  const keys = new Set(Array.from({ length: from.count }, (_, i) => from.keyText(i)));
  // What an heir contains counts too.
  if (definition.merging && keys.size > 0) for (const { key } of await firingsNear(sql, entry, [...keys])) keys.add(key);
  const history = historyOf(definition, keys.size > 0 ? await firingsNear(sql, entry, [...keys]) : []);

  return sortEach(tried, ({ letter, first, end, fault }, { changes, forFold }) => {
    if (fault) return fault;
    const { partition, offset, timestamp } = letter;
    const due: Due[] = [];
    for (let i = first; i < end; i++) {
      const row = from.weights[i] > 0 ? from.rowText(i) : null;
      const fate = fateOf(definition, history, { key: from.keyText(i), row, partition, offset, timestamp, arrival: offset });
      if (!Array.isArray(fate)) return fate;
      due.push(...fate);
    }
    if (due.length === 0) return end > first ? 'superseded' : 'replayed';
    if (!noted.has(letter.id)) return obstacle(NEWER_UNKNOWN, definition.changelog === 'delta' ? WRITE_DELTA : undefined);

    for (const record of due) {
      for (const into of [changes, forFold.changes])
        into.pushText(record.row ?? record.key, definition.key.length, isLive(record) ? 1 : -1);
      forFold.place(record.partition, record.offset, record.timestamp, record.arrival, false);
      history.note(record);
    }
    return 'replayed';
  });
}
