import { isAvro } from '../changelog/format.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { endsWithin } from '../runtime/abort.js';
import { Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { once } from '../runtime/once.js';
import { createRetry, type Retry } from '../runtime/retry.js';
import type { Kafka } from '../source/kafka/kafka.js';
import type { Registry } from '../source/registry/registry.js';
import type { Source } from '../source/source.js';
import { openStores, type Stores } from '../store/stores.js';
import type { Config } from './config/load.js';
import { EXIT, worstOf, type Exit } from './exit.js';
import { logFault } from './log.js';

const CLOSE_MS = 3000;

/** What a command works with. Each server is connected to, and its driver loaded, when it is first needed. */
export interface Context {
  readonly config: Config;
  readonly log: Log;
  readonly stores: Stores;
  readonly retry: Retry;
  source(pipeline: Pick<Pipeline, 'name' | 'from' | 'definition'>): Promise<Source>;
  registry(): Promise<Registry>;
}

/** A command that is not patient fails at the first outage. */
export async function withContext<T>(
  config: Config,
  log: Log,
  isPatient: boolean,
  work: (context: Context) => Promise<T>,
): Promise<T> {
  const stores = openStores(config.stores, log);
  const retry: Retry = isPatient ? createRetry(log, config.stores.timeouts.backoffMs) : (attempt) => attempt();
  let opened: Kafka | undefined;
  const kafka = once(async () => {
    if (!config.kafka) throw new Refusal('A topic needs Kafka. Set kafka: { brokers: [HOST:PORT] }.');
    return (opened = (await import('../source/kafka/kafka.js')).connectKafka(config.kafka, log, retry));
  });
  const registry = once(async () => {
    if (!config.registry) throw new Refusal('Avro needs a schema registry. Set schema_registry: { url: URL }.');
    return (await import('../source/registry/registry.js')).openRegistry(config.registry);
  });

  const source: Context['source'] = async ({ name, from, definition }) => {
    const input =
      from.kind === 'topic'
        ? (await kafka()).topic(from.topic)
        : (await import('../source/file/file.js')).openFile(from, log.child({ pipeline: name }), definition);
    if (!isAvro(definition.format)) return input;
    return (await import('../source/registry/registry.js')).withSchemas(input, await registry(), retry);
  };

  try {
    return await work({ config, log, stores, retry, source, registry });
  } finally {
    // A server may never answer. An embedded engine always does, and is given the time to close its files.
    const isEmbedded = config.stores.postgres === undefined;
    const closing = stores.close();
    await Promise.all([
      endsWithin(opened?.close() ?? Promise.resolve(), CLOSE_MS),
      isEmbedded ? closing : endsWithin(closing, CLOSE_MS),
    ]);
  }
}

/** The pipelines of these names, or all of them if there is none. */
export function choose({ file, pipelines }: Config, names: readonly string[]): Pipeline[] {
  const unknown = names.find((name) => !pipelines.some((pipeline) => pipeline.name === name));
  if (unknown === undefined) return pipelines.filter(({ name }) => names.length === 0 || names.includes(name));
  throw new Refusal(
    `${file} has no pipeline ${JSON.stringify(unknown)}. It has: ${pipelines.map(({ name }) => name).join(', ')}.`,
  );
}

/** Logs a failure under the pipeline's name, so that it need not stop the others. */
export async function attempt({ log }: Context, { name }: Pipeline, work: () => Promise<Exit | void>): Promise<Exit> {
  try {
    return (await work()) ?? EXIT.done;
  } catch (error) {
    logFault(log.child({ pipeline: name }), error);
    return EXIT.error;
  }
}

export async function inTurn(
  context: Context,
  names: readonly string[],
  work: (pipeline: Pipeline) => Promise<Exit | void>,
): Promise<Exit> {
  const statuses: Exit[] = [];
  for (const pipeline of choose(context.config, names)) statuses.push(await attempt(context, pipeline, () => work(pipeline)));
  return worstOf(statuses);
}
