/** Gathers the sessions that an audit meets into units, since one that is corrected alone would count events twice, or lose them. */
import { within, type Bound } from '../changelog/bounds.js';
import { extentReader } from '../changelog/extent.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { liveRows } from '../changelog/row.js';
import { isSession } from '../changelog/window.js';
import { hashesOf } from '../store/corrections.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { addUnitKeys, forgetUnits, formUnits, keysReachingIn, spareOpenUnits, type UnitKey } from '../store/ledger/unit-keys.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import type { KeySides } from './diff.js';

export type Standing = 'agrees' | 'differs' | 'open';

export interface Gathering {
  /** Takes a page of the keys that were compared at the cut. */
  add(sql: Sql, keys: readonly (readonly [KeySides, Standing])[], bounds: readonly Bound[]): Promise<void>;
  /** Comes after the last page, once the suspects are stored. Gives the number of those that it left alone for an open window's sake. */
  endLook(sql: Sql, bounds: readonly Bound[]): Promise<number>;
  /** Comes once all wrong keys are stored, with no transaction open. */
  form(): Promise<void>;
}

/** Undefined unless the pipeline has sessions, and a source to correct them by. */
export async function gatherUnits(
  postgres: Postgres,
  { window, audit }: Pipeline,
  entry: Entry,
  run: number,
): Promise<Gathering | undefined> {
  if (!window || !isSession(window) || !audit.source) return undefined;
  await postgres.transaction({ isPatient: true }, (sql) => forgetUnits(sql, entry));
  const extentOf = extentReader(entry.definition, window);
  const met = new Set<Standing>();

  return {
    async add(sql, keys, bounds) {
      const members = keys.filter(([{ correction }, standing]) => standing !== 'agrees' || correction.size > 0);
      const hashes = hashesOf(
        entry,
        members.map(([{ key }]) => key),
      );
      const described = members.map(([{ key, fold, source, correction }, standing], i): UnitKey => {
        met.add(standing);
        const isInSource = within(source, bounds).size > 0;
        return {
          ...extentOf(key),
          key: standing === 'agrees' ? undefined : key,
          correction: correction.size > 0 ? hashes[i] : undefined,
          isOpen: standing === 'open',
          isOutside: [fold, source, correction].map(liveRows).some((rows) => within(rows, bounds) !== rows),
          isInSource,
          needsCover: bounds.length > 0 && standing !== 'agrees' && !isInSource,
        };
      });
      await addUnitKeys(sql, entry, described);
    },

    async endLook(sql, bounds) {
      if (!met.has('differs')) return 0;
      for await (const keys of bounds.length > 0 ? keysReachingIn(sql, entry, window, bounds) : []) {
        await addUnitKeys(
          sql,
          entry,
          keys.map((key) => ({ ...extentOf(key), isOutside: true })),
        );
      }
      return met.has('open') ? spareOpenUnits(sql, entry) : 0;
    },

    form: () => postgres.transaction({ isPatient: true }, (sql) => formUnits(sql, entry, run)),
  };
}
