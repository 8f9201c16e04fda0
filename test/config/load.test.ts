import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parseType } from '../../changelog/type-parser.js';
import { loadConfig } from '../../cli/config/load.js';
import { load, PIPELINE, save, yamlWith } from './loading.js';

const KAFKA = { brokers: ['localhost:9092'] };
const pem = (name: string) => `-----BEGIN ${name}-----\n`;

test('the smallest configuration gets every default, and its paths start at its folder', () => {
  const file = save(yamlWith({}));
  expect(loadConfig(file, {})).toEqual({
    file,
    stores: { dataFolder: join(dirname(file), '.trueup'), timeouts: { requestMs: 120_000, frozenMs: 30_000, backoffMs: 10_000 } },
    pipelines: [
      {
        name: 'p',
        from: { kind: 'file', path: join(dirname(file), 'in.jsonl') },
        definition: {
          input: 'file',
          format: { type: 'debezium-json' },
          changelog: 'retract',
          key: ['id'],
          columns: [
            { name: 'id', type: parseType('BIGINT') },
            { name: 'note', type: parseType('STRING') },
          ],
          into: { engine: 'postgres', table: 'orders', mode: 'upsert' },
        },
        onBadRecord: 'dead_letter',
        onNewColumn: 'ignore',
        onTruncate: 'stop',
        whereIs: expect.any(Function),
        batch: {},
        audit: { patienceMs: 120_000, maxUnsettled: { share: 0.01 }, tolerance: new Map() },
      },
    ],
  });
});

test('every setting reaches its place', () => {
  const text = yamlWith(
    {
      from: { topic: 'order-totals', start: '2025-01-31T09:00:00+01:00' },
      format: { type: 'json', flag: { field: 'gone', true_means: 'retract' } },
      into: { engine: 'postgres', table: 'shop.orders', mode: 'sign' },
      on_bad_record: 'stop',
      on_new_column: 'stop',
      batch: { records: 200, interval: '50ms' },
      audit: { source: { clickhouse: 'https://shop:8443', query: 'SELECT 1' } },
    },
    {
      postgres: 'postgresql://me@/db?host=/run/postgresql',
      clickhouse: 'http://ch:8123/db',
      timeouts: { request: '3000ms', frozen: '1.5s', backoff: '1m' },
      kafka: {
        brokers: 'a:1, [::1]:2',
        tls: { ca: 'ca.pem', cert: 'cert.pem', key: 'key.pem', verify: false },
        sasl: { mechanism: 'SCRAM-SHA-512', username: 'me', password: 'pw' },
        group: 'mine',
        session_timeout: '6s',
      },
    },
  );
  const { stores, kafka, pipelines } = loadConfig(
    save(text, { 'ca.pem': pem('A'), 'cert.pem': pem('B'), 'key.pem': pem('C') }),
    {},
  );
  expect(stores).toMatchObject({
    postgres: 'postgresql://me@/db?host=/run/postgresql',
    clickhouse: 'http://ch:8123/db',
    timeouts: { requestMs: 3000, frozenMs: 1500, backoffMs: 60_000 },
  });
  expect(kafka).toEqual({
    brokers: ['a:1', '[::1]:2'],
    tls: { ca: pem('A'), cert: pem('B'), key: pem('C'), verify: false },
    sasl: { mechanism: 'scram-sha-512', username: 'me', password: 'pw' },
    group: 'mine',
    sessionTimeoutMs: 6000,
    requestTimeoutMs: 3000,
    fetchBytes: 4 << 20,
  });
  expect(pipelines[0]).toMatchObject({
    from: { kind: 'topic', topic: 'order-totals', start: Date.UTC(2025, 0, 31, 8) },
    definition: {
      input: 'topic order-totals',
      format: { type: 'json', flag: { field: 'gone', trueMeans: 'retract' } },
      into: { engine: 'postgres', table: 'shop.orders', mode: 'sign' },
    },
    onBadRecord: 'stop',
    onNewColumn: 'stop',
    batch: { records: 200, intervalMs: 50 },
    audit: { source: { engine: 'clickhouse', url: 'https://shop:8443', query: 'SELECT 1' } },
  });
});

