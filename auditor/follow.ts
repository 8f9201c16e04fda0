/** Reads the changelog on from the cut, record by record, for the suspects' sake. The fold stays where it is. */
import { Changes } from '../changelog/changes.js';
import { createDecoder } from '../changelog/decode.js';
import type { KeyPattern } from '../changelog/formats/images.js';
import type { Messages, Positions } from '../changelog/messages.js';
import { keyOf, withAllCells } from '../changelog/row.js';
import type { Source } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { clearSuspects, putSuspects, suspectsAmong, type Suspect } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';
import { agrees, take, type Terms } from './suspect.js';

/** Of the keys that are held in memory. Those beyond it wait for a later look. */
const MOST_KEYS = 20_000;

export interface Follower {
  /** Reads up to the input's end, and clears the suspects that come to agree. Says how many. */
  catchUp(): Promise<number>;
  /** Whether the key agrees only by a removal that has yet to last. */
  mayBeInGap(key: string): boolean;
  /** The keys of the records that could not be read. */
  readonly rejected: readonly KeyPattern[];
  hasMetTruncate(): boolean;
}

export function follow(sql: Sql, entry: Entry, input: Source, cut: Positions, terms: Terms, signal: AbortSignal): Follower {
  const { definition } = entry;
  const decode = createDecoder(definition, limitsOf(definition.into));
  const positions = new Map(cut);
  const rejected: KeyPattern[] = [];
  let isTruncated = false;
  /**
   * Half way through an update a key has no row, and that must not pass for a value. A reading may end just there, so a removal counts
   * only if it lasts through the next one too. Each key has the number of the reading that met its removal.
   */
  const removed = new Map<string, number>();
  let reading = 0;

  async function apply(messages: Messages): Promise<number> {
    const changes = new Changes();
    const ends = Array.from({ length: messages.count }, (_, i) => {
      const remark = decode(messages, i, changes);
      isTruncated ||= remark?.surprise === 'truncate';
      if (remark && !remark.surprise && rejected.length < MOST_KEYS) rejected.push(...remark.keyPatterns);
      return changes.count;
    });
    const rows = Array.from({ length: changes.count }, (_, i) => withAllCells(changes.rowText(i), definition.columns.length));
    const keys = rows.map((row) => keyOf(row, definition.key.length));
    const open = new Map((await suspectsAmong(sql, entry, [...new Set(keys)])).map((it) => [it.key, it]));
    const bounds = terms.bounds();
    const cleared: string[] = [];
    let i = 0;
    for (const end of ends) {
      const wasAdded = new Map<Suspect, boolean>();
      for (; i < end; i++) {
        const suspect = open.get(keys[i]);
        if (!suspect) continue;
        take(terms, suspect, rows[i], changes.weights[i]);
        wasAdded.set(suspect, changes.weights[i] > 0 || (wasAdded.get(suspect) ?? false));
      }
      for (const [suspect, isAdd] of wasAdded) {
        removed.delete(suspect.key);
        if (!agrees(terms, bounds, suspect)) continue;
        if (isAdd) {
          cleared.push(suspect.key);
          open.delete(suspect.key);
        } else if (removed.size < MOST_KEYS) removed.set(suspect.key, reading);
      }
    }
    await putSuspects(sql, entry, [...open.values()]);
    await clearSuspects(sql, entry, cleared);
    return cleared.length;
  }

  return {
    rejected,
    hasMetTruncate: () => isTruncated,
    mayBeInGap: (key) => removed.has(key),
    async catchUp() {
      reading++;
      const { partitions } = await input.survey(positions);
      const ranges = [...partitions].map(([p, { start, end }]) => [p, { from: positions.get(p) ?? start, to: end }] as const);
      const unread = new Map(ranges.filter(([, { from, to }]) => from.offset < to));
      let cleared = 0;
      for await (const { partition, to, messages } of unread.size > 0 ? input.read(unread, signal) : []) {
        if (messages.count > 0) cleared += await apply(messages);
        positions.set(partition, to);
      }
      signal.throwIfAborted();
      const lasting = [...removed].flatMap(([key, met]) => (met < reading ? [key] : []));
      await clearSuspects(sql, entry, lasting);
      for (const key of lasting) removed.delete(key);
      return cleared + lasting.length;
    },
  };
}
