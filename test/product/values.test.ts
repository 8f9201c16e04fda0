import { describe, expect, test } from 'vitest';
import { whyNoChdb } from '../../store/clickhouse/chdb.js';
import { inProcess } from './in-process.js';
import { ENGINES, HAS_DATABASES, Project, type Engine } from './project.js';

/** For each type, values as they are written in a message, which is also how they are exported. */
const SCALAR_EDGES: Record<string, string[]> = {
  STRING: ['""', '"\\\\N"', '"a\\tb\\nc\\r\\\\"', `"'; --\\"\`{x}$1"`, '"é😀\\u0001\\b\\f"', '" "'],
  BOOLEAN: ['true', 'false'],
  TINYINT: ['-128', '127', '0'],
  SMALLINT: ['-32768', '32767'],
  INT: ['-2147483648', '2147483647', '100'],
  BIGINT: ['"-9223372036854775808"', '"9223372036854775807"', '"9007199254740993"'],
  FLOAT: ['3.4028235e+38', '1e-45', '0.1', '"NaN"', '"-Infinity"'],
  DOUBLE: ['1.7976931348623157e+308', '5e-324', '0.30000000000000004', '"NaN"', '"Infinity"', '0'],
  'DECIMAL(38,10)': ['"9999999999999999999999999999.9999999999"', '"-0.0000000001"', '"100.0000000000"', '"0.0000000000"'],
  'DECIMAL(38,0)': ['"-99999999999999999999999999999999999999"', '"1000"'],
  'DECIMAL(3,3)': ['"-0.999"', '"0.500"'],
  DATE: ['"1900-01-01"', '"2299-12-31"', '"1969-12-31"', '"2024-02-29"'],
  'TIMESTAMP(0)': ['"1900-01-01T00:00:00"', '"2026-03-08T02:30:00"', '"2020-10-10T10:10:10"'],
  'TIMESTAMP(6)': ['"1969-12-31T23:59:59.999999"', '"2299-12-31T23:59:59.999999"', '"1900-01-01T00:00:00.000001"'],
  'TIMESTAMP_LTZ(3)': ['"1970-01-01T00:00:00.000Z"', '"1969-12-31T23:59:59.500Z"', '"2026-11-01T06:30:00.100Z"'],
  'CHAR(3)': ['"a"', '"a  "', '"😀\\t\\\\"', '""'],
  BYTES: ['""', '"AA=="', '"//4ACglc"', '"XE4="', `"${'/+9A'.repeat(40)}"`],
  'TIME(0)': ['"00:00:00"', '"23:59:59"'],
  'TIME(6)': ['"00:00:00.000001"', '"23:59:59.999999"', '"02:30:00.000000"'],
  'INTERVAL YEAR TO MONTH': ['-2147483648', '2147483647', '0', '-13'],
  'INTERVAL DAY TO SECOND': ['-999999999999999', '999999999999999', '0', '-1', '2592000000'],
};

const NESTED_EDGES: Record<string, string[]> = {
  'ARRAY<STRING>': ['[]', '[null]', '[""]', '["NULL","\\\\N","a,b","{c}","]","\\"","?\\"x\\""]', '["\\t\\n\\\\"," é😀 "]'],
  'ARRAY<BYTES>': ['[]', '[""]', '[null,"AA=="]'],
  'ARRAY<FLOAT>': ['[0,-0.0,"NaN","-Infinity",1e-45,3.4028235e+38,7.0385307e-26,7.0385313e-26]'],
  'ARRAY<ARRAY<BIGINT>>': ['[]', '[[]]', '[null]', '[[null]]', '[["9223372036854775807"],[],null,["1","2"]]'],
  'MAP<STRING, MAP<INT, DOUBLE>>': [
    '{}',
    '{"":{}}',
    '{"":null}',
    '{"__proto__":{"10":-0.0,"2":5e-324},"\uffff":{"-1":null},"😀":{"0":"NaN"}}',
  ],
  'MULTISET<TIMESTAMP_LTZ(3)>': ['{}', '{"1969-12-31T23:59:59.500Z":2,"2026-11-01T06:30:00.000Z":1}'],
  'ROW<a ROW<b STRING>, f FLOAT, d DECIMAL(38,2)>': [
    '{"a":null,"f":null,"d":null}',
    '{"a":{"b":null},"f":3.4028235e+38,"d":"100.00"}',
    '{"a":{"b":""},"f":1e-45,"d":"999999999999999999999999999999999999.99"}',
  ],
  [`${'ROW<r ARRAY<'.repeat(8)}INT${'>>'.repeat(8)}`]: [`${'{"r":['.repeat(8)}1${']}'.repeat(8)}`, '{"r":[null,{"r":[]}]}'],
};
const EDGES = { ...SCALAR_EDGES, ...NESTED_EDGES };

const TYPES = Object.keys(EDGES);
const COLUMNS = Object.fromEntries(TYPES.map((type, c) => [`c${c}`, type]));
// The last row is all NULL.
const LINES = Array.from({ length: 7 }, (_, r) => `{${TYPES.map((type, c) => `"c${c}":${EDGES[type][r] ?? null}`).join()}}`);
const signed = (line: string, isAdd: boolean) => `${line.slice(0, -1)},"add":${isAdd}}`;
const FLAGGED = { from: { file: 'in.jsonl' }, format: { type: 'json', flag: { field: 'add', true_means: 'add' } } };

const SHAPES = [
  { name: 'every scalar in the key', changelog: 'retract', key: Object.keys(SCALAR_EDGES).map((_, c) => `c${c}`) },
  { name: 'one column in the key', changelog: 'retract', key: ['c0'] },
  { name: 'no key', changelog: 'retract', key: undefined },
  { name: 'an upsert changelog', changelog: 'upsert', key: ['c0', 'c7', 'c8', 'c13'] },
];

