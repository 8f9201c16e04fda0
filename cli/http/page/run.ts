/** One run of the audit log: its verdict, its fix and its findings. */
import { counted, grouped } from '../../../runtime/words.js';
import { isJudged, type AuditResult } from '../../../store/ledger/audit-log.js';
import { advice, repairedSince } from '../../advice.js';
import { bareColumns } from '../../finding-diff.js';
import { describeComparison, MEANINGS, notesOn, patternsOf } from '../../reports.js';
import { diffs } from './diff.js';
import { badge, clock, VERDICTS } from './marks.js';
import { markup, prose, type Content, type Markup } from './markup.js';
import type { Group, Report } from './report.js';
import { linkTo, type View } from './view.js';

const UNJUDGED = {
  running: 'It is still running.',
  crashed: 'Its process ended before it did, so it says nothing of the table.',
  error: 'It failed, so it says nothing of the table.',
};

export interface Setting {
  readonly view: View;
  /** The run of the latest verdict. */
  readonly latest?: number;
  readonly isEmbedded: boolean;
}

/** A line would break inside a flag. */
const word = (text: string): Markup => markup` <span>${text}</span>`;

function fix(name: string, { causes, deadLetters, sourceRows }: AuditResult, isEmbedded: boolean): Content {
  // Only a source can say what the job should have written.
  const isMendable = causes.sink > 0 || (sourceRows !== null && causes.job + causes.late > 0);
  const commands = [isMendable && `repair ${name} --apply`, deadLetters > 0 && `dead-letters ${name} --replay`].filter(
    (it) => it !== false,
  );
  const aside = [
    isMendable && 'Without --apply it only shows what it would do.',
    deadLetters > 0 && 'Replay once the configuration fits the records, or --discard them.',
    isEmbedded && 'Stop this worker first: it holds the embedded Postgres.',
  ].filter(Boolean);
  const codes = commands.map((it) => markup`<code class="command">trueup${it.split(' ').map(word)}</code>`);
  return codes.length > 0 && markup`<div class="fix"><h3>Fix</h3>${codes}<p class="aside">${aside.join(' ')}</p></div>`;
}

function paging({ pipeline, run }: Report, { cause, count, kept, skipped, findings }: Group, view: View): Content {
  const [end, page] = [skipped + findings.length, view.page ?? 1];
  if (kept === 0 || findings.length === count) return false;
  const link = (to: number, text: string): Markup =>
    markup` <a href="${linkTo({ pipeline: pipeline.name, run: run.run, cause, page: to })}">${text}</a>`;
  const links = view.cause
    ? [page > 1 && link(findings.length > 0 ? page - 1 : 1, 'Previous'), end < kept && link(page + 1, 'Next')]
    : end < kept && link(1, 'More');
  const shown = findings.length > 0 ? `Keys ${grouped(skipped + 1)} to ${grouped(end)} of ${grouped(count)}.` : 'No more keys.';
  return markup`<p class="paging">${shown} ${kept < count && `The log describes ${grouped(kept)} of them.`}${links}</p>`;
}

function causeSection(report: Report, result: AuditResult, group: Group, view: View): Markup {
  const { cause, count, findings } = group;
  const { name, definition } = report.pipeline;
  return markup`<section class="cause"><div>
<h3>${cause}: ${counted(count, 'key')}<span>, ${MEANINGS[cause]}</span></h3>
${patternsOf(result, cause).map((it) => markup`<p><b>Pattern:</b> <bdi>${prose(it)}</bdi>.</p>`)}
<p class="aside">${prose(advice(name)[cause])}</p></div>
<div>${diffs(findings, bareColumns(definition), view.pipeline === undefined)}${paging(report, group, view)}</div></section>`;
}

export function runSection(report: Report, { view, latest, isEmbedded }: Setting): Markup {
  const { run, groups, repair, isWithheld } = report;
  const { pipeline, verdict } = run;
  const { level, mark } = VERDICTS[verdict];
  const hasRows = groups.length > 0 && view.pipeline !== undefined;
  const isPast = latest !== undefined && latest > run.run;
  const [summary, ...notes] = isJudged(run)
    ? [describeComparison(run), ...notesOn(run), ...repairedSince(run, repair)]
    : [UNJUDGED[run.verdict], run.reason];
  const past = markup`<p class="notice">This is history. <a href="${linkTo({ pipeline })}">The latest verdict is run ${latest}.</a></p>`;
  return markup`<section class="run card"><header><div>
<h2>${badge(level, verdict, mark)} <a href="${linkTo({ pipeline, run: run.run })}">${pipeline}, run ${run.run}</a></h2>
<p class="aside">${clock(run.finishedAt ?? run.startedAt)}. ${summary}</p>
${isPast && past}${notes.map((it) => it && markup`<p>${prose(it)}</p>`)}
${isWithheld && markup`<p class="aside">Its keys, values and reasons are withheld.</p>`}</div>
${isJudged(run) && run.run === latest && fix(pipeline, run, isEmbedded)}</header>
${isJudged(run) && groups.map((group) => causeSection(report, run, group, view))}
${hasRows && markup`<p class="aside">Whole rows and values: <code>trueup findings ${pipeline} --run ${run.run} --json</code></p>`}</section>`;
}
