import type { Position } from '../../changelog/messages.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { checkInput, explainInputFault } from '../../connector/partitions.js';
import { Expired } from '../../source/source.js';
import { findEntry, type Entry } from '../../store/ledger/pipelines.js';
import { readPositions } from '../../store/ledger/positions.js';
import { missingTable, note } from '../../store/problems.js';
import { tableDropped } from '../../store/refusals.js';
import { cutTimes, ddlOf } from '../../store/tables.js';
import type { Context } from '../context.js';
import { checkAuditSource } from './audit-source.js';
import { fromWarning, section, type Section } from './report.js';
import { checkServers, type Reach } from './servers.js';
import { checkTarget } from './target.js';

async function checkSource(context: Context, pipeline: Pipeline, entry: Entry | undefined): Promise<void> {
  const source = await context.source(pipeline);
  // Another input is refused as a change of configuration, and has no positions.
  const isRead = entry?.definition.input === pipeline.definition.input;
  const positions = isRead ? await readPositions(await context.stores.postgres(), entry) : new Map<number, Position>();
  try {
    const { partitions } = await checkInput(pipeline, source, positions);
    for (const [partition, { start }] of partitions) {
      const offset = positions.get(partition)?.offset ?? Infinity;
      if (offset < start.offset) throw new Expired(partition, offset, start.offset);
    }
  } catch (error) {
    throw explainInputFault(error, pipeline, source);
  }
}

async function checkPipeline(context: Context, pipeline: Pipeline, reach: Reach): Promise<Section[]> {
  const { stores } = context;
  const { name, definition } = pipeline;
  const auditSource = pipeline.audit.source;
  const { engine, isUsers } = definition.into;
  let entry: Entry | undefined;
  const table = await section(`${name}, the table ${definition.into.table} in ${engine}`, async (add) => {
    add(...cutTimes(definition).map(fromWarning));
    if (reach.ledger === 'current') entry = await findEntry(await stores.postgres(), name);
    if (reach.engines[engine] === 'open') await checkTarget(stores, pipeline, entry, reach, add);
    else if (reach.engines[engine] !== 'unmade') add(note('it was not looked at, since its engine did not answer'));
    else if (entry?.identity) throw tableDropped(entry);
    else if (isUsers) add(missingTable(...ddlOf(definition).slice(0, -2)));
  });
  const [input, source = []] = await Promise.all([
    section(`${name}, the input`, () => checkSource(context, pipeline, entry)),
    auditSource && checkAuditSource(context, pipeline, auditSource, reach),
  ]);
  return [table, input, ...source];
}

/** Looks at all that these pipelines need, and writes nothing. */
export async function* checkPipelines(context: Context, pipelines: readonly Pipeline[]): AsyncGenerator<Section> {
  const { sections, reach } = await checkServers(context, pipelines);
  yield* sections;
  for (const pipeline of pipelines) yield* await checkPipeline(context, pipeline, reach);
}
