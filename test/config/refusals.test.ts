import { dirname } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadConfig } from '../../cli/config/load.js';
import { Refusal } from '../../runtime/faults.js';
import { load, PIPELINE, refusal, save, yamlWith } from './loading.js';

const kafka = (settings: object = {}) => ({ kafka: { brokers: ['localhost:9092'], ...settings } });
const into = (settings: object) => ({ into: { ...PIPELINE.into, ...settings } });
const column = (name: string) => ({ columns: { id: 'INT', [name]: 'INT' } });
const OP = { field: 'kind', add: ['I', 1], retract: ['D'] };
const many = Array.from({ length: 33 }, (_, i) => `c${i}`);

const tolerating = (tolerance: object) => ({
  columns: { id: 'INT', note: 'STRING', n: 'DOUBLE' },
  audit: { tolerance, source: { postgres: 'postgres://db', query: 'SELECT 1' } },
});

test('all problems come at once, each with its line and its path', () => {
  const text = `postgres: \${DB}
pipelines:
  a:
    from: { file: a.jsonl }
    format: json
    chnagelog: retract
    columns: { id: INT }
    into: { engine: postgres, table: a }
  b:
    from: { file: b.jsonl }
    format: json
    changelog: retract
    key:
      - id
      - nmae
    columns: { id: INT, name: STRING }
    into: { engine: postgres, table: b }
`;
  expect(refusal(text).split('\n')).toEqual([
    'trueup.yaml has 4 problems:',
    'trueup.yaml:1: postgres needs the environment variable DB, which is not set. Set it.',
    expect.stringMatching(/^trueup.yaml:3: pipelines.a.changelog is missing. .*retract.*upsert/),
    'trueup.yaml:6: pipelines.a.chnagelog is not a setting. Did you mean changelog?',
    'trueup.yaml:15: pipelines.b.key[1] is "nmae", which is not a column. Did you mean "name"?',
  ]);
});

