/** Every setting's type, default and help. */
import * as z from 'zod';
import { CDC_TYPES, SERDES } from '../../changelog/format.js';
import { AUDIT } from './audit.js';
import { HTTP } from './http.js';
import { from, reading } from './input.js';
import { named, section } from './sections.js';
import {
  brokers,
  clickhouseUrl,
  columnType,
  count,
  duration,
  durationOrZero,
  httpUrl,
  oneOf,
  span,
  postgresUrl,
  redisUrl,
  text,
  yesOrNo,
} from './values.js';
import { WINDOW } from './window.js';

const formatName = oneOf([
  ...CDC_TYPES,
  ...(['tuple-json', 'json', 'flink-print', 'action-csv', 'change-csv', 'kafka-streams', 'avro', 'debezium-avro'] as const),
]);

const trueMeans = oneOf(['add', 'retract']);

const flag = section({
  field: text.describe('The boolean field that says whether a row is added or retracted'),
  true_means: trueMeans.describe('What true stands for, add or retract. Producers differ, so it has no default'),
});

const opNames = z.array(text, 'must be a list, such as [INSERT, UPDATE_AFTER]');

const op = section({
  field: text.describe('The field that names what a record does'),
  add: opNames.min(1, 'is empty. List at least one value').describe('The values that add a row, such as [INSERT, UPDATE_AFTER]'),
  retract: opNames.describe('The values that retract a row, such as [DELETE, UPDATE_BEFORE]'),
});

const format = section({
  type: formatName.describe('How a message is written, such as debezium-json or json'),
  table: text.optional().describe('For the formats of change data capture: the one source table to keep'),
  flag: flag.optional().describe('For json and avro: the boolean field that marks retractions'),
  op: op.optional().describe('For json and avro: the field whose value marks retractions'),
  weight: section({ field: text.describe('The field with the number of copies to add, or below zero to retract') })
    .optional()
    .describe('For json and avro: the field that holds a signed count'),
  true_means: trueMeans.optional().describe('For tuple-json: what true stands for, add or retract'),
  retract_means: oneOf(['update', 'remove'])
    .optional()
    .describe('For change-csv: whether RETRACT sets the new value, or removes the key'),
  key: oneOf([...SERDES])
    .optional()
    .describe("For kafka-streams: the key's serde, such as string"),
  value: oneOf([...SERDES])
    .optional()
    .describe("For kafka-streams: the value's serde, such as long"),
  windowed: oneOf(['time', 'session']).optional().describe('For kafka-streams: the kind of window that follows the key'),
});

const into = section({
  engine: oneOf(['postgres', 'clickhouse']).describe('The database that holds the table: postgres or clickhouse'),
  table: text.describe('The name of the table, as table or schema.table'),
  mode: oneOf(['sign', 'upsert']).optional().describe('Whether the table holds signed counts, or one row for each key'),
  create: yesOrNo.default(true).describe('Whether trueup may create, alter and drop the table'),
  rename: named(text, 'names')
    .optional()
    .describe("The table's name for a column, or for _sign, _row_hash, _version or _deleted"),
  order_by: z
    .union([text, z.array(text).min(1)], 'must be a list of columns, such as [day, id]')
    .optional()
    .describe("For ClickHouse: the table's sorting key"),
  partition_by: text.optional().describe("For ClickHouse: the table's partition key, such as toYYYYMM(day)"),
  retention: section({
    column: text.describe('The date or time by which old rows are removed'),
    keep: span.describe('How long rows are kept, such as 90d'),
  })
    .optional()
    .describe('Which rows your own TTL or job removes, so that an audit does not miss them'),
});

const batch = section({
  records: count.optional().describe('The most records in one commit'),
  interval: duration.optional().describe('The longest that a record waits for its batch to fill'),
  hold: durationOrZero.optional().describe('The longest that a trailing retraction waits for the add that follows it'),
});

