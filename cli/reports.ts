/** The audit log in words and in JSON, for the commands that show it. */
import { counted, grouped } from '../runtime/words.js';
import { CAUSES, type AuditResult, type AuditRun, type Cause, type Finding } from '../store/ledger/audit-log.js';
import { harmless } from './output.js';

const MEANINGS: Record<Cause, string> = {
  sink: 'the table differs from the changelog',
  rejected: 'a record is among the dead letters',
  job: "the job's changelog is wrong",
  late: 'events came too late for the job',
};

export function isJudged(run: AuditRun): run is AuditRun & AuditResult {
  return run.verdict !== null && run.verdict !== 'error';
}

export function verdictOf(run: AuditRun): string {
  return run.verdict ?? 'unfinished';
}

export function runJson(run: AuditRun): object {
  const { pipeline, reason, startedAt, finishedAt } = run;
  const always = { pipeline, verdict: verdictOf(run), reason, run: run.run, started_at: startedAt, finished_at: finishedAt };
  if (!isJudged(run)) return always;
  const { causes, batch, positions, tableRows, sourceRows, deadLetters } = run;
  return { ...always, causes, table_rows: tableRows, source_rows: sourceRows, dead_letters: deadLetters, batch, positions };
}

export function describeRun(run: AuditRun & AuditResult): string[] {
  const { pipeline, verdict, reason, causes, tableRows, sourceRows } = run;
  const against = sourceRows === null ? 'the changelog' : `the changelog and ${counted(sourceRows, 'row')} of the source`;
  return [
    `${pipeline}: ${verdict}. Compared ${counted(tableRows, 'row')} with ${against}.`,
    ...CAUSES.filter((cause) => causes[cause] > 0).map(
      (cause) => `  ${cause}: ${counted(causes[cause], 'key')}, where ${MEANINGS[cause]}.`,
    ),
    ...(reason ? [`  ${harmless(reason)}`] : []),
  ];
}

export function findingJson(run: number, { cause, kind, key, columns, expected, actual }: Finding): string {
  return `${JSON.stringify({ run, cause, kind, columns }).slice(0, -1)},"key":${key},"expected":${expected},"actual":${actual}}`;
}

function pairs(row: object, isShown: (name: string) => boolean = () => true): string {
  const shown = Object.entries(row).filter(([name]) => isShown(name));
  return shown.map(([name, value]) => `${name}=${Object.is(value, -0) ? '-0' : JSON.stringify(value)}`).join(' ');
}

export function describeFinding({ cause, kind, columns, ...json }: Finding): string[] {
  const key = JSON.parse(json.key) as object;
  const isShown = (name: string): boolean => (columns.length > 0 ? columns.includes(name) : !Object.hasOwn(key, name));
  function side(label: string, text: string): string[] {
    const rows = (JSON.parse(text) as { row: object; count: number }[]).map(
      ({ row, count }) => (pairs(row, isShown) || 'this row') + (count === 1 ? '' : `  (count ${grouped(count)})`),
    );
    return (rows.length > 0 ? rows : ['no row']).map((row, i) => `    ${(i === 0 ? label : '').padEnd(11)}${row}`);
  }
  const [left, right] = cause === 'sink' ? ['changelog', 'table'] : ['source', 'changelog'];
  const isAnomaly = kind === 'conflict' || kind === 'unmatched_retraction';
  const sides =
    kind === 'dead_letter'
      ? []
      : [...(isAnomaly && json.expected === '[]' ? [] : side(left, json.expected)), ...side(right, json.actual)];
  return [`${cause}, ${kind.replace('_', ' ')}: ${pairs(key)}`, ...sides].map(harmless);
}