test.each<[object, string]>([
  [{ from: {} }, 'from needs exactly one of topic, file and kcat'],
  [{ from: { file: 'a', kcat: 'b' } }, 'from needs exactly one of'],
  [{ from: 'orders' }, 'from must be a mapping with the settings topic'],
  [{ from: { topic: 't' } }, 'from.topic needs Kafka'],
  [{ from: { topic: 'a b' } }, 'from.topic must be the name of one topic'],
  [{ from: { file: 'a', start: 'latest' } }, 'from.start is only for a topic'],
  [{ from: { topic: 't', start: '2025-01-31T08:00:00' } }, 'from.start must be earliest, latest, or a time with its zone'],
  [{ from: { topic: 't', start: '2025-02-30T08:00:00Z' } }, 'from.start must be earliest'],
  [{ format: undefined }, 'format is missing'],
  [{ format: 'xml' }, 'format must be debezium-json, canal-json, '],
  [{ format: ['json'] }, 'format must be a name such as debezium-json, or a mapping'],
  [{ format: { type: 'json', table: 'orders' } }, 'format.table is only for debezium-json, canal-json'],
  [{ format: { type: 'json', weight: { field: 'diff' } }, changelog: 'upsert' }, 'format.weight counts copies of whole rows'],
  [{ format: 'change-csv', columns: { id: 'INT', n: 'INT' } }, 'format must say what RETRACT,key,old,new does'],
  [{ format: { type: 'change-csv', retract_means: 'update' }, columns: { id: 'INT' } }, 'columns must be two for change-csv'],
  [{ format: 'tuple-json' }, 'format must say what true stands for'],
  [
    { format: { type: 'json', true_means: 'add' } },
    'format.true_means is only for tuple-json. For json it belongs under format.flag',
  ],
  [{ format: { type: 'ogg-json', op: OP } }, 'format.op is only for json'],
  [{ format: { type: 'json', op: OP, flag: { field: 'f', true_means: 'add' } } }, 'format has both flag and op'],
  [{ format: { type: 'json', op: { ...OP, field: 'id' } } }, 'format.op.field is also a column'],
  [{ format: { type: 'json', op: { ...OP, add: 'I' } } }, 'format.op.add must be a list'],
  [{ format: { type: 'json', op: { ...OP, add: [] } } }, 'format.op.add is empty'],
  [{ format: { type: 'json', op: { ...OP, retract: ['i'] } } }, 'format.op.retract has "i", which add has too'],
  [{ format: { type: 'json', flag: { field: 'f' } } }, 'format.flag.true_means is missing'],
  [{ format: { type: 'json', flag: { field: 'id', true_means: 'add' } } }, 'format.flag.field is also a column'],
  [{ format: { type: 'debezium-json', flag: { field: 'f', true_means: 'add' } } }, 'format.flag is only for json'],
  [{ changelog: 'upsert', key: undefined }, 'key is needed for changelog: upsert'],
  [{ key: 'id' }, 'key must be a list'],
  [{ key: null }, 'key is empty'],
  [{ key: ['id', 'id'] }, 'key[1] repeats "id"'],
  [{ key: many, columns: Object.fromEntries(many.map((name) => [name, 'INT'])) }, 'key has 33 columns'],
  [{ key: [], columns: {} }, 'columns is empty'],
  [{ columns: ['id'] }, 'columns must be a mapping'],
  [{ columns: { id: 'UUID' } }, 'columns.id has a bad type: UUID is not a supported type'],
  [column('_sign'), 'columns._sign has a name that trueup keeps'],
  [column('_trueup_x'), 'columns._trueup_x has a name that trueup keeps'],
  [column(''), 'columns."" has an empty name'],
  [column('a\0'), 'columns."a\\u0000" has a NUL'],
  [
    { columns: { id: 'INT', 'id.null': 'INT' }, into: { engine: 'clickhouse', table: 't' } },
    `columns."id.null" is ClickHouse's name for a part of the column id`,
  ],
  [column('xmin'), 'columns.xmin has the name of a Postgres system column'],
  [column('é'.repeat(32)), `columns.${'é'.repeat(32)} has a name over Postgres's 63 bytes`],
  [into({ table: 'a.b.c' }), 'into.table must be table or schema.table'],
  [into({ table: '.b' }), 'into.table must be table or schema.table'],
  [into({ table: '"Orders"' }), 'into.table must be written without SQL quotes'],
  [into({ table: 'trueup.orders' }), 'into.table is in the schema trueup'],
  [into({ table: 't'.repeat(57) }), 'into.table is too long'],
  [{ key: [], ...into({ mode: 'upsert' }) }, 'into.mode is upsert, which needs a key'],
  [{ batch: { records: 0 } }, 'batch.records must be at least 1'],
  [{ batch: { records: 1.5 } }, 'batch.records must be a whole number'],
  [{ batch: { interval: 200 } }, 'batch.interval must be a number with a unit'],
  [{ batch: { interval: '25h' } }, 'batch.interval must be from 1ms to 24h'],
  [{ audit: { scope: { column: 'note', last: '1h' } } }, 'audit.scope.column must name a DATE or TIMESTAMP column'],
  [
    { audit: { scope: { column: 'noet', last: '1h' } } },
    'audit.scope.column is "noet", which is not a column. Did you mean "note"?',
  ],
  [{ ...tolerating({}), audit: { tolerance: { n: { absolute: 1 } } } }, 'audit.tolerance applies only against a source'],
  [tolerating({ id: { absolute: 1 } }), 'audit.tolerance.id is in the key'],
  [tolerating({ note: { absolute: 1 } }), 'audit.tolerance.note is STRING, not a number'],
  [tolerating({ n: {} }), 'audit.tolerance.n allows nothing'],
  [tolerating({ n: { relative: 5 } }), 'audit.tolerance.n.relative is a fraction'],
  [{ ...tolerating({ n: { absolute: 1 } }), key: [] }, 'audit.tolerance needs a key'],
  [{ audit: { max_unsettled: 0.01 } }, 'audit.max_unsettled must be a number of keys, such as 100, or a share'],
  [{ audit: { max_unsettled: '120%' } }, 'audit.max_unsettled must be a number of keys'],
  [{ audit: { auto_repair: { max_rows: 10 } } }, 'audit.auto_repair follows scheduled audits'],
  [{ audit: { every: '1h', auto_repair: {} } }, 'audit.auto_repair.max_rows is missing'],
  [{ audit: { every: '1h', auto_repair: { max_rows: 1, causes: ['job'] } } }, 'audit.auto_repair.causes has job'],
  [{ audit: { source: { query: 'SELECT 1' } } }, 'audit.source needs exactly one of'],
  [{ audit: { source: { postgres: 'postgres://db' } } }, 'audit.source.query is missing'],
  [
    { table: 'orders' },
    'table is not a setting here. Check its indentation: it belongs at pipelines.NAME.format.table or pipelines.NAME.into.table',
  ],
  [{ destination: 'x' }, 'destination is not a setting. The nearest is'],
])('a pipeline with %j is refused', (settings, problem) => {
  const message = refusal(yamlWith(settings));
  expect(message).toContain(`: pipelines.p.${problem}`);
  expect(message).toMatch(/^trueup.yaml:\d+: .*[.?]$/);
});

