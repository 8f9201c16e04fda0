/** The status page. */
import { unlessAborted } from '../../../runtime/abort.js';
import { Outage } from '../../../runtime/faults.js';
import { createSlots } from '../../../runtime/slots.js';
import { readBriefRuns } from '../../../store/ledger/audit-pages.js';
import type { Postgres } from '../../../store/postgres/postgres.js';
import type { Context } from '../../context.js';
import type { Route } from '../server.js';
import type { Standings } from '../standings.js';
import { accessOf } from './access.js';
import { frame, type Sheet } from './frame.js';
import { verdictOn } from './health.js';
import { markup, prose, type Content } from './markup.js';
import { headlineOfAll, headlineOfOne, linesOf, pipelineTable, type Line } from './pipelines.js';
import { readReport } from './report.js';
import { runSection } from './run.js';
import { viewOf, type View } from './view.js';

const PATIENCE_MS = 4000;
const RUNS = { ofAll: 16, ofOne: 48 };
/** Among all pipelines, so many of those with drift have their findings shown. */
const MOST_REPORTS = 3;

function notFound(title: string, detail: string): Sheet {
  return {
    status: 404,
    isFinal: true,
    headline: { level: 'unsure', title, detail: markup`${detail} <a href="./">All pipelines</a>` },
  };
}

function ledgerAway(lines: readonly Line[], view: View, isEmbedded: boolean): Sheet {
  const detail = isEmbedded
    ? 'Embedded Postgres has one connection, and an audit or a commit may have it.'
    : "Nothing is committed while Postgres is away. The worker's log says what it is waiting for.";
  const unknown = linesOf(lines.map(({ pipeline, isHalted }) => ({ pipeline, isHalted })));
  const headline = { level: 'unsure', title: 'Unknown: the ledger does not answer', detail } as const;
  return { status: 503, headline, content: pipelineTable(unknown, [], view) };
}

const latestOf = ({ gauges }: Line): number | undefined => gauges && verdictOn(gauges)?.run;

async function sheetOfAll(ledger: Postgres, lines: readonly Line[], view: View, isGranted: boolean): Promise<Sheet> {
  const names = lines.map(({ pipeline }) => pipeline.name);
  const content: Content[] = [pipelineTable(lines, await readBriefRuns(ledger, names, RUNS.ofAll), view)];
  const drifted = lines.filter(({ gauges }) => gauges && verdictOn(gauges)?.verdict === 'drift');
  for (const line of drifted.slice(0, MOST_REPORTS)) {
    const latest = latestOf(line);
    const report = latest === undefined ? undefined : await readReport(ledger, line.pipeline, latest, view, isGranted);
    content.push(report && runSection(report, { view, latest, isEmbedded: ledger.isEmbedded }));
  }
  if (drifted.length > MOST_REPORTS)
    content.push(markup`<p>The other pipelines with drift have their findings under their names.</p>`);
  return { headline: headlineOfAll(lines), content };
}

function whyHalted({ gauges }: Line, isGranted: boolean): Content {
  if (!gauges?.halted) return markup`<p>This worker's log has the cause.</p>`;
  return isGranted ? markup`<blockquote>${prose(gauges.halted)}</blockquote>` : markup`<p>The cause is withheld.</p>`;
}

async function sheetOfOne(ledger: Postgres, line: Line, view: View, isGranted: boolean): Promise<Sheet> {
  const { pipeline } = line;
  const runs = await readBriefRuns(ledger, [pipeline.name], RUNS.ofOne);
  const latest = latestOf(line);
  const failed = line.gauges?.hasAuditFailed ? runs.findLast(({ verdict }) => verdict !== 'running')?.run : undefined;
  const numbers = new Set((view.run === undefined ? [failed, latest] : [view.run]).filter((it) => it !== undefined));
  const content: Content[] = [pipelineTable([line], runs, view)];
  let isFinal = false;
  for (const number of numbers) {
    const report = await readReport(ledger, pipeline, number, view, isGranted);
    if (!report) return notFound('No such run', "It is another pipeline's, or audit.keep has pruned it.");
    content.push(runSection(report, { view, latest, isEmbedded: ledger.isEmbedded }));
    isFinal = view.run !== undefined && report.run.verdict !== 'running';
  }
  return { headline: headlineOfOne(line, whyHalted(line, isGranted)), content, isFinal };
}

export function statusPage({ stores, config }: Context, standings: Standings, token?: string): Route {
  // However many people look, they have one of the connections that the connector needs.
  const inTurn = createSlots(1);

  async function sheetOf(asked: View, isGranted: boolean): Promise<Sheet> {
    const all = await standings.all();
    const view = all.length === 1 ? { ...asked, pipeline: asked.pipeline ?? all[0].pipeline.name } : asked;
    const lines = linesOf(all.filter(({ pipeline: { name } }) => name === (view.pipeline ?? name)));
    if (lines.length === 0) return notFound('No such pipeline', 'This worker does not have it.');
    const away = (): Sheet => ledgerAway(lines, view, config.stores.postgres === undefined);
    if (!lines[0].gauges) return away();
    const late = AbortSignal.timeout(PATIENCE_MS);
    const reading = inTurn(async () => {
      late.throwIfAborted();
      const ledger = await stores.ledger();
      return view.pipeline === undefined
        ? sheetOfAll(ledger, lines, view, isGranted)
        : sheetOfOne(ledger, lines[0], view, isGranted);
    });
    try {
      return await unlessAborted(reading, late);
    } catch (error) {
      if (late.aborted || error instanceof Outage) return away();
      throw error;
    }
  }

  return async (request) => {
    const [view, access] = [viewOf(request.url.searchParams), accessOf(request, token)];
    const sheet = view ? await sheetOf(view, access === 'granted') : notFound('No such page', 'The address is not one of ours.');
    return frame(sheet, view ?? {}, access);
  };
}
