/** Tells late from job: a suspect is late if its changelog is what the query makes of the events that came in time. */
import { clearSuspects } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import type { Wait } from './patience.js';
import { suspectsBeside } from './suspect-sides.js';
import { faultOf } from './suspect.js';

/**
 * Rules on the suspects that late events explain, and says how many. The job has given those events up, so no waiting would clear them.
 * No refresh may have come since the suspects were last shown the source.
 */
export async function blameLate(wait: Wait, mayBeInGap?: (key: string) => boolean): Promise<number> {
  const { postgres, entry, recomputation, terms, docket, signal } = wait;
  if (!recomputation?.hasLate()) return 0;

  async function rule(sql: Sql, inTime: Relation): Promise<number> {
    let count = 0;
    for await (const page of suspectsBeside(sql, entry, inTime)) {
      signal.throwIfAborted();
      const bounds = terms.bounds();
      const blamed: string[] = [];
      for (const [suspect, rows] of page) {
        const { key, changelog, shown, isUnsure } = suspect;
        if (isUnsure || mayBeInGap?.(key) || faultOf(terms, bounds, { changelog }, rows)) continue;
        const fault = faultOf(terms, bounds, suspect, shown.at(-1));
        if (!fault) continue;
        docket.blameJob('late', suspect, fault);
        blamed.push(key);
      }
      await clearSuspects(sql, entry, blamed);
      await docket.flush(sql);
      count += blamed.length;
    }
    return count;
  }
  return postgres.transaction({ isPatient: true }, (sql) => recomputation.look(sql, (it) => rule(sql, it), 'in time'));
}
