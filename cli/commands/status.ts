import type { Pipeline } from '../../changelog/pipeline.js';
import { explainInputFault } from '../../connector/partitions.js';
import { counted, grouped } from '../../runtime/words.js';
import { isJudged, readRuns, type AuditRun } from '../../store/ledger/audit-log.js';
import { readGauges } from '../../store/ledger/gauges.js';
import { findEntry, type Entry } from '../../store/ledger/pipelines.js';
import { isRebuilding } from '../../store/ledger/rebuilds.js';
import { showAddress } from '../../store/table.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { lagOf, lagUnit, partitionsOf, type PartitionLag } from '../lag.js';
import { aligned, print } from '../output.js';
import { runJson } from '../reports.js';
import { describeWindows, readWindowStatus, windowsJson, type WindowStatus } from '../window-status.js';

interface Status {
  readonly pipeline: Pipeline;
  readonly entry?: Entry;
  readonly partitions: readonly PartitionLag[];
  readonly lag: number | null;
  readonly outbox: number;
  readonly deadLetters: number;
  readonly corrections: number;
  readonly rebuilding: boolean;
  readonly windows?: WindowStatus;
  readonly lastAudit?: AuditRun;
  /** The latest run that judged the table. */
  readonly lastVerdict?: AuditRun;
}

const stateOf = (entry?: Entry): string => (!entry ? 'new' : entry.halted === null ? 'ok' : 'halted');

function toJson(found: Status): string {
  const { pipeline, entry, partitions, lag, outbox, deadLetters, corrections, rebuilding, lastAudit, lastVerdict } = found;
  return JSON.stringify({
    pipeline: pipeline.name,
    state: stateOf(entry),
    reason: entry?.halted ?? null,
    engine: pipeline.definition.into.engine,
    table: entry ? showAddress(entry.address) : pipeline.definition.into.table,
    batch: entry?.batch ?? 0,
    committed_at: entry?.committedAt ?? null,
    lag,
    lag_unit: `${lagUnit(pipeline)}s`,
    partitions,
    outbox,
    dead_letters: deadLetters,
    corrections,
    rebuilding,
    ...windowsJson(found.windows),
    last_audit: lastAudit ? runJson(lastAudit) : null,
    last_verdict: lastVerdict ? runJson(lastVerdict) : null,
  });
}

function inBrief(run: AuditRun): string {
  const brief = `${run.verdict} ${run.verdict === 'running' ? 'since' : 'at'} ${run.startedAt}`;
  if (!isJudged(run)) return run.reason ? `${brief}: ${run.reason}` : brief;
  const wrong = Object.values(run.causes).reduce((sum, count) => sum + count);
  const counts = Object.entries({ 'wrong key': wrong, 'unsettled key': run.unsettled, correction: run.corrections });
  return [brief, ...counts.filter(([, count]) => count > 0).map(([noun, count]) => counted(count, noun))].join(', ');
}

function describe(found: Status, input: string): string[] {
  const { pipeline, entry, partitions, lag, outbox, deadLetters, corrections, rebuilding, lastAudit, lastVerdict } = found;
  const { engine, table } = pipeline.definition.into;
  const facts = [
    ['state', entry?.halted ? `halted: ${entry.halted}` : stateOf(entry)],
    ['last commit', entry?.committedAt ? `batch ${grouped(entry.batch)} at ${entry.committedAt.toISOString()}` : 'none'],
    ['lag', lag === null ? 'unknown' : counted(lag, lagUnit(pipeline))],
    ...partitions.map(({ partition, offset, end }) => [
      pipeline.from.kind === 'topic' ? `partition ${partition}` : 'position',
      grouped(offset) + (end === null ? '' : ` of ${grouped(end)}`),
    ]),
    ...(engine === 'clickhouse' ? [['outbox', counted(outbox, 'block')]] : []),
    ['dead letters', grouped(deadLetters)],
    ...(found.windows ? describeWindows(found.windows) : []),
    ...(corrections > 0 ? [['corrections', `${grouped(corrections)} in force`]] : []),
    ...(rebuilding
      ? [['rebuild', `unfinished. Unless it is running, run "trueup rebuild ${pipeline.name}" as before, or add --abandon`]]
      : []),
    ['last audit', lastAudit ? inBrief(lastAudit) : 'none'],
    ...(lastVerdict && lastVerdict !== lastAudit ? [['last verdict', inBrief(lastVerdict)]] : []),
  ];
  return [
    `${pipeline.name}: ${input} into ${engine} ${entry ? showAddress(entry.address) : table}`,
    ...aligned(facts).map((it) => `  ${it}`),
  ];
}

export function status(context: Context, names: readonly string[], isJson: boolean): Promise<Exit> {
  return inTurn(context, names, async (pipeline) => {
    const postgres = await context.stores.ledger();
    const source = await context.source(pipeline);
    const entry = await findEntry(postgres, pipeline.name);
    const [{ positions, outbox, deadLetters, corrections }] = await readGauges(postgres, [pipeline.name]);
    // What the ledger knows is shown even if the input cannot be reached, which is when it is most wanted.
    const [surveyed] = await Promise.allSettled([source.survey(positions)]);
    const survey = surveyed.status === 'fulfilled' ? surveyed.value : undefined;
    const lastAudit = (await readRuns(postgres, [pipeline.name], 1)).at(0);
    const found: Status = {
      pipeline,
      entry,
      partitions: partitionsOf(positions, survey),
      lag: survey ? lagOf(positions, survey) : null,
      outbox,
      deadLetters,
      corrections,
      rebuilding: await isRebuilding(postgres, pipeline.name),
      windows: entry?.hasWindow ? await readWindowStatus(postgres, entry) : undefined,
      lastAudit,
      lastVerdict: !lastAudit || isJudged(lastAudit) ? lastAudit : (await readRuns(postgres, [pipeline.name], 1, 'judged')).at(0),
    };
    await print(isJson ? toJson(found) : describe(found, source.name));
    if (surveyed.status === 'rejected') throw explainInputFault(surveyed.reason, pipeline, source);
  });
}
