/** The suspects, each with what a source has for its key. */
import { NOTHING, type Counts } from '../changelog/row.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { allSuspects, suspectBuckets, type Suspect } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';
import type { Relation } from '../store/relation.js';
import { sideBySide, type Keys } from './diff.js';

/** A page at a time. The reader may use `sql` between two. */
export async function* suspectsBeside(sql: Sql, entry: Entry, source: Relation): AsyncGenerator<[Suspect, Counts][]> {
  const buckets = sideBySide([source], await suspectBuckets(sql, entry), entry.definition.key.length);
  let current: { bucket: number; sides: Keys[] } | undefined;
  try {
    for await (const suspects of allSuspects(sql, entry)) {
      const page: [Suspect, Counts][] = [];
      for (const suspect of suspects) {
        if (current?.bucket !== suspect.bucket) current = (await buckets.next()).value as typeof current;
        page.push([suspect, current?.sides[0].get(suspect.key) ?? NOTHING]);
      }
      yield page;
    }
    // A source that fails at the very end of its result must still fail.
    await buckets.next();
  } finally {
    await buckets.return(undefined);
  }
}
