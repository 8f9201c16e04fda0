/** The first look, at the cut: the table against the fold, and the fold against the source. */
import { within, type Bound } from '../changelog/bounds.js';
import type { Definition } from '../changelog/pipeline.js';
import { liveRows, NOTHING } from '../changelog/row.js';
import { Refusal } from '../runtime/faults.js';
import { countDeadLetters, rejectedKeys } from '../store/ledger/dead-letters.js';
import { hasMissedRecords } from '../store/ledger/fold-keys.js';
import type { Entry } from '../store/ledger/pipelines.js';
import type { Suspect } from '../store/ledger/suspects.js';
import type { Sql } from '../store/postgres/postgres.js';
import { sinkDifference, withUnsentFrom, type Difference } from './blame.js';
import { diff, type KeySides, type Sides } from './diff.js';
import type { Docket } from './docket.js';
import type { OpenWindows } from './open-windows.js';
import { indexRejections } from './rejections.js';
import { faultOf, type Terms } from './suspect.js';
import type { Gathering, Standing } from './units.js';

const PAGE_KEYS = 5000;

export interface Look {
  readonly entry: Entry;
  readonly terms: Terms;
  readonly docket: Docket;
  readonly open?: OpenWindows;
  readonly units?: Gathering;
  readonly signal: AbortSignal;
  onSuspects(suspects: readonly Suspect[]): Promise<void>;
}

export interface Comparison {
  readonly tableRows: number;
  readonly sourceRows: number | null;
  readonly corrections: number;
  readonly deadLetters: number;
  /** Keys of theirs that could not be read, or were too many to look up. */
  readonly unnamedKeys: number;
}

/** Compaction keeps a key's last record. Where that is a dead letter, the one that made the key's row may be gone unread. */
export async function lostKeys(sql: Sql, entry: Entry): Promise<(key: string) => boolean> {
  if (!(await hasMissedRecords(sql, entry))) return () => false;
  const { patterns, unnamed } = await rejectedKeys(sql, entry, true);
  const rejections = indexRejections(patterns, entry.definition);
  return (key) => unnamed > 0 || rejections.explain(key);
}

function tableFault(definition: Definition, { table, fold }: KeySides, bounds: readonly Bound[]): Difference | undefined {
  const [inTable, inFold] = [within(table, bounds), within(fold, bounds)];
  if (definition.into.mode === 'upsert' && inTable.size === 0 && liveRows(inFold).size < liveRows(fold).size) {
    // Of a key's live rows an upsert table has one, and that may be the one that is out of bounds.
    return undefined;
  }
  return sinkDifference(definition, withUnsentFrom(inTable, inFold), inTable);
}

/** `sql` is the cut's transaction. */
export async function compare(sql: Sql, look: Look, sides: Sides): Promise<Comparison> {
  const { entry, terms, docket, open, units, signal } = look;
  const { tally } = docket;
  const { tableRows, sourceRows, isTableUnequal, keys } = await diff(sql, entry, sides, terms.bounds());
  const { patterns, unnamed } = await rejectedKeys(sql, entry);
  const rejections = indexRejections(patterns, entry.definition);
  const mayBeLost = await lostKeys(sql, entry);
  let [corrections, isExplained] = [0, sides.isFoldInDoubt ?? false];

  let suspects: Suspect[] = [];

  function examine(it: KeySides, bounds: readonly Bound[]): Standing {
    const { bucket, key, table, fold } = it;
    const sink = tableFault(entry.definition, it, bounds);
    const filled = withUnsentFrom(table, fold);
    const isUnsure = sides.isFoldInDoubt || (sink ? mayBeLost(key) : filled !== fold);
    isExplained ||= sink !== undefined || isUnsure || within(table, bounds) !== table || within(fold, bounds) !== fold;
    if (sink && !isUnsure) docket.blameSink(key, sink);
    if (it.correction.size > 0) corrections++;

    const source = sides.source && it.source;
    const side = {
      changelog: isUnsure ? table : filled,
      correction: it.correction.size > 0 ? liveRows(it.correction) : undefined,
    };
    const fault = faultOf(terms, bounds, side, source);
    if (fault && open?.leaves(key, it.source)) return 'open';
    if (fault && rejections.explain(key)) tally.add('rejected', key.split('\t'), fault);
    else if (isUnsure && !source) docket.doubted.unsure += Number(!sides.isFoldInDoubt || Boolean(sink ?? fault));
    else if (fault) suspects.push({ bucket, key, ...side, shown: source ? [source] : [], hasMoved: false, isUnsure });
    return fault ? 'differs' : 'agrees';
  }

  for await (const page of keys) {
    signal.throwIfAborted();
    const bounds = terms.bounds();
    const examined = page.map((it) => [it, examine(it, bounds)] as const);
    await units?.add(sql, examined, bounds);
    await docket.flush(sql);
    if (suspects.length < PAGE_KEYS) continue;
    await look.onSuspects(suspects);
    suspects = [];
  }
  if (suspects.length > 0) await look.onSuspects(suspects);
  await docket.flush(sql, true);
  if (isTableUnequal && !isExplained) {
    throw new Refusal(
      'The table differs from the changelog, but in no row as it is read. Look in it for text that is not UTF-8.',
    );
  }

  // A dead letter puts its key in doubt even where nothing shows that the key is wrong.
  for (const pattern of rejections.unused())
    tally.add('rejected', pattern, { kind: 'dead_letter', expected: NOTHING, actual: NOTHING });
  tally.counts.rejected += unnamed;
  return { tableRows, sourceRows, corrections, deadLetters: await countDeadLetters(sql, entry), unnamedKeys: unnamed };
}
