/** Reads the input for init: first to see what it is, and then to try the configuration that was made of it. */
import { placeOf } from '../../changelog/dead-letter.js';
import type { Input, Pipeline } from '../../changelog/pipeline.js';
import { recognise } from '../../changelog/sample/recognise.js';
import { glanceAt, tryDecoding } from '../../changelog/sample/sample.js';
import { judge } from '../../changelog/sample/verdict.js';
import { Refusal } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { counted, grouped } from '../../runtime/words.js';
import { takeSample } from '../../source/sample.js';
import { limitsOf } from '../../store/tables.js';
import type { Config } from '../config/load.js';
import { withContext, type Context } from '../context.js';
import type { Look } from './drafts.js';

/** Enough to tell a format by. */
const GLANCE = 2000;

async function read(context: Context, pipeline: Pipeline, size: number): Promise<Omit<Look, 'found' | 'from'>> {
  const source = await context.source(pipeline);
  const survey = await source.survey(new Map());
  const origins = new Map([...survey.partitions].map(([partition, { start }]) => [partition, start]));
  const sample = await takeSample(source, origins, survey, size, new AbortController().signal);
  // A dump is one file, however many partitions it holds.
  const partitions = Math.max(origins.size, new Set(sample.records.map(({ messages, i }) => messages.partitions[i])).size);
  const isLate = [...origins.values()].some(({ offset }) => offset > 0);
  return { sample, partitions, isLate, isCompacted: survey.compaction !== undefined };
}

/** `probe` is any pipeline of `config` that reads `from` as json. */
export function lookAt(config: Config, probe: Pipeline, from: Input, size: number, log: Log): Promise<Look> {
  return withContext(config, log, false, async (context) => {
    async function look(pipeline: Pipeline, from: Input): Promise<Look> {
      const seen = await read(context, pipeline, size);
      const found = recognise(glanceAt(seen.sample.records, GLANCE))?.format;
      if (found?.type === 'kcat' && from.kind === 'file' && pipeline.from.kind === 'file') {
        return look({ ...pipeline, from: { ...pipeline.from, kind: 'kcat' } }, { ...from, kind: 'kcat' });
      }
      if (found?.type !== 'avro' || pipeline.definition.format.type === 'avro') return { ...seen, found, from };
      if (!config.registry)
        throw new Refusal('The records are Avro, whose schemas are in a registry. Name it with --registry URL.');
      const avro = await look({ ...pipeline, definition: { ...pipeline.definition, format: { type: 'avro' } } }, from);
      const schemas = avro.sample.records.flatMap(({ messages, i }) => (i === 0 ? [...(messages.schemas ?? [])] : []));
      if (schemas.some(([, schema]) => typeof schema !== 'string') || schemas.length === 0) return avro;
      throw new Refusal(`The records have the schema id ${schemas[0][0]}, which ${schemas[0][1] as string}.`);
    }
    return look(probe, from);
  });
}

/** Decodes the sample as `run` will, and returns what the user should hear of that. */
export function tryOut(config: Config, pipeline: Pipeline, size: number, log: Log): Promise<string[]> {
  return withContext(config, log, false, async (context) => {
    const { sample, isLate, isCompacted } = await read(context, pipeline, size);
    const limits = limitsOf(pipeline.definition.into);
    const { fault, warning } = judge(sample, pipeline, limits, isLate || isCompacted);
    if (fault) throw new Refusal(`init has no configuration that reads this input, and wrote none. ${fault.problem}`);
    const { letters } = tryDecoding(sample.records, pipeline.definition, limits);
    const rejected = letters
      .slice(0, 1)
      .map(
        (first) =>
          `Of ${counted(sample.records.length, 'record')} sampled, ${grouped(letters.length)} would be rejected, the first at ${placeOf(first, pipeline.from.kind)}. ${first.reason}`,
      );
    return [...rejected, ...(warning ? [warning] : [])];
  });
}
