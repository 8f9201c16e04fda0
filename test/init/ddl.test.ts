import { describe, expect, test } from 'vitest';
import { join } from 'node:path';
import { Project } from '../product/project.js';
import { debezium, job } from '../sample/jobs.js';
import { fromDdl } from './initialising.js';

const KAFKA = `'connector' = 'kafka', 'topic' = 'totals', 'properties.bootstrap.servers' = 'a:9092,b:9092'`;

const JOB = `
-- The source; it isn't the one.
SET 'pipeline.name' = 'a;b';
CREATE TABLE orders (id INT, big AS id < 5 OR id > 9) WITH ('connector' = 'kafka', 'topic' = 'orders', 'format' = 'json');
/* CREATE TABLE old (a INT); */
create temporary table if not exists cat.db.\`order totals\` (
  \`rank\` int not null comment 'a, b',
  \`a\`\`b\` decimal(10, 2), -- money
  r ROW<metadata INT COMMENT 'it''s', m MAP<STRING, ARRAY<INT>>>,
  ts TIMESTAMP(3) WITH LOCAL TIME ZONE,
  sent TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
  twice AS ARRAY[\`rank\`, 2][1] * 2,
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND,
  CONSTRAINT pk PRIMARY KEY (\`rank\`) NOT ENFORCED
) COMMENT 'with (x)' PARTITIONED BY (ts) WITH (${KAFKA}, 'value.format' = 'canal-json');
INSERT INTO db.\`order totals\` SELECT * FROM orders`;

describe("the job's DDL", () => {
  test.each([
    ['as it is', Buffer.from(JOB)],
    ['in UTF-16 with CRLF', Buffer.from(`\ufeff${JOB.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ])("gives its sink's columns, key, format and topic, %s", async (_, sql) => {
    expect((await fromDdl(sql, { engine: 'clickhouse' })).settings).toEqual({
      kafka: { brokers: ['a:9092', 'b:9092'] },
      pipelines: {
        order_totals: {
          from: { topic: 'totals' },
          format: 'canal-json',
          changelog: 'retract',
          key: ['rank'],
          columns: {
            rank: 'INT NOT NULL',
            'a`b': 'DECIMAL(10,2)',
            r: 'ROW<metadata INT, m MAP<STRING, ARRAY<INT>>>',
            ts: 'TIMESTAMP_LTZ(3)',
          },
          into: { engine: 'clickhouse', table: 'order_totals' },
        },
      },
    });
  });

  test('may take its columns and options from another table, and prefix its key', async () => {
    const sql = `CREATE TABLE a (k_id INT PRIMARY KEY NOT ENFORCED, v STRING) WITH (${KAFKA}, 'value.format' = 'json');
      CREATE TABLE b WITH ('connector' = 'upsert-kafka', 'key.fields-prefix' = 'k_') LIKE a (OVERWRITING OPTIONS)`;
    await expect(fromDdl(sql)).rejects.toThrow('--table a or b');
    const { pipeline } = await fromDdl(sql, { table: 'b' });
    expect(pipeline).toMatchObject({ from: { topic: 'totals' }, changelog: 'upsert', key: ['id'], columns: { id: 'INT' } });
  });

  test('leaves its secrets out', async () => {
    const { text, said, settings } = await fromDdl(`CREATE TABLE t (a INT) WITH (${KAFKA},
      'properties.security.protocol' = 'SASL_SSL', 'properties.sasl.mechanism' = 'PLAIN',
      'properties.sasl.jaas.config' = 'PlainLoginModule required username="me" password="hunter2";',
      'format' = 'debezium-avro-confluent', 'debezium-avro-confluent.url' = 'https://me:hunter2@registry:8081')`);
    expect(text + said).not.toContain('hunter2');
    expect(settings.kafka).toMatchObject({ tls: true, sasl: { mechanism: 'plain', password: '${KAFKA_PASSWORD}' } });
    expect(settings.schema_registry).toMatchObject({ url: 'https://registry:8081', password: '${REGISTRY_PASSWORD}' });
    expect(said).toContain('Set KAFKA_USERNAME, KAFKA_PASSWORD, REGISTRY_USERNAME, REGISTRY_PASSWORD');
  });

  test.each(['http://one,http://two', 'http://me:12/hunter2@registry'])('is refused for the registry %s', async (url) => {
    const options = `'format' = 'debezium-avro-confluent', 'debezium-avro-confluent.url' = '${url}'`;
    await expect(fromDdl(`CREATE TABLE t (a INT) WITH (${KAFKA}, ${options})`)).rejects.toThrow('Give --registry a URL');
  });

  test('gives the types, and a sample the rest', async () => {
    const project = new Project();
    project.append('in', job(30, 200).map(debezium));
    const { pipeline } = await fromDdl('CREATE TABLE t (k VARCHAR(5), n INT)', { file: join(project.folder, 'in') }, project);
    expect(pipeline).toMatchObject({
      from: { file: 'in' },
      format: 'debezium-json',
      key: ['k'],
      columns: { k: 'VARCHAR(5)', n: 'INT' },
    });
  });

  test.each([
    ['SELECT 1', /has no CREATE TABLE/],
    [`CREATE TABLE t (a INT) WITH (\n'password' = 'hunter2)`, /job\.sql:2: This ' is never closed\.$/],
    [
      `CREATE TABLE t (a INT) WITH ('a' = 'hunter2' 'b' = 'c')`,
      /job\.sql:1: Write options as 'name' = 'value', with commas between\.$/,
    ],
    ['CREATE TABLE t (a ARRAY<INT, b INT)', /never closed/],
    ['CREATE TABLE t (\na INT,\nb VARIANT)', /job\.sql:3: The column b has a bad type: VARIANT/],
    [`CREATE TABLE t WITH (${KAFKA}) AS SELECT 1`, /does not list its columns/],
    [`CREATE TABLE t (a INT) WITH (${KAFKA}, 'format' = 'csv')`, /no format that trueup reads/],
    ['CREATE TABLE t (a INT)', /Say what to read/],
  ])('is refused with the fix: %s', async (sql, problem) => {
    await expect(fromDdl(sql)).rejects.toThrow(problem);
  });
});
