import { dirname, join, resolve } from 'node:path';
import { isAvro } from '../../changelog/format.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import type { KafkaSettings } from '../../source/kafka/settings.js';
import type { RegistrySettings } from '../../source/registry/settings.js';
import type { StoreSettings } from '../../store/stores.js';
import { checkClashes } from './clashes.js';
import type { HttpSettings } from './http.js';
import { reportIssues } from './issues.js';
import { fetchBytesFor, readTls } from './kafka.js';
import { judgePipelineName } from './names.js';
import { pipelineOf } from './pipeline.js';
import { refusalOf, under } from './problems.js';
import { registrySettings } from './registry.js';
import { CONFIGURATION, KAFKA, PIPELINE } from './schema.js';
import { parseFile } from './syntax.js';
import { readTree, type Tree } from './tree.js';

export interface Config {
  /** An absolute path. */
  file: string;
  stores: StoreSettings;
  kafka?: KafkaSettings;
  registry?: RegistrySettings;
  redis?: string;
  http?: HttpSettings;
  pipelines: Pipeline[];
}

type Written = Partial<Record<'kafka' | 'schema_registry' | 'pipelines', unknown>>;

/** Takes each pipeline on its own, so that a fault in one does not hide the problems of the others. */
function readPipelines(written: Written, file: string, { report, lineOf }: Tree): Pipeline[] {
  if (!(written.pipelines instanceof Map)) return [];
  const pipelines = [...(written.pipelines as Map<string, unknown>)].flatMap(([name, value]) => {
    const reportOwn = under(report, 'pipelines', name);
    const problem = judgePipelineName(name);
    if (problem) reportOwn([], problem);
    const { data } = PIPELINE.safeParse(value);
    if (!data) return [];
    if (data.from.topic !== undefined && written.kafka === undefined) {
      reportOwn(['from', 'topic'], 'needs Kafka. Add kafka: { brokers: [HOST:PORT] } at the top of the file');
    }
    const pipeline = pipelineOf(name, data, dirname(resolve(file)), reportOwn);
    if (isAvro(pipeline.definition.format) && written.schema_registry === undefined) {
      reportOwn(['format'], 'needs a schema registry. Add schema_registry: { url: URL } at the top of the file');
    }
    if (isAvro(pipeline.definition.format) && pipeline.from.kind === 'file') {
      reportOwn(['from', 'file'], 'holds lines of text, and Avro is binary. Use a topic, or a kcat dump');
    }
    return [{ ...pipeline, whereIs: (...path: string[]) => `${file}:${lineOf(['pipelines', name, ...path])}` }];
  });
  checkClashes(pipelines, report);
  return pipelines;
}

/** Throws a Refusal that lists every problem with its line. It connects to nothing, and opens no input. */
export function loadConfig(file: string, env: NodeJS.ProcessEnv, text?: string): Config {
  const folder = dirname(resolve(file));
  const tree = readTree(parseFile(file, text), CONFIGURATION, env);
  const { value, problems, report } = tree;
  const { data, error } = CONFIGURATION.safeParse(value, { reportInput: true });
  reportIssues(error?.issues ?? [], report);

  const written: Written = value ?? {};
  const pipelines = readPipelines(written, file, tree);
  const kafka = KAFKA.safeParse(written.kafka).data;
  const tls = kafka && readTls(kafka, folder, report);
  const registry = data?.schema_registry && registrySettings(data.schema_registry, data.timeouts.request, report);
  if (!data || problems.length > 0) throw refusalOf(file, problems);

  const { request: requestMs, frozen: frozenMs, backoff: backoffMs } = data.timeouts;
  return {
    file: resolve(file),
    stores: {
      postgres: data.postgres,
      clickhouse: data.clickhouse,
      dataFolder: join(folder, '.trueup'),
      timeouts: { requestMs, frozenMs, backoffMs },
    },
    kafka: kafka && {
      brokers: kafka.brokers,
      tls,
      sasl: kafka.sasl,
      group: kafka.group,
      sessionTimeoutMs: kafka.session_timeout,
      requestTimeoutMs: requestMs,
      fetchBytes: fetchBytesFor(pipelines.filter(({ from }) => from.kind === 'topic').length),
    },
    registry,
    redis: data.redis,
    http: data.http && { ...data.http.listen, token: data.http.token, whereIs: `${file}:${tree.lineOf(['http', 'listen'])}` },
    pipelines,
  };
}
