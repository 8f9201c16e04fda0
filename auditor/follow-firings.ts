/**
 * Turns the deltas and merging sessions after the cut into the rows that they leave. These only say whether a suspect has moved or
 * come to agree, so they are worked out by the connector's rule, from the fold at the cut.
 */
import type { Records } from '../changelog/changes.js';
import { totalling } from '../changelog/delta.js';
import { applyFirings, firingsOf } from '../changelog/firings.js';
import { liveSessions, sessionReader } from '../changelog/merging.js';
import type { Definition } from '../changelog/pipeline.js';
import { hasUnsent } from '../changelog/unsent.js';
import { firingsNear, partitionsOf } from '../store/ledger/fold-keys.js';
import { foldRowsOf } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { suspectsAmong, type Suspect } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';

/** Beyond this the sessions since the cut are forgotten. A total may then come out wrong, which leaves its suspect unsettled. */
const MOST_SESSIONS = 20_000;

/** A change of one key: its row with a weight, or the key alone with a weight below zero. */
export type Effect = readonly [key: string, row: string, weight: number];

export interface Reading {
  /** The suspects that the changes may bear on. */
  readonly suspects: readonly Suspect[];
  /** It must be called for each change in turn. */
  readonly effectsOf: (change: number) => Effect[];
}

/** A total that does not fit is for the connector to refuse. */
function unbounded(definition: Definition): Definition {
  const columns = definition.columns.map(({ name, type }) => {
    const scale = type.kind === 'decimal' ? type.scale : 0;
    return {
      name,
      type: definition.sum?.includes(name) ? ({ kind: 'decimal', precision: 99, scale, nullable: true } as const) : type,
    };
  });
  return { ...definition, columns };
}

export function followFirings(sql: Sql, entry: Entry): (records: Records) => Promise<Reading> {
  const { definition } = entry;
  const total = definition.changelog === 'delta' ? totalling(unbounded(definition)) : undefined;
  const spansOf = sessionReader(definition);
  const rows = new Map<string, string>();
  /** The sessions that have been met, live or not. A suspect takes over from those that are no suspects too. */
  const partitions = new Map<string, number | undefined>();

  async function meet(keys: readonly string[]): Promise<void> {
    const live = [...partitionsOf(await firingsNear(sql, entry, keys))].filter(([key]) => !partitions.has(key));
    for (const [key, partition] of live) partitions.set(key, partition);
    const added = live.map(([key]) => key);
    for (const [key, counts] of total ? await foldRowsOf(sql, entry, added) : []) {
      for (const row of counts.keys()) if (!hasUnsent(row)) rows.set(key, row);
    }
  }

  return async (records) => {
    if (!definition.merging || partitions.size > MOST_SESSIONS) for (const known of [rows, partitions]) known.clear();
    const firings = firingsOf(records);
    const own = [...new Set(firings.map(({ key }) => key))];
    if (definition.merging) await meet(own);
    const keys = new Set([...own, ...partitions.keys()]);
    const suspects = await suspectsAmong(sql, entry, [...keys]);
    for (const { key, changelog } of suspects) {
      rows.delete(key);
      for (const row of changelog.keys()) rows.set(key, row);
    }
    const sessions = definition.merging && liveSessions(spansOf(keys), new Map(partitions));

    return {
      suspects,
      effectsOf(change) {
        const firing = firings[change];
        return [...applyFirings([firing], { sessions, sums: total && { total, rows } }).rows].map(([key, row]) => {
          if (row === undefined) rows.delete(key);
          else if (total) rows.set(key, row);
          if (row === undefined || key === firing.key) partitions.set(key, row === undefined ? undefined : firing.partition);
          return [key, row ?? key, row === undefined ? -1 : 1];
        });
      },
    };
  };
}
