/** Binary messages through a real broker into real tables. The registry is Apicurio, and Avro's Java library writes the bytes. */
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadConfig } from '../../cli/config/load.js';
import { withContext } from '../../cli/context.js';
import { SILENT } from '../../runtime/log.js';
import { openTopics, type Topics } from '../kafka/topics.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_SERVERS, KAFKA, Project, until } from '../product/project.js';
import { startProxy } from '../servers/proxy.js';
import { QUICK_JVM, registryHome, startRegistry } from '../servers/registry.js';
import { frame, logical, record } from './writing.js';

const TEN = Date.parse('2025-03-01T10:00:00Z');

let topics: Topics;
beforeAll(async () => void (HAS_SERVERS && (topics = await openTopics([KAFKA]))));
afterAll(() => topics?.close());

const onBothEngines = (pipeline: object) =>
  Object.fromEntries(ENGINES.map((engine) => [engine, { ...pipeline, into: { engine, table: 'result' } }]));

async function expectRows(project: Project, rows: object[]): Promise<void> {
  await inProcess(project, async (trueup) => {
    for (const engine of ENGINES) {
      await trueup.run(engine);
      expect((await trueup.rows(engine)).map((row) => JSON.parse(row))).toEqual(rows);
      expect(await trueup.audit(engine)).toMatchObject({ verdict: 'match' });
    }
  });
}

test.runIf(HAS_SERVERS)("Kafka Streams' sessions that merge leave one row", async () => {
  const longs = (...values: number[]) => Buffer.from(values.map((it) => it.toString(16).padStart(16, '0')).join(''), 'hex');
  const session = (from: number, to: number) => Buffer.concat([Buffer.from('é'), longs(TEN + to, TEN + from)]);
  const topic = await topics.create();
  await topics.send(topic, 0, [
    { key: session(0, 0), value: longs(1) },
    { key: session(900, 900), value: longs(1) },
    { key: session(0, 0), value: null },
    { key: session(900, 900), value: null },
    { key: session(0, 900), value: longs(3) },
  ]);
  const project = await Project.onServers({ kafka: { brokers: [KAFKA] } });
  project.configure(
    onBothEngines({
      from: { topic },
      format: { type: 'kafka-streams', key: 'string', value: 'long', windowed: 'session' },
      changelog: 'upsert',
      key: ['who', 'window_start', 'window_end'],
      columns: { who: 'STRING', window_start: 'TIMESTAMP_LTZ(3)', window_end: 'TIMESTAMP(3)', clicks: 'BIGINT' },
    }),
  );
  await expectRows(project, [
    { who: 'é', window_start: '2025-03-01T10:00:00.000Z', window_end: '2025-03-01T10:00:00.900', clicks: '3' },
  ]);
});