test.each<[object, string]>([
  [{ postgres: null }, 'postgres is empty'],
  [{ postgres: '' }, 'postgres must be a URL'],
  [{ postgres: '${EMPTY}' }, 'postgres needs the environment variable EMPTY, which is empty'],
  [{ postgres: '${toString}' }, 'postgres needs the environment variable toString, which is not set'],
  [{ postgres: '${DB:-postgres://db}' }, 'postgres has a ${ that does not start a plain ${VAR}'],
  [{ postgres: 'jdbc:postgresql://db' }, 'postgres must be a URL such as postgres://'],
  [{ clickhouse: 'clickhouse://ch:9000' }, 'clickhouse must be a URL of the HTTP interface'],
  [{ kafka: {} }, 'kafka.brokers is missing'],
  [kafka({ brokers: [] }), 'kafka.brokers must list host:port'],
  [kafka({ brokers: ['PLAINTEXT://a:9092'] }), 'kafka.brokers must list host:port'],
  [kafka({ tls: 'yes' }), 'kafka.tls must be true, false, or a mapping'],
  [kafka({ tls: { verify: 'no' } }), 'kafka.tls.verify must be true or false'],
  [kafka({ tls: { ca: 'missing.pem' } }), 'kafka.tls.ca names no file that can be read (ENOENT)'],
  [kafka({ tls: { ca: 'store.jks' } }), 'kafka.tls.ca names a file that is not PEM'],
  [kafka({ tls: { cert: 'cert.pem' } }), 'kafka.tls needs both cert and key'],
  [kafka({ sasl: { mechanism: 'gssapi', username: 'a', password: 'b' } }), 'kafka.sasl.mechanism must be plain,'],
  [kafka({ sasl: { username: 'a', password: 'b' } }), 'kafka.sasl.mechanism is missing'],
])('the top-level settings %j are refused', (settings, problem) => {
  const message = refusal(yamlWith({}, settings), { EMPTY: '' }, { 'store.jks': 'binary', 'cert.pem': '-----BEGIN X' });
  expect(message).toContain(`: ${problem}`);
  expect(message).toMatch(/^trueup.yaml:\d+: .*[.?]$/);
});

test('names that only Postgres forbids are fine in ClickHouse', () => {
  const { columns } = load(yamlWith({ ...column('xmin'), ...into({ engine: 'clickhouse' }) })).pipelines[0].definition;
  expect(columns[1].name).toBe('xmin');
});

test.each([
  ['orders', 'orders'],
  ['orders', 'orders_live'],
  ['shop.orders_marker', 'shop.orders'],
])('two pipelines may not write %s and %s', (first, second) => {
  const pipelines = { a: { ...PIPELINE, ...into({ table: first }) }, b: { ...PIPELINE, ...into({ table: second }) } };
  expect(refusal(stringify({ pipelines }))).toContain('pipelines.b.into.table clashes with pipelines.a');
});

