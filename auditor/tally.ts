import type { KeyPattern } from '../changelog/formats/images.js';
import { rowColumns, type Definition } from '../changelog/pipeline.js';
import { jsonWriter, type Counts } from '../changelog/row.js';
import { CAUSES, type Finding } from '../store/ledger/audit-log.js';
import type { Difference } from './blame.js';

/** The audit log keeps this many findings of each cause for one run. The counts are exact all the same. */
export const MOST_FINDINGS = 1000;
const MOST_ROWS_OF_A_KEY = 20;

/** Counts wrong keys by cause, and describes the first of them. */
export class Tally {
  readonly counts: Record<Finding['cause'], number> = { sink: 0, rejected: 0, job: 0, late: 0, unsettled: 0 };
  private readonly kept: Record<Finding['cause'], Finding[]> = { sink: [], rejected: [], job: [], late: [], unsettled: [] };

  constructor(private readonly definition: Definition) {}

  get findings(): Finding[] {
    return [...CAUSES, 'unsettled' as const].flatMap((cause) => this.kept[cause].toSorted((a, b) => a.key.localeCompare(b.key, 'en', { numeric: true })));
  }

  /** A cell of `key` that is null could not be read, and is left out. */
  add(cause: Finding['cause'], key: KeyPattern, { kind, expected, actual }: Difference): void {
    this.counts[cause]++;
    if (this.kept[cause].length >= MOST_FINDINGS) return;
    const columns = rowColumns(this.definition);
    const rowJson = jsonWriter(columns);
    const rows = (counts: Counts): string =>
      `[${[...counts]
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .slice(0, MOST_ROWS_OF_A_KEY)
        .map(([row, count]) => `{"row":${rowJson(row)},"count":${count}}`)
        .join()}]`;
    const [wanted, found] = [expected, actual].map((counts) =>
      counts.size === 1 ? [...counts.keys()][0].split('\t') : undefined,
    );
    this.kept[cause].push({
      cause,
      kind,
      key: jsonWriter(columns.filter((_, c) => typeof key[c] === 'string'))(key.filter((cell) => cell !== null).join('\t')),
      expected: rows(expected),
      actual: rows(actual),
      columns: wanted && found ? columns.filter((_, c) => wanted[c] !== found[c]).map(({ name }) => name) : [],
    });
  }

  get patterns(): string[] {
    return [];
  }
}
