/** Whether a table can be trusted now. Only a recent match, with nothing against it, says so. */
import { counted, grouped } from '../../../runtime/words.js';
import { CAUSES } from '../../../store/ledger/audit-log.js';
import type { Gauges, Judged } from '../../../store/ledger/gauges.js';
import { describeCorrections } from '../../reports.js';
import { intervalMs } from '../due.js';
import { overdue } from '../figures.js';
import type { Standing } from '../standings.js';

const HOUR_SECONDS = 3600;
/** An audit is overdue while it runs, so a short interval is too little grace. */
const LEAST_GRACE_SECONDS = 600;
/** With work waiting, so long without a commit is a standstill. */
const STALLED_SECONDS = 300;
const UNITS_SECONDS = Object.entries({ d: 86_400, h: HOUR_SECONDS, min: 60 });

/** Worst first. */
export const LEVELS = ['wrong', 'unsure', 'right'] as const;

export type Level = (typeof LEVELS)[number];

export interface Sign {
  readonly level: Level;
  readonly label: string;
  /** A few words beside the label. */
  readonly brief?: string;
  /** What it means, or what to do. No sign holds a row's value. */
  readonly advice?: string;
}

const unsure = (label: string, brief?: string, advice?: string): Sign => ({ level: 'unsure', label, brief, advice });

export function ago(seconds: number): string {
  const [unit, length] = UNITS_SECONDS.find(([, length]) => seconds >= 2 * length) ?? ['s', 1];
  return `${grouped(Math.max(Math.floor(seconds / length), 0))} ${unit} ago`;
}

/** The log outlives a table, so its latest verdict may be on the one before a reset or a rebuild. */
export function verdictOn({ judged, ageSeconds }: Gauges): Judged | undefined {
  return judged && ageSeconds !== null && judged.ageSeconds <= ageSeconds ? judged : undefined;
}

function isOld(standing: Standing, { ageSeconds }: Judged): boolean {
  const { schedule } = standing.pipeline.audit;
  if (!schedule) return ageSeconds > HOUR_SECONDS;
  const grace = Math.min(Math.max(intervalMs(schedule, Date.now()) / 1000, LEAST_GRACE_SECONDS), HOUR_SECONDS);
  return (overdue(standing) ?? 0) > grace;
}

function verdictSign(standing: Standing, gauges: Gauges): Sign {
  const { name, audit } = standing.pipeline;
  const judged = verdictOn(gauges);
  const again = `Run "trueup audit ${name}", ${audit.schedule ? 'and see that a worker runs the schedule' : 'or set audit.every'}.`;
  if (gauges.ageSeconds === null) return unsure('Not started', undefined, `No worker has run it. See "trueup check ${name}".`);
  if (!judged) return unsure('Not audited', gauges.judged ? 'since its table was made anew' : undefined, again);
  if (judged.verdict === 'inconclusive')
    return unsure('Inconclusive', undefined, 'The latest audit could not tell. Its run says why.');
  if (judged.verdict === 'drift') {
    const causes = CAUSES.filter((cause) => judged[cause] > 0);
    const keys = causes.reduce((sum, cause) => sum + judged[cause], 0);
    const brief = keys > 0 ? `${counted(keys, 'key')}: ${causes.join(', ')}` : undefined;
    return { level: 'wrong', label: 'Drift', brief, advice: `The table was wrong ${ago(judged.ageSeconds)}.` };
  }
  if (isOld(standing, judged)) return unsure('Old match', undefined, `Nothing recent vouches for the table. ${again}`);
  const limits = [audit.scope && 'within audit.scope', judged.unsettled > 0 && counted(judged.unsettled, 'unsettled key')];
  return {
    level: 'right',
    label: 'Match',
    brief: limits.filter(Boolean).join(', '),
    advice: `The table was right ${ago(judged.ageSeconds)}.`,
  };
}

/** At least one, and the worst first. A match is among them only if it is alone. */
export function signsOf(standing: Standing): Sign[] {
  const { pipeline, gauges, meter, lag, isHalted } = standing;
  const { name } = pipeline;
  const halted: Sign[] = isHalted
    ? [{ level: 'wrong', label: 'Halted', advice: 'The table is not being updated. Mend the cause, and restart the worker.' }]
    : [];
  if (!gauges) return [...halted, unsure('Unknown')];
  const { hasAuditFailed, deadLetters, corrections, ageSeconds, outbox } = gauges;
  const still = gauges.commitAgeSeconds ?? ageSeconds ?? 0;
  const isStalled = (outbox > 0 || (lag ?? 0) > 0) && still > STALLED_SECONDS;
  const signs = [
    ...halted,
    verdictSign(standing, gauges),
    hasAuditFailed && unsure('Audit failed', undefined, 'The latest audit reached no verdict. Its run says why.'),
    deadLetters > 0 &&
      unsure('Dead letters', grouped(deadLetters), `The table lacks those records. See "trueup dead-letters ${name}".`),
    corrections > 0 && unsure('Corrected', counted(corrections, 'key'), describeCorrections(corrections)),
    isStalled && !isHalted && unsure('Behind', `last commit ${ago(still)}`, "Records are waiting. See the worker's log."),
    lag === undefined && unsure('Input away', undefined, `The table may be behind. See "trueup status ${name}".`),
    meter?.state === 'starting' && ageSeconds !== null && unsure('Starting', undefined, 'This worker is waiting for a server.'),
  ].flatMap((it) => it || []);
  return signs.length > 1 ? signs.filter(({ level }) => level !== 'right') : signs;
}