test.each(['--once', 'a b', 'a\nb', '', 'p'.repeat(49)])('a pipeline may not be called %j', (name) => {
  expect(refusal(stringify({ pipelines: { [name]: PIPELINE } }))).toMatch(/^trueup.yaml:2: \S.* needs another name/);
});

describe('the file', () => {
  test('a missing one says how to get one, and a folder is named as one', () => {
    const file = save('');
    expect(() => loadConfig(`${file}.missing`, {})).toThrow(/--config FILE.*trueup demo/);
    expect(() => loadConfig(dirname(file), {})).toThrow('is a folder');
  });

  test.each<[string, string | Buffer, string]>([
    ['nothing', '# later\n', ':1: The configuration is empty'],
    ['a list', '- a\n', ':1: The configuration must be a mapping'],
    ['no pipelines', 'pipelines: {}\n', ':1: pipelines is empty'],
    ['UTF-32', Buffer.from('fffe000061000000', 'hex'), 'is UTF-32'],
    ['Latin-1', Buffer.from('a: b\nc: é\n', 'latin1'), ':2: This line is not UTF-8'],
    ['tabs', 'kafka:\n\tbrokers: []\n', ':2: This is not valid YAML. Indent with spaces'],
    ['a no-break space', 'postgres:\u00A0x\nkafka: y\n', ':1: This line has a no-break space'],
    ['two documents', 'a: 1\n---\nb: 2\n', ':2: This is not valid YAML. Remove the ---'],
    ['a bare variable inside brackets', 'kafka: { brokers: [${B}] }\n', 'put a value that holds ${VAR} in quotes'],
    ['a repeated name', `${yamlWith({})}    changelog: upsert\n`, 'pipelines.p has the same name here as on line 6'],
    ['a comma in a type', `${yamlWith({ columns: undefined })}    columns: { id: DECIMAL(10,2) }\n`, 'has a comma in quotes'],
    ['an alias of itself', 'pipelines: &a { <<: *a, p: *a }\n', 'pipelines.p.p is not a setting'],
  ])('one with %s is refused', (_, content, problem) => {
    expect(refusal(content)).toContain(problem);
  });

  test('a damaged one loads or is refused, and never crashes', () => {
    const sound = yamlWith({ batch: { interval: '1s' } }, kafka({ tls: { verify: true } }));
    const edit = fc.tuple(
      fc.nat(sound.length),
      fc.nat(12),
      fc.constantFrom(...':-{}[]"\'\n &*!|?,#%', '', '<<: ', '${', ': ', '? '),
    );
    const file = (edits: [number, number, string][]) =>
      save(edits.reduce((text, [at, cut, put]) => text.slice(0, at) + put + text.slice(at + cut), sound));
    const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      try {
        expect(loadConfig(file(edits), {}).pipelines).not.toEqual([]);
      } catch (error) {
        expect(error).toBeInstanceOf(Refusal);
        expect(String(error)).toMatch(/trueup.yaml:\d+: /);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

test.each([
  'postgres: mysql://me:hunter2@db',
  'postgres:postgres://me:hunter2@db',
  'postgres://me:hunter2@db: x',
  'postgres: [postgres://me:hunter2@db]',
  'postgres: "postgres://me:hunter2@db',
  'postgres: postgres://me:${hunter2@db',
  'postgres: ${SECRET}',
  'clickhouse: http://me:hunter2/x@ch',
  'kafka: { brokers: [me:hunter2@a:1] }',
  'kafka: { brokers: [a:1], tls: { ca: hunter2 } }',
  'kafka: { sasl: { password:hunter2 } }',
  'kafka: { sasl: { password: a,hunter2 } }',
  'kafka: { sasl: { password: *hunter2 } }',
  'kafka: { sasl: { password: !hunter2 x } }',
  'kafka: { sasl: { mechanism: hunter2 } }',
])('the refusal of %s keeps the secret', (line) => {
  expect(refusal(`${line}\n${yamlWith({})}`, { SECRET: 'hunter2' })).not.toMatch(/hunter2/i);
});
