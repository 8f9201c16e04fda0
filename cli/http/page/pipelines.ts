/** The answer at the top of the page, and the table of pipelines under it. */
import { basename } from 'node:path';
import { counted, grouped } from '../../../runtime/words.js';
import type { BriefRun } from '../../../store/ledger/audit-pages.js';
import { lagUnit } from '../../lag.js';
import type { Standing } from '../standings.js';
import { ago, LEVELS, signsOf, verdictOn, type Level, type Sign } from './health.js';
import { badge, clock, markOf, VERDICTS } from './marks.js';
import { markup, prose, type Content, type Markup } from './markup.js';
import { linkTo, type View } from './view.js';

export interface Headline {
  readonly level: Level;
  readonly title: string;
  readonly detail?: Content;
}

export interface Line extends Standing {
  readonly signs: readonly Sign[];
}

/** Worst first, and otherwise in the configuration's order. */
export function linesOf(standings: readonly Standing[]): Line[] {
  const rank = ({ signs }: Line): number => LEVELS.indexOf(signs[0].level);
  return standings.map((it) => ({ ...it, signs: signsOf(it) })).sort((a, b) => rank(a) - rank(b));
}

/** Of two or more. */
export function headlineOfAll(lines: readonly Line[]): Headline {
  const { level } = lines[0].signs[0];
  const labels = lines.map(({ signs }) => signs[0].label.toLowerCase());
  const count = lines.filter(({ signs }) => signs[0].level === level).length;
  const share = `${count} of ${lines.length} tables`;
  if (level === 'right') {
    const oldest = Math.max(...lines.map(({ gauges }) => gauges?.judged?.ageSeconds ?? 0));
    return { level, title: `All ${count} tables are right`, detail: `The oldest verdict is from ${ago(oldest)}.` };
  }
  const [is, needs] = count === 1 ? ['is', 'needs'] : ['are', 'need'];
  const wrong = labels.includes('halted') ? (labels.includes('drift') ? 'wrong or halted' : 'halted') : 'wrong';
  return {
    level,
    title: level === 'wrong' ? `${share} ${is} ${wrong}` : `${share} ${needs} a look`,
    detail: [...new Set(labels)].map((label) => `${label}: ${labels.filter((it) => it === label).length}`).join(' · '),
  };
}

/** `why` is the message with which it halted. */
export function headlineOfOne({ pipeline, signs }: Line, why?: Content): Headline {
  const advice = signs.map(
    ({ label, advice }) =>
      advice && markup`<p>${signs.length > 1 && markup`<b>${label}.</b> `}${prose(advice)}</p>${label === 'Halted' && why}`,
  );
  return { level: signs[0].level, title: `${pipeline.name}: ${signs[0].label.toLowerCase()}`, detail: advice };
}

export function banner({ level, title, detail }: Headline): Markup {
  return markup`<section class="banner ${level}">${markOf(level)}<div><h1>${title}</h1>${detail}</div></section>`;
}

/** Among all pipelines it is no stop for the Tab key, or the last would be a thousand stops away. Each one's own page has it. */
function strip(runs: readonly BriefRun[], view: View): Content {
  const cells = runs.map(({ run, pipeline, verdict, startedAt }) => {
    const [{ level, mark }, label] = [VERDICTS[verdict], `Run ${run}: ${verdict}, ${clock(startedAt)}`];
    const more = [view.pipeline === undefined && markup` tabindex="-1"`, run === view.run && markup` aria-current="true"`];
    const link = linkTo({ pipeline, run });
    return markup`<a class="${level}" href="${link}" title="${label}" aria-label="${label}"${more}>${mark}</a>`;
  });
  return cells.length > 0 && markup`<div class="strip">${cells}</div>`;
}

function lagCell({ pipeline, lag, gauges }: Line): Content {
  const behind = lag === undefined ? 'unknown' : counted(lag, lagUnit(pipeline));
  const outbox = gauges && gauges.outbox > 0 && markup`<small>${grouped(gauges.outbox)} in the outbox</small>`;
  return [lag === 0 ? 'none' : markup`<b>${behind}</b>`, outbox];
}

function row(line: Line, runs: readonly BriefRun[], view: View): Markup {
  const { pipeline, gauges, signs } = line;
  const { name, from, definition } = pipeline;
  const input = from.kind === 'topic' ? from.topic : basename(from.path);
  const judged = gauges && verdictOn(gauges);
  const own = runs.filter((it) => it.pipeline === name);
  return markup`<tr>
<th scope="row"><a href="${linkTo({ pipeline: name })}">${name}</a>
<small><bdi>${input}</bdi> → ${definition.into.engine} <bdi>${definition.into.table}</bdi></small></th>
<td class="signs">${signs.map((it) => markup`<span>${badge(it.level, it.label)} ${it.brief}</span> `)}</td>
<td data-label="Lag">${lagCell(line)}</td>
<td data-label="Last verdict">${judged ? ago(judged.ageSeconds) : gauges ? 'none' : 'unknown'}</td>
<td class="runs">${strip(own, view)}</td></tr>`;
}

export function pipelineTable(lines: readonly Line[], runs: readonly BriefRun[], view: View): Markup {
  const headings = ['Pipeline', 'State', 'Lag', 'Last verdict', 'Recent audits, newest last'];
  const legend = Object.entries(VERDICTS).map(([verdict, { mark }]) => markup`<span><b>${mark}</b> ${verdict}</span> `);
  return markup`<table class="pipelines card${view.pipeline === undefined && ' all'}" aria-label="Pipelines">
<thead><tr>${headings.map((it) => markup`<th scope="col">${it}</th>`)}</tr></thead>
<tbody>${lines.map((line) => row(line, runs, view))}</tbody></table>
${runs.length > 0 && markup`<p class="legend">${legend}</p>`}`;
}
