/** What a repair would do now. It moves only the fold. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Counts } from '../changelog/row.js';
import { readRepairs } from '../store/ledger/audit-repairs.js';
import type { Mendable } from '../store/ledger/wrong-keys.js';
import type { Auditor } from './auditor.js';
import { withDesk, type Audit, type Desk } from './repair-desk.js';
import { MENDABLE, noKeys, type KeyCounts } from './repair.js';

const MOST_EXAMPLES = 10;
const MOST_REPAIRS = 100;

export interface Example {
  readonly cause: Mendable;
  readonly key: string;
  /** What the key would have. Undefined if its correction would be removed. */
  readonly rows: Counts | undefined;
}

export interface Preview extends Pick<Desk, 'entry' | 'audit' | 'skipped'> {
  readonly mendable: KeyCounts;
  /** The job's keys for which the audit could not tell the right rows. */
  readonly unlisted: number;
  /** The first few of each cause. */
  readonly examples: readonly Example[];
}

export function previewRepair(auditor: Auditor, pipeline: Pipeline, audit?: Audit): Promise<Preview> {
  async function work(desk: Desk): Promise<Preview> {
    const mendable = noKeys();
    const examples: Example[] = [];
    for await (const page of desk.pages(MENDABLE)) {
      const { fixes, skips } = await desk.postgres.transaction({ isPatient: true }, (sql) => desk.rule(sql, page));
      desk.skip(skips);
      for (const { cause, key, basis, rows } of fixes)
        if (mendable[cause]++ < MOST_EXAMPLES) examples.push({ cause, key, rows: cause === 'sink' ? basis : rows });
    }
    const earlier = (await readRepairs(desk.postgres, [pipeline.name], MOST_REPAIRS)).filter(({ run }) => run === desk.audit.run);
    const corrected = earlier.reduce((sum, it) => sum + (it.corrected ?? 0), 0);
    const { causes } = desk.audit;
    const unlisted = causes.job + causes.late - desk.counts.job - desk.counts.late - corrected;
    return { entry: desk.entry, audit: desk.audit, skipped: desk.skipped, mendable, unlisted, examples };
  }
  return withDesk(auditor, pipeline, work, audit);
}