test('TLS is off unless it is set, and verifies unless told not to', () => {
  const tlsOf = (tls: unknown) => load(yamlWith({}, { kafka: { ...KAFKA, tls } })).kafka?.tls;
  expect([undefined, false, true, {}].map(tlsOf)).toEqual([undefined, undefined, { verify: true }, { verify: true }]);
});

test('a JSON file loads, and many topics each fetch less', () => {
  const pipeline = (name: string) => ({ ...PIPELINE, from: { topic: name }, into: { engine: 'clickhouse', table: name } });
  const pipelines = Object.fromEntries(Array.from({ length: 32 }, (_, i) => [`t${i}`, pipeline(`t${i}`)]));
  const { kafka } = load(JSON.stringify({ kafka: KAFKA, pipelines }, null, '\t'));
  expect(kafka).toMatchObject({ group: 'trueup', sessionTimeoutMs: 20_000, fetchBytes: 1 << 19 });
});

test('names keep their order and their spelling, whatever they look like', () => {
  const names = ['z', '10', '2', '007', '1e3', 'true', 'null', '__proto__', 'constructor', '*'];
  const columns = names.map((name) => `      ${name === '*' ? '"*"' : name}: INT\n`).join('');
  const text = `${yamlWith({ columns: undefined, key: undefined })}    key: [007, __proto__]\n    columns:\n${columns}`;
  const { definition } = load(text).pipelines[0];
  expect(definition.columns.map(({ name }) => name)).toEqual(names);
  expect(definition.key).toEqual(['007', '__proto__']);
});

test('a pipeline can merge the settings of another, and its own win', () => {
  const text = `${yamlWith({}).replace('p:', 'p: &p')}  q:\n    into: { engine: clickhouse, table: orders }\n    <<: *p\n`;
  const [p, q] = load(text).pipelines;
  expect(q.definition).toEqual({ ...p.definition, into: { engine: 'clickhouse', table: 'orders', mode: 'sign' } });
});

test.each([
  ['a byte-order mark', (text: string) => `\uFEFF${text}`],
  ['CRLF', (text: string) => text.replaceAll('\n', '\r\n')],
  ['CR', (text: string) => text.replaceAll('\n', '\r')],
])('a file with %s means the same', (_, resave) => {
  expect(load(resave(yamlWith({}))).pipelines[0].definition).toEqual(load(yamlWith({})).pipelines[0].definition);
});

describe('variables', () => {
  const passwordOf = (password: string, env: NodeJS.ProcessEnv) =>
    load(yamlWith({}, { kafka: { ...KAFKA, sasl: { mechanism: 'plain', username: 'me', password } } }), env).kafka?.sasl
      ?.password;

  test.each(['a: b # c', '007', 'null', '${OTHER}', '$&', ' x\n'])('the value %j is taken as it is', (value) => {
    expect(passwordOf('${PW}', { PW: value })).toBe(value);
  });

  test('a value may hold several, and $${ stands for ${', () => {
    expect(passwordOf('${A}$$ $A $${A}${EMPTY}${A}', { A: 'a', EMPTY: '' })).toBe('a$$ $A ${A}a');
  });

  test('one can give a number or a switch', () => {
    const text = yamlWith({ batch: { records: '${N}' } }, { kafka: { ...KAFKA, tls: '${TLS}' } });
    expect(load(text, { N: '5', TLS: 'true' })).toMatchObject({
      kafka: { tls: { verify: true } },
      pipelines: [{ batch: { records: 5 } }],
    });
  });

  test('one in a comment need not be set', () => {
    expect(load(`# postgres: \${UNSET}\n${yamlWith({})}`).stores.postgres).toBeUndefined();
  });
});

test("an op's values are text, however YAML would read them", () => {
  const format = { type: 'json', op: { field: 'diff', add: [1, 'I'], retract: [-1] } };
  expect(load(yamlWith({ format })).pipelines[0].definition.format).toEqual({
    type: 'json',
    op: { field: 'diff', add: ['1', 'I'], retract: ['-1'] },
  });
});
