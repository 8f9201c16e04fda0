import { describe, expect, test } from 'vitest';
import { inProcess } from './in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, type Engine, type Row } from './project.js';

const COLUMNS = {
  id: 'INT NOT NULL',
  b: 'BYTES',
  i: 'INTERVAL DAY',
  xs: 'ARRAY<STRING>',
  m: 'MAP<INT, ARRAY<FLOAT>>',
  r: 'ROW<n INT, d DATE, at TIMESTAMP_LTZ(3), b BYTES>',
};
const ROW = {
  b: '/w==',
  i: 30 * 86_400_000,
  xs: ['a', 'b'],
  m: { 1: [0.1], 2: [] },
  r: { n: 1, d: '2026-03-01', at: '2026-03-01T10:00:00.5Z', b: '/w==' },
};

const BASE = { from: { file: 'in.jsonl' }, format: 'debezium-json', changelog: 'retract', key: ['id'] };
const configure = (project: Project, engine: Engine, more: object = {}) =>
  project.configure({ p: { ...BASE, columns: COLUMNS, into: { engine, table: 'p' }, ...more } });

const EDITS: Record<Engine, string[]> = {
  postgres: [
    `b = '\\xff00'`,
    `i = '1 month'`,
    `i = i + '1 microsecond'`,
    `xs = '{b,a}'`,
    `xs = ARRAY['a","b']`,
    `xs = '{{a,b}}'`,
    `xs = '[0:1]={a,b}'`,
    `xs = '{a,b,NULL}'`,
    `m = m || '{"2": null}'`,
    `m = m || '{"2": {}}'`,
    `m = m || '{"x": []}'`,
    `m = m || '{"1": [1e300]}'`,
    `m = m || '{"1": ["0.1"]}'`,
    `m = 'null'`,
    `r = '[]'`,
    `r = r || '{"n": "1"}'`,
    `r = r || '{"n": 1.5}'`,
    `r = r || '{"more": null}'`,
    `r = r || '{"at": "2026-03-01T10:00:00.5"}'`,
    `r = r || '{"d": "2026-13-45", "b": "?"}'`,
    `r = r - 'n'`,
  ],
  clickhouse: [
    `b = unhex('ff00')`,
    `i = toIntervalMillisecond(1)`,
    `xs = CAST(['a","b'], 'Array(Nullable(String))')`,
    `xs = NULL`,
    `m = CAST(map(1, [0.1], 2, NULL), 'Map(Int32, Variant(Array(Nullable(Float32))))')`,
    `r = NULL`,
  ].map((edit) => edit.replace('[0.1]', `CAST([0.1], 'Array(Nullable(Float32))')`)),
};

const SOURCES: Record<Engine, Record<keyof typeof COLUMNS, string>> = {
  postgres: {
    id: '1',
    b: `'\\xff'::bytea`,
    i: `interval '30 days'`,
    xs: `ARRAY['a', 'b']::varchar[]`,
    m: `json_build_object(2, '{}'::real[], 1, ARRAY[0.10])`,
    r: `(SELECT to_jsonb(f) FROM (SELECT '\\xff'::bytea AS b, 1 AS n, date '2026-03-01' AS d, timestamptz '2026-03-01 10:00:00.5Z' AS at) f)`,
  },
  clickhouse: {
    id: '1',
    b: `unhex('ff')`,
    i: '30 * 86400000',
    xs: `[toLowCardinality('a'), 'b']`,
    m: `map(2, [], 1, [toDecimal32('0.1', 3)])`,
    r: `(1, toDate('2026-03-01'), toDateTime64('2026-03-01 19:00:00.5', 6, 'Asia/Tokyo'), unhex('ff'))`,
  },
};
const UNSOUND: Record<Engine, Row[]> = {
  postgres: [{ b: `'/w=='::text` }, { xs: `'a'::text` }, { r: 'ROW(1, 2)' }, { m: 'ARRAY[1]' }],
  clickhouse: [
    { i: 'toIntervalMonth(1)' },
    { m: 'map(1.5, [1])' },
    { r: '(1, today())' },
    { r: `CAST((1, today(), now(), ''), 'Tuple(x Int8, d Date, at DateTime, b String)')` },
  ],
};