export const PIPELINE = section({
  from: from.describe('The input: one of { topic: NAME }, { file: PATH } and { kcat: PATH }'),
  format: z
    .union([formatName, format], 'must be a name such as debezium-json, or a mapping with a type')
    .describe('How a message is written: a name such as debezium-json, or { type, ...options }'),
  changelog: oneOf(['retract', 'upsert', 'delta']).describe(
    'What the records mean: retract if whole rows are added and retracted, upsert if the latest record for a key wins, delta if records add up',
  ),
  sum: z
    .array(text, 'must be a list of column names, such as [cnt, total]')
    .min(1, 'is empty. List the columns that add up')
    .optional()
    .describe("For delta: the columns that are added to the key's row"),
  key: z.array(text, 'must be a list of column names, such as [id]').default([]).describe('The columns that identify a row'),
  columns: named(columnType, 'types').describe('The name and Flink SQL type of each column, such as id: BIGINT NOT NULL'),
  read: named(reading, 'settings')
    .optional()
    .describe('By column, what its bytes do not say, such as created: { as: epoch-millis }'),
  window: WINDOW.optional().describe('For a windowed result: its columns, its length and its allowed lateness'),
  into: into.describe('The target, such as { engine: postgres, table: orders }'),
  on_bad_record: oneOf(['dead_letter', 'stop']).default('dead_letter').describe('What to do with a record that cannot be read'),
  on_new_column: oneOf(['ignore', 'stop']).default('ignore').describe('What to do with a field that is not among the columns'),
  on_truncate: oneOf(['stop', 'apply']).default('stop').describe('What to do when the source table was truncated'),
  batch: batch.prefault({}).describe('When a batch is committed'),
  audit: AUDIT.prefault({}).describe('When the pipeline is audited, against what, and what follows'),
});

export type PipelineSettings = z.output<typeof PIPELINE>;
export type FormatOptions = z.output<typeof format>;

const tls = section({
  ca: text.optional().describe("A PEM file with the authority that signed the brokers' certificates"),
  cert: text.optional().describe("A PEM file with the client's certificate"),
  key: text.optional().describe("A PEM file with the client's unencrypted key"),
  verify: yesOrNo.default(true).describe("Whether to check the brokers' certificates"),
});

const sasl = section({
  mechanism: z
    .preprocess(
      // Kafka's own documents spell these in capitals.
      (name) => (typeof name === 'string' ? name.toLowerCase() : name),
      oneOf(['plain', 'scram-sha-256', 'scram-sha-512']),
    )
    .describe('The SASL mechanism: plain, scram-sha-256 or scram-sha-512'),
  username: text.describe('The name to log in with'),
  password: text.describe('The password, best given as ${VAR}'),
});

export const KAFKA = section({
  brokers: brokers.describe('The addresses to connect to first, such as [localhost:9092]'),
  tls: z
    .union([yesOrNo, tls], 'must be true, false, or a mapping with the settings ca, cert, key, verify')
    .default(false)
    .describe('Whether and how to use TLS'),
  sasl: sasl.optional().describe('How to log in'),
  group: text.default('trueup').describe('The consumer group that the workers share'),
  session_timeout: duration.prefault('20s').describe('How long a silent worker keeps its partitions'),
});

const timeouts = section({
  request: duration.prefault('2m').describe('How long a server may take to answer before it counts as away'),
  frozen: duration.prefault('30s').describe("How long a silent worker may hold a pipeline's lock"),
  backoff: duration.prefault('10s').describe('The longest pause between two tries'),
});

export const REGISTRY = section({
  url: httpUrl.describe("The registry's URL, such as http://localhost:8081"),
  username: text.optional().describe('The name or API key to log in with'),
  password: text.optional().describe('The password or API secret, best given as ${VAR}'),
  token: text.optional().describe('A bearer token, in place of a name and password'),
});

export const CONFIGURATION = section({
  postgres: postgresUrl.optional().describe('The URL of the Postgres for the ledger and Postgres targets. Omit it for embedded'),
  clickhouse: clickhouseUrl.optional().describe('The URL of the ClickHouse for ClickHouse targets. Omit it for embedded'),
  kafka: KAFKA.optional().describe('How to reach Kafka, such as { brokers: [localhost:9092] }'),
  schema_registry: REGISTRY.optional().describe(
    'Where the Avro formats get their schemas, such as { url: http://localhost:8081 }',
  ),
  redis: redisUrl.optional().describe('The URL of a Redis for the schedules of audits. Omit it to keep them in Postgres'),
  http: HTTP.optional().describe('Has "trueup run" serve metrics and a status page. Write {} for 127.0.0.1:9464'),
  timeouts: timeouts.prefault({}).describe('How long to wait for servers and for other workers'),
  pipelines: named(PIPELINE, 'pipelines').describe('The pipelines by name, each with from, format, changelog, columns and into'),
});
