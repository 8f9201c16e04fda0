/** Reads the changelog on from the cut, record by record, for the suspects' sake. The fold stays where it is. */
import { Changes, type Records } from '../changelog/changes.js';
import { createDecoder } from '../changelog/decode.js';
import type { KeyPattern } from '../changelog/formats/images.js';
import { hasFirings } from '../changelog/key-state.js';
import type { Messages, Positions } from '../changelog/messages.js';
import { keyOf, withAllCells } from '../changelog/row.js';
import { readOn } from '../source/ranges.js';
import type { Source } from '../source/source.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { clearSuspects, putSuspects, suspectsAmong, type Suspect } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';
import { followFirings, type Reading } from './follow-firings.js';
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

  const padded = (row: string): string => withAllCells(row, definition.columns.length);

  async function readStates({ changes }: Records): Promise<Reading> {
    const rows = Array.from({ length: changes.count }, (_, i) => padded(changes.rowText(i)));
    const keys = rows.map((row) => keyOf(row, definition.key.length));
    return {
      suspects: await suspectsAmong(sql, entry, [...new Set(keys)]),
      effectsOf: (i) => [[keys[i], rows[i], changes.weights[i]]],
    };
  }
  const read = hasFirings(definition) ? followFirings(sql, entry) : readStates;

  async function apply(messages: Messages): Promise<number> {
    const [changes, partitions] = [new Changes(), new Array<number>()];
    const ends = Array.from({ length: messages.count }, (_, i) => {
      const remark = decode(messages, i, changes);
      isTruncated ||= remark?.surprise === 'truncate';
      if (remark && !remark.surprise && rejected.length < MOST_KEYS) rejected.push(...remark.keyPatterns);
      while (partitions.length < changes.count) partitions.push(messages.partitions[i]);
      return changes.count;
    });
    const { suspects, effectsOf } = await read({ changes, partitions: () => Int32Array.from(partitions) });
    const open = new Map(suspects.map((it) => [it.key, it]));
    const moved = new Set<Suspect>();
    const bounds = terms.bounds();
    const cleared: string[] = [];
    let i = 0;
    for (const end of ends) {
      const wasAdded = new Map<Suspect, boolean>();
      for (; i < end; i++) {
        for (const [key, row, weight] of effectsOf(i)) {
          const suspect = open.get(key);
          if (!suspect) continue;
          take(terms, suspect, padded(row), weight);
          wasAdded.set(suspect, weight > 0 || (wasAdded.get(suspect) ?? false));
          moved.add(suspect);
        }
      }
      for (const [suspect, isAdd] of wasAdded) {
        removed.delete(suspect.key);
        if (!agrees(terms, bounds, suspect)) continue;
        if (isAdd) {
          cleared.push(suspect.key);
          open.delete(suspect.key);
          moved.delete(suspect);
        } else if (removed.size < MOST_KEYS) removed.set(suspect.key, reading);
      }
    }
    await putSuspects(sql, entry, [...moved]);
    await clearSuspects(sql, entry, cleared);
    return cleared.length;
  }

  return {
    rejected,
    hasMetTruncate: () => isTruncated,
    mayBeInGap: (key) => removed.has(key),
    async catchUp() {
      reading++;
      let cleared = 0;
      for await (const { partition, to, messages } of readOn(input, positions, await input.survey(positions), signal)) {
        if (messages.count > 0) cleared += await apply(messages);
        positions.set(partition, to);
      }
      const lasting = [...removed].flatMap(([key, met]) => (met < reading ? [key] : []));
      await clearSuspects(sql, entry, lasting);
      for (const key of lasting) removed.delete(key);
      return cleared + lasting.length;
    },
  };
}