describe.runIf(HAS_SERVERS)('with a real registry', () => {
  let registry: Awaited<ReturnType<typeof startRegistry>>;
  beforeAll(async () => void (registry = await startRegistry()));
  afterAll(() => registry?.dispose());

  async function register(subject: string, schema: unknown, more = {}): Promise<number> {
    const response = await fetch(`${registry.url}/subjects/${subject}/versions`, {
      method: 'POST',
      headers: { 'content-type': 'application/vnd.schemaregistry.v1+json' },
      body: JSON.stringify({ schema: typeof schema === 'string' ? schema : JSON.stringify(schema), ...more }),
    });
    if (!response.ok) throw new Error(await response.text());
    return ((await response.json()) as { id: number }).id;
  }

  /** Each datum is in Avro's JSON, where a string of digits stands for a long. */
  async function encodeInJava(data: [schema: unknown, datum: unknown][]): Promise<Buffer[]> {
    const input = data.map((pair) => `${pair.map((it) => JSON.stringify(it)).join('\t')}\n`).join('');
    const program = fileURLToPath(new URL('Encode.java', import.meta.url));
    const args = [...QUICK_JVM, '-cp', join(await registryHome(), 'lib', '*'), program];
    const output = execFileSync('java', args, { input: input.replace(/"(-?\d+)"/g, '$1'), encoding: 'utf8', stdio: 'pipe' });
    return output
      .trim()
      .split('\n')
      .map((line) => Buffer.from(line, 'base64'));
  }

  test("Debezium's Avro fills both tables as its schema evolves", async () => {
    const money = (scale: number) => logical('bytes', 'decimal', { precision: 9, scale });
    const at = { type: 'long', 'connect.name': 'io.debezium.time.MicroTimestamp' };
    const tags = { type: 'map', values: { type: 'array', items: ['null', 'double'] } };
    const envelope = (row: Record<string, unknown>) =>
      record('shop.Envelope', { before: ['null', record('Value', row)], after: ['null', 'Value'], op: 'string' });
    const KEY = record('shop.Key', { id: 'long' });
    const OLD = envelope({ id: 'long', total: money(1), at, tags });
    const NEW = envelope({ 名前: ['null', 'string'], tags, at, total: money(2), id: 'long' });
    const [key, old, evolved] = [await register('k', KEY), await register('v', OLD), await register('v', NEW)];

    const row = { total: '\u00ff\u0085', at: TEN * 1000 + 1, tags: { a: [{ double: 0.1 }, null], b: [] } };
    const after = (op: string, fields: object) => ({ before: null, after: { 'shop.Value': { ...row, ...fields } }, op });
    const BIG = '-9223372036854775807';
    const [one, two, three, big, ...values] = await encodeInJava([
      ...[1, 2, 3, BIG].map((id): [unknown, unknown] => [KEY, { id }]),
      [OLD, after('r', { id: 1 })],
      [OLD, after('c', { id: BIG })],
      [OLD, after('c', { id: 2 })],
      [OLD, after('c', { id: 3 })],
      [NEW, after('u', { id: 1, 名前: { string: '😀' } })],
      [NEW, { before: null, after: null, op: 'd' }],
    ]);
    const topic = await topics.create();
    const send = (id: number, keys: Buffer[]) =>
      topics.send(
        topic,
        0,
        keys.map((own) => ({ key: frame(key, own), value: values.length > 0 ? frame(id, values.shift()!) : null })),
      );
    const project = await Project.onServers({ kafka: { brokers: [KAFKA] }, schema_registry: { url: registry.url } });
    const columns = { id: 'BIGINT NOT NULL', total: 'DECIMAL(9,2)', at: 'TIMESTAMP(6)', tags: 'MAP<STRING, ARRAY<DOUBLE>>' };
    const pipeline = { from: { topic }, format: 'debezium-avro', changelog: 'upsert', key: ['id'], columns };
    const stored = { total: '-12.30', at: '2025-03-01T10:00:00.000001', tags: { a: [0.1, null], b: [] } };

    await send(old, [one, big, two, three]);
    await expectRows(
      project.configure(onBothEngines(pipeline)),
      [BIG, '1', '2', '3'].map((id) => ({ id, ...stored })),
    );
    await send(evolved, [one, two, three]);
    await expectRows(project.configure(onBothEngines({ ...pipeline, columns: { ...columns, 名前: 'STRING' } })), [
      { id: BIG, ...stored, 名前: null },
      { id: '1', ...stored, total: '-1.23', 名前: '😀' },
    ]);
  });

  test('an outage is waited out, and only a schema that is missing or is not Avro makes a dead letter', async () => {
    await register('place', record('geo.Place', { city: 'string' }));
    const references = [{ name: 'geo.Place', subject: 'place', version: 1 }];
    const good = await register('visit', record('Visit', { n: 'int', place: 'geo.Place' }), { references });
    const proto = await register('proto', 'syntax = "proto3"; message M { int32 n = 1; }', { schemaType: 'PROTOBUF' });
    const topic = await topics.create();
    await topics.send(
      topic,
      0,
      [good, 4711, proto, good].map((id) => ({ value: frame(id, '020261') })),
    );

    const proxy = await startProxy(Number(new URL(registry.url).port));
    onTestFinished(() => proxy.close());
    proxy.refuse();
    const project = await Project.onServers({
      kafka: { brokers: [KAFKA] },
      schema_registry: { url: proxy.reroute(registry.url) },
      timeouts: { backoff: '100ms' },
    });
    const [columns, read] = [{ n: 'INT', city: 'STRING' }, { city: { path: 'place.city' } }];
    const into = { engine: 'postgres', table: 'result' };
    project.configure({ p: { from: { topic }, format: 'avro', changelog: 'retract', columns, read, into } });
    const running = project.start('run', '--once');
    await until('it waits', () => running.log().includes('Waiting for the schema registry at'));
    await proxy.heal();
    await running.ended;

    expect(await project.query('postgres', 'SELECT n, city, _sign::int FROM result')).toEqual([{ n: 1, city: 'a', _sign: 2 }]);
    expect(await project.json('dead-letters', 'p', '--json')).toMatchObject([
      { offset: 1, reason: expect.stringMatching(/schema id 4711, which the schema registry at \S+ does not have/) },
      { offset: 2, reason: expect.stringContaining('only Avro is read') },
    ]);
  });

  test("the connection's test tells the root of its API from other paths", async () => {
    const project = new Project();
    const into = { engine: 'postgres', table: 'result' };
    const pipeline = { from: { kcat: 'in' }, format: 'avro', changelog: 'retract', columns: { n: 'INT' }, into };
    const check = (url: string) => {
      project.configure({ p: pipeline }, { schema_registry: { url } });
      const config = loadConfig(join(project.folder, 'trueup.yaml'), {});
      return withContext(config, SILENT, false, async (context) => (await context.registry()).check());
    };
    await check(registry.url);
    for (const path of ['/', '/apis/registry/v2', '/apis/ccompat/v1']) {
      await expect(check(new URL(path, registry.url).href)).rejects.toThrow('Set schema_registry.url');
    }
  });
});
