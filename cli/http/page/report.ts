/** What the page may tell of one run. Whatever can hold a row's value is read or left out here, and nowhere else. */
import type { Pipeline } from '../../../changelog/pipeline.js';
import { FINDING_CAUSES, isJudged, readRuns, type AuditRun, type Finding } from '../../../store/ledger/audit-log.js';
import { readFindingsPage, type FindingsPage } from '../../../store/ledger/audit-pages.js';
import { readRepairs, type LoggedRepair } from '../../../store/ledger/audit-repairs.js';
import type { Sql } from '../../../store/postgres/postgres.js';
import { countOf } from '../../reports.js';
import type { View } from './view.js';

/** Keys of each cause: among all pipelines, on a run's page, and on a cause's. */
const KEYS = { brief: 3, run: 10, cause: 25 };

export interface Group extends FindingsPage {
  readonly cause: Finding['cause'];
  readonly count: number;
  /** The findings before this page. */
  readonly skipped: number;
}

export interface Report {
  readonly pipeline: Pipeline;
  readonly run: AuditRun;
  readonly groups: readonly Group[];
  /** The pipeline's latest. */
  readonly repair?: LoggedRepair;
  /** Whether there is something that the reader may not see. */
  readonly isWithheld: boolean;
}

export async function readReport(
  sql: Sql,
  pipeline: Pipeline,
  number: number,
  view: View,
  isGranted: boolean,
): Promise<Report | undefined> {
  const run = (await readRuns(sql, [pipeline.name], 1, number)).at(0);
  if (!run) return undefined;
  const limit = KEYS[view.pipeline === undefined ? 'brief' : view.cause ? 'cause' : 'run'];
  const skipped = ((view.page ?? 1) - 1) * limit;
  const groups: Group[] = [];
  for (const cause of view.cause ? [view.cause] : FINDING_CAUSES) {
    const count = isJudged(run) ? countOf(run, cause) : 0;
    if (count === 0) continue;
    const page = isGranted ? await readFindingsPage(sql, number, cause, skipped, limit) : { findings: [], kept: 0 };
    groups.push({ cause, count, skipped, ...page });
  }
  const repair = run.verdict === 'drift' ? (await readRepairs(sql, [pipeline.name], 1)).at(0) : undefined;
  if (isGranted) return { pipeline, run, groups, repair, isWithheld: false };
  const isWithheld = groups.length > 0 || run.reason !== null;
  return { pipeline, run: { ...run, reason: null, ...(isJudged(run) && { patterns: [] }) }, groups, repair, isWithheld };
}
