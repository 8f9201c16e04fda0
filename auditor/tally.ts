import type { KeyPattern } from '../changelog/formats/images.js';
import { rowColumns, type Column, type Definition } from '../changelog/pipeline.js';
import { jsonWriter } from '../changelog/row-json.js';
import type { Counts } from '../changelog/row.js';
import { FINDING_CAUSES, type Finding } from '../store/ledger/audit-log.js';
import type { Sample } from '../store/ledger/fold-sample.js';
import type { Difference } from './blame.js';
import { differingColumns, trackPatterns, type Patterns } from './patterns.js';

/** The audit log keeps this many findings of each cause for one run, or fewer wide ones. The counts are exact all the same. */
export const MOST_FINDINGS = 1000;
export const MOST_CHARACTERS = 2_000_000;
const MOST_ROWS_OF_A_KEY = 20;

type Cause = Finding['cause'];

const byCause = <T>(make: () => T): Record<Cause, T> =>
  Object.fromEntries(FINDING_CAUSES.map((cause) => [cause, make()])) as Record<Cause, T>;

function rowsJson(columns: readonly Column[], counts: Counts): string {
  const rowJson = jsonWriter(columns);
  let text = '';
  for (const row of [...counts.keys()].sort().slice(0, MOST_ROWS_OF_A_KEY)) {
    if (text.length < MOST_CHARACTERS) text += `${text && ','}{"row":${rowJson(row)},"count":${counts.get(row)}}`;
  }
  return `[${text}]`;
}

/** Counts wrong keys by cause, describes the first of them, and looks for patterns in them all. */
export class Tally {
  readonly counts = byCause(() => 0);
  /** Of the wrong keys, those that no job could mean. */
  readonly anomalies = { conflicts: 0, unmatchedRetractions: 0 };
  private readonly kept = byCause(() => ({ findings: [] as Finding[], characters: 0 }));
  private readonly trackers: Record<Cause, Patterns>;
  private readonly columns: readonly Column[];
  private sample: Sample = new Map();

  constructor(definition: Definition) {
    this.columns = rowColumns(definition);
    this.trackers = byCause(() => trackPatterns(definition));
  }

  get findings(): Finding[] {
    const { compare } = new Intl.Collator('en', { numeric: true });
    return FINDING_CAUSES.flatMap((cause) => this.kept[cause].findings.toSorted((a, b) => compare(a.key, b.key)));
  }

  /** Each begins with its cause and a colon. */
  get patterns(): string[] {
    return FINDING_CAUSES.flatMap((cause) =>
      this.trackers[cause].describe(this.counts[cause], this.sample).map((it) => `${cause}: ${it}`),
    );
  }

  /** A cell of `key` that is null could not be read, and is left out. */
  add(cause: Cause, key: KeyPattern, difference: Difference): void {
    this.counts[cause]++;
    if (cause !== 'unsettled' && difference.kind === 'conflict') this.anomalies.conflicts++;
    if (cause !== 'unsettled' && difference.kind === 'unmatched_retraction') this.anomalies.unmatchedRetractions++;
    this.trackers[cause].add(key, difference);
    const [kept, { columns }] = [this.kept[cause], this];
    if (kept.findings.length >= MOST_FINDINGS || kept.characters >= MOST_CHARACTERS) return;
    const finding = {
      cause,
      kind: difference.kind,
      key: jsonWriter(columns.filter((_, c) => typeof key[c] === 'string'))(key.filter((cell) => cell !== null).join('\t')),
      expected: rowsJson(columns, difference.expected),
      actual: rowsJson(columns, difference.actual),
      columns: differingColumns(columns, difference),
      corrected: difference.isCorrected ?? false,
    };
    kept.findings.push(finding);
    kept.characters += finding.key.length + finding.expected.length + finding.actual.length;
  }

  /** Called once all keys are added. The table is sampled only if they may lie in one place. */
  async weigh(takeSample: (places: readonly number[]) => Promise<Sample>): Promise<void> {
    const places = new Set(FINDING_CAUSES.flatMap((cause) => this.trackers[cause].places()));
    if (places.size > 0) this.sample = await takeSample([...places]);
  }
}