describe.skipIf(!HAS_DATABASES)('the extremes of every type', () => {
  test.each(SHAPES)(
    'come back exactly, match the other engine as a source, and are retracted, with $name',
    async ({ changelog, key }) => {
      const project = await Project.onServers();
      const pipeline = (engine: Engine, other: Engine) => ({
        ...FLAGGED,
        changelog,
        key,
        columns: COLUMNS,
        into: { engine, table: 'edges' },
        audit: { source: { [other]: project.settings[other], query: 'SELECT * FROM edges_live; -- all of it' } },
      });
      project.configure({ postgres: pipeline('postgres', 'clickhouse'), clickhouse: pipeline('clickhouse', 'postgres') });
      await inProcess(project, async (trueup) => {
        for (const [isAdd, rows] of [
          [true, LINES],
          [false, []],
        ] as const) {
          project.append(
            'in.jsonl',
            LINES.map((line) => signed(line, isAdd)),
          );
          for (const engine of ENGINES) expect(await trueup.run(engine)).toEqual({ records: LINES.length, deadLetters: 0 });
          for (const engine of ENGINES) {
            expect(await trueup.rows(engine)).toEqual(rows.toSorted());
            expect(await trueup.audit(engine)).toMatchObject({
              verdict: 'match',
              tableRows: rows.length,
              sourceRows: rows.length,
            });
          }
        }
      });
    },
  );

  test.each(ENGINES)('%s keeps -0 apart from 0, and a deleted key needs no value for a NOT NULL column', async (engine) => {
    const columns = {
      k: 'INT NOT NULL',
      x: 'DOUBLE NOT NULL',
      d: 'DATE NOT NULL',
      s: 'STRING NOT NULL',
      r: 'ROW<a ARRAY<BYTES NOT NULL> NOT NULL, m MAP<INT, TIME>> NOT NULL',
    };
    const project = await Project.onServers();
    project.configure({ p: { ...FLAGGED, changelog: 'upsert', key: ['k'], columns, into: { engine, table: 'p' } } });
    const lines = ['0', '-0.0', '1'].map((x, k) => `{"k":${k},"x":${x},"d":"2026-01-01","s":"","r":{"a":[""],"m":{}}}`);
    await inProcess(project, async (trueup) => {
      project.append(
        'in.jsonl',
        lines.map((line) => signed(line, true)),
      );
      await trueup.run('p');
      project.append('in.jsonl', [{ k: 2, add: false }]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines.slice(0, 2));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('nanoseconds stay in ClickHouse, and are cut in Postgres with a warning, by the connector and the auditor alike', async () => {
    const project = await Project.onServers();
    const pipeline = { ...FLAGGED, changelog: 'retract', columns: { t: 'TIMESTAMP(9)' } };
    project.configure({
      clickhouse: { ...pipeline, into: { engine: 'clickhouse', table: 'fine' } },
      postgres: {
        ...pipeline,
        into: { engine: 'postgres', table: 'fine' },
        audit: { source: { clickhouse: project.settings.clickhouse, query: 'SELECT t FROM fine_live' } },
      },
    });
    project.append('in.jsonl', [{ t: '2261-12-31 23:59:59.999999999', add: true }]);
    expect((await project.demand('run', '--once')).log).toMatch(/column t is TIMESTAMP\(9\), and Postgres keeps 6 digits/);
    expect(await project.json('export', 'clickhouse')).toEqual([{ t: '2261-12-31T23:59:59.999999999' }]);
    expect(await project.json('export', 'postgres')).toEqual([{ t: '2261-12-31T23:59:59.999999000' }]);
    expect(await project.json('audit', '--json')).toMatchObject([{ verdict: 'match' }, { verdict: 'match' }]);
  });

  test.each(ENGINES)('%s takes names that its statements also use', async (engine) => {
    const names = ['count', 'row', 'sign', 'hash', 'deleted', 'c0', 't', 'v', 'key_text', 'a.b', `\`"'\\`];
    const project = await Project.onServers();
    const pipeline = (changelog: string, table: string) => ({
      ...FLAGGED,
      changelog,
      key: names.slice(0, 3),
      columns: Object.fromEntries(names.map((name) => [name, 'INT'])),
      into: { engine, table },
    });
    project.configure({ retract: pipeline('retract', 'v'), upsert: pipeline('upsert', 'excluded') });
    const line = JSON.stringify(Object.fromEntries(names.map((name, c) => [name, c])));
    project.append('in.jsonl', [signed(line, true)]);
    await inProcess(project, async (trueup) => {
      for (const name of ['retract', 'upsert']) {
        await trueup.run(name);
        expect(await trueup.rows(name)).toEqual([line]);
        expect(await trueup.audit(name)).toMatchObject({ verdict: 'match' });
      }
    });
  });
});

test.for(ENGINES)('the extremes of every type come back exactly from embedded %s', async (engine, { skip }) => {
  skip(engine === 'clickhouse' && (await whyNoChdb()) !== undefined, 'chdb is not installed');
  const pipelines = SHAPES.map(({ changelog, key }, n) => [
    `p${n}`,
    { ...FLAGGED, changelog, key, columns: COLUMNS, into: { engine, table: `p${n}` } },
  ]);
  const project = new Project().configure(Object.fromEntries(pipelines));
  project.append('in.jsonl', [...LINES.map((line) => signed(line, true)), signed(LINES[0], false)]);
  await inProcess(project, async (trueup) => {
    for (const name of Object.keys(Object.fromEntries(pipelines))) {
      await trueup.run(name);
      expect(await trueup.rows(name)).toEqual(LINES.slice(1).sort());
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match' });
    }
  });
});
