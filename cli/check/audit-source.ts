/** Looks at a pipeline's `audit.source`. The query is only described, and no event is loaded. */
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { feedsOf, openEventsInput, type Feed } from '../../auditor/events-input.js';
import type { AuditSource } from '../../changelog/audit-plan.js';
import { periodOf } from '../../changelog/bounds.js';
import { Changes } from '../../changelog/changes.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { NULL_CELL } from '../../changelog/row.js';
import { SILENT } from '../../runtime/log.js';
import { counted } from '../../runtime/words.js';
import { withAuditSource } from '../../store/audit-source.js';
import { readLoads } from '../../store/events-ledger.js';
import { note, type Problem } from '../../store/problems.js';
import { openStores, type Stores } from '../../store/stores.js';
import type { Context } from '../context.js';
import { section, type Section } from './report.js';
import type { Reach } from './servers.js';

/** Decodes the first of the events that the next audit would read. A misspelt column is NULL in them all. */
async function checkEvents(context: Context, pipeline: Pipeline, feed: Feed, { ledger }: Reach): Promise<Problem[]> {
  const { all, late } = ledger === 'current' ? await readLoads(await context.stores.postgres(), pipeline.name) : {};
  const plan = await (await openEventsInput({ ...context, log: SILENT }, pipeline, feed)).plan(feed.isLate ? late : all, true);
  const changes = new Changes();
  const chunks = plan.read(changes, new AbortController().signal);
  while (changes.count === 0 && !(await chunks.next()).done);
  await chunks.return(undefined);
  const rows = Array.from({ length: changes.count }, (_, i) => changes.rowText(i).split('\t'));
  return feed.columns
    .filter((_, c) => rows.length > 0 && rows.every((cells) => (cells[c] ?? NULL_CELL) === NULL_CELL))
    .map(({ name }) => note(`${name} is NULL in the next ${counted(rows.length, feed.noun)}. Check how its field is spelt`));
}

/** Stands in for an embedded engine that the first run will make. */
async function withScratchStores(context: Context, work: (stores: Stores) => Promise<void>): Promise<void> {
  const dataFolder = await mkdtemp(join(tmpdir(), 'trueup-check-'));
  const stores = openStores({ dataFolder, timeouts: context.stores.timeouts }, SILENT);
  try {
    await work(stores);
  } finally {
    await stores.close();
    await rm(dataFolder, { recursive: true });
  }
}

export function checkAuditSource(context: Context, pipeline: Pipeline, source: AuditSource, reach: Reach): Promise<Section[]> {
  const { name, definition, audit } = pipeline;
  const period = audit.scope && periodOf(definition, audit.scope, Date.now());
  const describe = (stores: Stores): Promise<void> => withAuditSource(stores, { source, definition, period }, async () => {});
  const state = 'events' in source ? reach.engines[definition.into.engine] : 'open';
  const { all, late } = 'events' in source ? feedsOf(pipeline, source.events) : {};
  return Promise.all([
    ...[all, late]
      .filter((feed) => feed !== undefined)
      .map((feed) =>
        section(`${name}, the audit's ${feed.noun}s`, async (add) => add(...(await checkEvents(context, pipeline, feed, reach)))),
      ),
    section(`${name}, the audit's source`, async (add) => {
      if (state === undefined) add(note('the query was not looked at, since its engine did not answer'));
      else await (state === 'open' ? describe(context.stores) : withScratchStores(context, describe));
    }),
  ]);
}
