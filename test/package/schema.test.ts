import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { configurationSchema } from '../../build/json-schema.js';
import { childrenOf, helpAt, settingsOf } from '../../cli/config/outline.js';
import { CONFIGURATION, PIPELINE as SETTINGS } from '../../cli/config/schema.js';
import { schemaLine } from '../../cli/init/schema-line.js';
import { load, PIPELINE, refusal, yamlWith } from '../config/loading.js';
import { temporaryFolder } from '../servers/cleanup.js';
import { blocksOf, filesNamed, read } from './manual.js';

const schema = JSON.parse(configurationSchema());
const validate = new Ajv({ strict: true, allErrors: true }).compile(schema);

const faultsOf = (value: unknown) => (validate(value) ? [] : validate.errors!.map((it) => `${it.instancePath} ${it.message}`));
/** As an editor reads it: with numbers and booleans, and with aliases and `<<` resolved. */
const edited = (yaml: string) => parse(yaml, { merge: true });

const isOf = (section: typeof SETTINGS | typeof CONFIGURATION, part: object) =>
  Object.keys(part).some((name) => childrenOf(section).has(name));

/** Puts a part that a page shows into a whole configuration. Nothing comes of a block that is for another program. */
function completed(part: Record<string, object>): object[] {
  const whole = (pipelines: Record<string, object>, top = {}) => [
    { ...top, pipelines: Object.fromEntries(Object.entries(pipelines).map(([name, it]) => [name, { ...PIPELINE, ...it }])) },
  ];
  if (isOf(CONFIGURATION, part)) return whole((part.pipelines as typeof part) ?? { p: {} }, part);
  if (isOf(SETTINGS, part)) return whole({ p: part });
  if (Object.keys(part).some((name) => name in SETTINGS.shape.audit.unwrap().shape)) return whole({ p: { audit: part } });
  return Object.values(part).some((it) => it && 'changelog' in Object(it)) ? whole(part) : [];
}

test('the schema accepts every configuration of the manual and the examples', () => {
  const shown = filesNamed(/\.md$/).flatMap((page) =>
    blocksOf(page, 'yaml').flatMap((block) => completed(edited(block) ?? {}).map((value) => ({ file: page, value }))),
  );
  const examples = filesNamed(/^trueup\.yaml$/).map((file) => ({ file, value: edited(read(file)) }));
  expect(shown.length).toBeGreaterThan(15);
  expect(examples.length).toBeGreaterThan(4);
  expect([...shown, ...examples].flatMap(({ file, value }) => faultsOf(value).map((it) => `${file}: ${it}`))).toEqual([]);
});

test('it accepts the unusual spellings that trueup does', () => {
  const yaml = `
    postgres: \${URL}
    http: { listen: 9000, token: 12345678901234567890 }
    kafka:
      brokers: a:1,b:2
      tls: \${YES}
      sasl: { mechanism: SCRAM-SHA-256, username: true, password: 007 }
    pipelines:
      first: &first
        from: { topic: 2025, start: 2025-01-31T08:00:00Z }
        format: { type: json, op: { field: op, add: [1, true], retract: [] } }
        changelog: \${KIND}
        columns: &columns { id: BIGINT, 1: '\${TYPE}' }
        into: &into { engine: postgres, table: a, create: 'false' }
        batch: { records: '\${COUNT}', hold: 0, interval: '\${COUNT}ms' }
        audit: { max_unsettled: '10', every: 1.5 h }
      second:
        <<: *first
        columns: { <<: *columns, more: INT }
        into: { <<: [*into], table: b }`;
  const env = { URL: 'postgres://db', YES: 'true', KIND: 'retract', TYPE: 'INT', COUNT: '5' };
  expect(load(yaml, env).pipelines).toHaveLength(2);
  expect(faultsOf(edited(yaml))).toEqual([]);
});

test.each<[string, object, object?]>([
  ['', {}, { postgress: 'postgres://db' }],
  ['/postgres', {}, { postgres: 'db:5432' }],
  ['/postgres', {}, { postgres: '$DATABASE_URL' }],
  ['/kafka', {}, { kafka: { group: 'g' } }],
  ['/kafka', {}, { kafka: '${KAFKA}' }],
  ['/http/token', {}, { http: { token: 'short' } }],
  ['/pipelines/p', { changelog: undefined }],
  ['/pipelines/p', { every: '15m' }],
  ['/pipelines/p/changelog', { changelog: 'retraction' }],
  ['/pipelines/p/changelog', { changelog: 'RETRACT' }],
  ['/pipelines/p/format', { format: 'debezium' }],
  ['/pipelines/p/format/flag', { format: { type: 'json', flag: { field: 'f' } } }],
  ['/pipelines/p/key', { key: 'id' }],
  ['/pipelines/p/sum', { sum: [] }],
  ['/pipelines/p/columns', { columns: {} }],
  ['/pipelines/p/columns', { columns: ['id'] }],
  ['/pipelines/p/columns/id', { columns: { id: null } }],
  ['/pipelines/p/into/engine', { into: { engine: 'mysql', table: 't' } }],
  ['/pipelines/p/into/create', { into: { ...PIPELINE.into, create: 'no' } }],
  ['/pipelines/p/batch/records', { batch: { records: 0 } }],
  ['/pipelines/p/batch/interval', { batch: { interval: 0 } }],
  ['/pipelines/p/audit/every', { audit: { every: 15 } }],
  ['/pipelines/p/audit/every', { audit: { every: '15min' } }],
  ['/pipelines/p/audit', { audit: null }],
])('it marks the mistake at "%s" in %j %j, which trueup refuses', (path, pipeline, top) => {
  const yaml = yamlWith(pipeline, top);
  expect(refusal(yaml, { KAFKA: 'a:1' })).toContain('trueup.yaml:');
  expect(faultsOf(edited(yaml)).map((it) => it.split(' ')[0])).toContain(path);
});

test('it has the help of every setting, and its default', () => {
  const at = (path: string) =>
    path.split('.').reduce((parent, name) => {
      const mapping = [parent, ...(parent.anyOf ?? [])].find(({ type }) => type === 'object');
      return name === '*' ? mapping.additionalProperties : mapping.properties[name];
    }, schema);
  for (const path of settingsOf(CONFIGURATION)) expect(at(path).description, path).toBe(helpAt(CONFIGURATION, path.split('.')));
  expect(['timeouts.request', 'pipelines.*.on_truncate'].map((path) => at(path).default)).toEqual(['2m', 'stop']);
});

test('init names the schema only where it is installed, by a path from the configuration', () => {
  const folder = temporaryFolder('schema');
  const [file, installed] = [join(folder, 'a/b/trueup.yaml'), join(folder, 'node_modules/trueup/dist/schema.json')];
  expect(schemaLine(file)).toEqual([]);
  mkdirSync(dirname(installed), { recursive: true });
  writeFileSync(installed, '{}');
  expect(schemaLine(file)).toEqual(['# yaml-language-server: $schema=../../node_modules/trueup/dist/schema.json']);
});
