/** Pipelines of clicks for each page and minute. */
import { runPipeline } from '../../connector/run.js';
import { SILENT } from '../../runtime/log.js';
import { readEventTime } from '../../store/ledger/event-time.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { countRevisions } from '../../store/ledger/revisions.js';
import type { InProcess } from '../product/in-process.js';
import type { Engine, Project } from '../product/project.js';

const TEN_O_CLOCK = Date.parse('2019-03-01T10:00:00Z');
export const msOf = (minute: number) => TEN_O_CLOCK + minute * 60_000;
export const at = (minute: number) => new Date(msOf(minute)).toISOString().replace('T', ' ').slice(0, 19);

export const firing = (page: string | null, minute: number, n: number) => JSON.stringify({ page, start: at(minute), n });

export function clicks(from: object, into: object, settings: object = {}) {
  return {
    from,
    format: 'json',
    changelog: 'upsert',
    key: ['page', 'start'],
    columns: { page: 'STRING', start: 'TIMESTAMP(3)', n: 'INT' },
    window: { start: 'start', size: '1m' },
    into: { table: 'p', ...into },
    batch: { interval: '10ms' },
    ...settings,
  };
}

/** The view's rows, as "N STATE REVISIONS". Tests give each row an `n` of its own. */
export async function shown(project: Project, engine: Engine, table = 'p') {
  const rows = await project.query(engine, `SELECT n, _state, _revisions FROM ${table}_windows ORDER BY n`);
  return rows.map(({ n, _state, _revisions }) => `${n} ${_state} ${_revisions}`);
}

/** Event time in minutes, and the counts of revisions. */
export async function standing({ context: { stores } }: InProcess, name = 'p') {
  const postgres = await stores.ledger();
  const entry = await requireEntry(postgres, name);
  const ms = await readEventTime(postgres, entry);
  return { minute: ms === undefined ? undefined : (ms - TEN_O_CLOCK) / 60_000, ...(await countRevisions(postgres, entry)) };
}

/** Runs once, as a worker that is given these partitions if any are named. */
export async function warningsOfRun({ context, pipeline }: InProcess, partitions?: number[]) {
  const [warnings, { signal }, source] = [[] as string[], new AbortController(), await context.source(pipeline('p'))];
  const warn = (text: string) => warnings.push(text);
  const log: typeof SILENT = Object.assign(Object.create(SILENT), { warn, child: () => log });
  const share = partitions && { assignment: async () => ({ partitions, revoked: signal }), mirror() {}, async leave() {} };
  const worker = { ...context, log, pipelineCount: 1, stopping: signal, abandoned: signal };
  await runPipeline(worker, pipeline('p'), share ? { ...source, share: () => share } : source, true);
  return warnings;
}