describe.skipIf(!HAS_DATABASES).each(ENGINES)('in %s', (engine) => {
  test('an audit tells every edit of a nested value, and export still works', async () => {
    const project = configure(await Project.onServers(), engine);
    const edits = EDITS[engine];
    project.append(
      'in.jsonl',
      [...edits.keys(), -1].map((id) => add({ id, ...ROW })),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      const updates = edits.map(
        (edit, id) => (engine === 'postgres' ? `UPDATE p SET ${edit}` : `UPDATE ${edit}`) + ` WHERE id = ${id}`,
      );
      await project.query(
        engine,
        engine === 'postgres'
          ? `WITH ${updates.map((it, u) => `u${u} AS (${it})`).join()} SELECT`
          : `ALTER TABLE p ${updates.join()} SETTINGS mutations_sync = 2`,
      );
      const { findings } = await trueup.audit('p');
      expect(new Set(findings.map(({ key }) => key.id))).toEqual(new Set(edits.keys()));
      expect((await trueup.rows('p')).map((line) => JSON.parse(line))).toHaveLength(edits.length + 1);
    });
  });

  test("an audit's source may give nested values in its own types, but in none that would have to be guessed at", async () => {
    const project = await Project.onServers();
    await project.query(
      'postgres',
      `ALTER DATABASE "${new URL(project.settings.postgres ?? '').pathname.slice(1)}" SET TimeZone = 'Asia/Kathmandu'`,
    );
    const withSource = (changes: Row) => {
      const query = `SELECT ${Object.entries({ ...SOURCES[engine], ...changes })
        .map(([name, sql]) => `${sql} AS ${name}`)
        .join()}`;
      return configure(project, 'postgres', { audit: { source: { [engine]: project.settings[engine], query } } });
    };
    withSource({}).append('in.jsonl', [add({ id: 1, ...ROW })]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', sourceRows: 1 });
      withSource({ xs: SOURCES[engine].xs.replace('b', 'c') });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', causes: { job: 1 } });
      for (const changes of UNSOUND[engine]) {
        withSource(changes);
        await expect(trueup.audit('p')).rejects.toThrow(`The query gives ${Object.keys(changes)[0]} as`);
      }
    });
  });

  test('a row that was written before its types were widened can be retracted', async () => {
    const types = {
      s: ['CHAR(2)', 'STRING'],
      t: ['TIME(1)', 'TIME(6)'],
      xs: ['ARRAY<INT NOT NULL> NOT NULL', 'ARRAY<DECIMAL(20,2)> NOT NULL'],
      ss: ['ARRAY<VARCHAR(2)> NOT NULL', 'ARRAY<VARCHAR(5)>'],
      r: [
        'ROW<at TIMESTAMP(1), m MAP<INT, DECIMAL(3,1)> NOT NULL> NOT NULL',
        'ROW<at TIMESTAMP(6), m MAP<BIGINT, DECIMAL(9,3)> NOT NULL> NOT NULL',
      ],
    };
    const columns = (n: number) => ({
      id: 'INT',
      ...Object.fromEntries(Object.entries(types).map(([name, own]) => [name, own[n]])),
    });
    const row = { s: 'a', t: '10:00:00.5', xs: [1], ss: ['a'], r: { at: '2026-03-01T10:00:00.5', m: { 1: 0.5 } } };
    const project = configure(await Project.onServers(), engine, { columns: columns(0) });
    project.append('in.jsonl', [add({ id: 1, ...row }), add({ id: 2, ...row })]);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      configure(project, engine, { columns: { ...columns(1), added: 'ARRAY<INT>' } }).append('in.jsonl', [
        retract({ id: 1, ...row }),
      ]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual([
        '{"id":2,"s":"a","t":"10:00:00.500000","xs":["1.00"],"ss":["a"],"r":{"at":"2026-03-01T10:00:00.500000","m":{"1":"0.500"}},"added":null}',
      ]);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('the view needs no setting, and keeps NULL apart from empty', async () => {
    const columns = { id: 'INT', xs: 'ARRAY<INT>' };
    const project = configure(await Project.onServers(), engine, { columns, key: undefined });
    project.append('in.jsonl', [add({ xs: [] }), add({ xs: null }), add({ xs: null }), add({ xs: [null] })]);
    await inProcess(project, (trueup) => trueup.run('p'));
    const rows = await project.query(engine, 'SELECT xs FROM p_live');
    expect(rows.map(({ xs }) => JSON.stringify(xs)).sort()).toEqual(['[]', '[null]', 'null', 'null']);
  });
});

test.skipIf(!HAS_DATABASES)('a Postgres source gives text as its producers read it, with its padding', async () => {
  const project = await Project.onServers();
  const query = `SELECT 1 AS id, 'ab'::char(4) AS c, '{a,NULL}'::char(2)[] AS cs, '10.1.2.3'::inet AS ip, NULL::inet AS none`;
  const columns = { id: 'INT', c: 'CHAR(4)', cs: 'ARRAY<STRING>', ip: 'STRING', none: 'STRING' };
  configure(project, 'postgres', { columns, audit: { source: { postgres: project.settings.postgres, query } } });
  project.append('in.jsonl', [add({ id: 1, c: 'ab  ', cs: ['a ', null], ip: '10.1.2.3' })]);
  await inProcess(project, async (trueup) => {
    await trueup.run('p');
    expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', sourceRows: 1 });
  });
});
