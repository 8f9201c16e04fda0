/** Decides what a repair does about each wrong key, by the fold as it stands. */
import { misfitOf } from '../changelog/fit.js';
import { areEqual, NOTHING, type Counts } from '../changelog/row.js';
import { hasUnsent } from '../changelog/unsent.js';
import { grouped } from '../runtime/words.js';
import type { Correction, Corrections } from '../store/corrections.js';
import { foldRowsOf } from '../store/ledger/fold.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { MOST_UNIT_KEYS } from '../store/ledger/unit-keys.js';
import { readObstacles, type Obstacle, type Unit } from '../store/ledger/units.js';
import type { Mendable, WrongKey } from '../store/ledger/wrong-keys.js';
import type { Sql } from '../store/postgres/postgres.js';
import { limitsOf } from '../store/tables.js';
import { lostKeys } from './compare.js';
import { foldDoubt } from './fold.js';
import { whyUnknown } from './verdict.js';

const MOVED_ON = 'the job has changed them since the audit';
const OBSTACLES: Record<Obstacle, string> = {
  moved: 'the job has written to them, or to a session that overlaps them, since the audit',
  undecided: 'they overlap a session that is rejected, in doubt or was changing during the audit',
  outside: 'their events may belong to a session that is past into.retention',
  large: `more than ${grouped(MOST_UNIT_KEYS)} sessions overlap, and must be corrected at once. See whether the key lacks a column`,
};
const NOT_WANTED = 'they overlap a session whose cause is not among audit.auto_repair.causes';
const NOT_ALONE = 'they overlap another session that cannot be corrected';

/** For a key of the sink's, the table gets `basis`. */
export interface Fix extends Correction, Pick<Listed, 'number' | 'cause'> {}

export interface Listed extends WrongKey {
  readonly number: number;
  readonly cause: Mendable;
  /** Of a session. */
  readonly unit?: Unit;
}

/** Its keys are all the sink's, or none is. It has all of a unit's keys, or no repair may mend them. */
export type Page = readonly Listed[];

/** A key that is left alone. The reason is a clause. */
export interface Skip {
  readonly cause: Mendable;
  readonly reason: string;
}

export interface Ruling {
  readonly fixes: Fix[];
  readonly skips: Skip[];
}

export type Rule = (sql: Sql, page: Page) => Promise<Ruling>;

/** Why units of the page cannot be mended, whatever their keys' own rulings, by their ids. */
async function barredUnits(sql: Sql, entry: Entry, page: Page): Promise<Map<number, string>> {
  const lacking = new Map<number, number>();
  for (const { unit } of page) if (unit) lacking.set(unit.id, (lacking.get(unit.id) ?? unit.numbers.length) - 1);
  const barred = new Map([...lacking].flatMap(([id, keys]) => (keys > 0 ? [[id, NOT_WANTED]] : [])));
  if (lacking.size === 0) return barred;
  for (const [id, obstacle] of await readObstacles(sql, entry, [...lacking.keys()])) barred.set(id, OBSTACLES[obstacle]);
  return barred;
}

export function repairRule(entry: Entry, corrections: Corrections): Rule {
  const misfit = misfitOf(entry.definition, limitsOf(entry.definition.into));
  const unknown = whyUnknown(entry.definition.changelog).join('. To go on, ');

  /** A fold that was restarted from the table may have a foreign row. */
  function whyNotRestored(basis: Counts): string | undefined {
    const why = [...basis.keys()].map(misfit).find(Boolean);
    return why && `the fold has a row that no record could have (${why})`;
  }

  function whyNotCorrected(fix: Fix, { changelog }: WrongKey): string | undefined {
    if (!areEqual(fix.basis, changelog)) return MOVED_ON;
    const why = corrections.unfit(fix);
    return why && `the source has a value that the table cannot hold (${why})`;
  }

  return async (sql, page) => {
    const doubt = await foldDoubt(sql, entry);
    if (doubt !== undefined) return { fixes: [], skips: page.map(({ cause }) => ({ cause, reason: doubt })) };
    const mayBeLost = await lostKeys(sql, entry);
    const texts = page.map(({ key }) => key);
    const fold = await foldRowsOf(sql, entry, texts);
    const ruled = page.map((wrong) => {
      const { number, cause, key, source, unit } = wrong;
      const basis = fold.get(key) ?? NOTHING;
      // Not the live rows alone: a retraction of nothing is drift until its key is corrected.
      const fix = { number, cause, key, basis, unit, rows: cause === 'sink' || areEqual(source, basis) ? undefined : source };
      const isUnknown = mayBeLost(key) || [...basis.keys()].some(hasUnsent);
      return { fix, why: isUnknown ? unknown : cause === 'sink' ? whyNotRestored(basis) : whyNotCorrected(fix, wrong) };
    });
    const barred = await barredUnits(sql, entry, page);
    for (const { fix, why } of ruled) if (fix.unit && why && !barred.has(fix.unit.id)) barred.set(fix.unit.id, NOT_ALONE);

    const ruling: Ruling = { fixes: [], skips: [] };
    for (const { fix, why } of ruled) {
      const reason = why ?? (fix.unit && barred.get(fix.unit.id));
      if (reason === undefined) ruling.fixes.push(fix);
      else ruling.skips.push({ cause: fix.cause, reason });
    }
    return ruling;
  };
}
