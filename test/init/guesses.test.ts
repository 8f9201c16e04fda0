import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Project, type Row } from '../product/project.js';
import { counting, debezium, flagged, job, long, range, type Step, type Written } from '../sample/jobs.js';
import { fromMessages } from './initialising.js';

const json = (it: unknown) => JSON.stringify(it);
const steps = job(30, 200);
const marked = (mark: (adds: boolean, i: number) => Row) => steps.map(({ row, adds }, i) => json({ ...row, ...mark(adds, i) }));
const RETRACT = { changelog: 'retract', key: ['k'], columns: { k: 'STRING', n: 'BIGINT' } };
const flag = (field: string, means: string) => ({ type: 'json', flag: { field, true_means: means } });

async function guessOf(written: readonly Written[]) {
  const { pipeline, said } = await fromMessages(written);
  expect(said).not.toMatch(/"level":40/);
  const { format, changelog, key, columns, read } = pipeline;
  return { format, changelog, key, columns, ...(read && { read }) };
}

describe('format and polarity', () => {
  test.each<[string, Written[], unknown]>([
    ['true adds', steps.map(flagged), flag('flag', 'add')],
    ['true retracts', marked((adds) => ({ flag: !adds })), flag('flag', 'retract')],
    ['a flag of any name', marked((adds) => ({ gone: String(!adds) })), flag('gone', 'retract')],
    ['a flag, out of order', marked((adds) => ({ flag: adds })).reverse(), flag('flag', 'add')],
    ['a tuple', steps.map(({ row, adds }) => json([!adds, row])), { type: 'tuple-json', true_means: 'retract' }],
    ['Pathway', marked((adds, time) => ({ diff: adds ? 1 : -1, time })), { type: 'json', weight: { field: 'diff' } }],
    [
      'Delta',
      marked((adds, i) => ({ _change_type: adds ? 'insert' : 'delete', _commit_version: i })),
      {
        type: 'json',
        op: { field: '_change_type', add: ['insert', 'update_postimage'], retract: ['update_preimage', 'delete'] },
      },
    ],
    ['Materialize', steps.map((it) => debezium(it).replace(/,"op":"."/, '')), 'debezium-json'],
    ['changelog-json', steps.map(({ row, adds }) => json({ data: row, op: adds ? '+U' : '-U' })), 'changelog-json'],
    [
      'CSV with a header',
      ['action;k;n', ...steps.map(({ row, adds }) => `${adds ? 'ADD' : 'RETRACT'};${row.k};${row.n}`)],
      'action-csv',
    ],
    ['a dump given as a file', steps.map((it) => ({ value: debezium(it) })), 'debezium-json'],
  ])('%s', async (_, written, format) => {
    expect(await guessOf(written)).toEqual({ ...RETRACT, format });
  });

  test('a boolean and a weight that are data stay columns', async () => {
    const rows = range(300).map((i) =>
      json({ city: `c${i % 3}`, flag: i % 7 < 3, failed: i % 10 === 9, weight: (i % 5) - 1, at: i }),
    );
    expect(await guessOf(rows)).toMatchObject({ format: 'json', changelog: 'retract', key: [] });
  });

  test.each([
    ['update', (k: number) => [`ADD,k${k},null,1`, `RETRACT,k${k},1,2`, `RETRACT,k${k},2,null`]],
    ['remove', (k: number) => [`ADD,k${k},0,1`, `RETRACT,k${k},1,0`]],
  ])('change-csv whose RETRACT means %s', async (means, lines) => {
    const format = { type: 'change-csv', retract_means: means };
    expect(await guessOf(range(20).flatMap(lines))).toMatchObject({ format, changelog: 'upsert', key: ['key'] });
  });

  test('the serdes and windows of Kafka Streams', async () => {
    // Every byte is ASCII, which a dump can hold.
    const time = long(0x01_70_00_00_00_00);
    const windowed = (...times: Buffer[]) =>
      range(30).map((n) => ({ key: Buffer.concat([Buffer.from(`k${n}`), ...times]), value: long(n) }));
    const serdes = { type: 'kafka-streams', key: 'string', value: 'long' };
    expect(await guessOf(windowed())).toMatchObject({ format: serdes, columns: { key: 'STRING', value: 'BIGINT' } });
    expect(await guessOf(windowed(time))).toMatchObject({
      format: { ...serdes, windowed: 'time' },
      key: ['key', 'window_start'],
    });
    expect((await guessOf(windowed(time, time))).format).toEqual({ ...serdes, windowed: 'session' });
  });

  test('each source table gets a pipeline, unless one is named', async () => {
    const written = range(40).map((id) =>
      json({ database: 'shop', table: id % 2 ? 'a' : 'b', type: 'insert', data: { id }, primary_key_columns: ['id'] }),
    );
    const { pipelines } = (await fromMessages(written)).settings;
    expect(pipelines).toMatchObject({
      a: { format: { table: 'shop.a' }, changelog: 'upsert', key: ['id'] },
      b: { format: { table: 'shop.b' } },
    });
    expect(Object.keys((await fromMessages(written, { table: 'b' })).settings.pipelines)).toEqual(['b']);
    await expect(fromMessages(written.slice(0, 1), { table: 'a' })).rejects.toThrow('no table a. It has shop.b');
  });

  test.each([
    [JSON.stringify(steps, null, 1).split('\n'), /jq -c/],
    [[json(steps)], /JSON document.*jq -c/],
    [['<a/>', '<b/>'], /no format that trueup reads/],
    [[], /no records yet/],
  ])('what cannot be read is refused, and nothing is written', async (written, problem) => {
    const project = new Project();
    await expect(fromMessages(written, {}, project)).rejects.toThrow(problem);
    expect(readdirSync(project.folder)).toEqual(['in']);
  });
});

describe('kind and key', () => {
  const adds = steps.filter((it) => it.adds);
  const widened = (more: (step: Step) => Row) => steps.map((it) => debezium({ ...it, row: { ...more(it), ...it.row } }));
  const removing = counting(range(300).map((i) => (i % 7 === 6 ? ~(i % 20) : i % 20)));
  const materialised = removing.filter((it, i) => it.adds || removing[i + 1]?.row.k !== it.row.k);

  test.each<[string, Written[], string, string[]]>([
    [
      'a total that is unique too',
      widened(({ row }) => ({ total: Number(row.n) * 1000 + Number(String(row.k).slice(1)) })),
      'retract',
      ['k'],
    ],
    ['repeated rows', steps.map((it) => debezium({ ...it, row: { n: it.row.n } })), 'retract', []],
    ['an upsert materializer', materialised.map(debezium), 'upsert', ['k']],
    [
      'removals that are only a key',
      removing.map((it) => debezium(it.adds ? it : { ...it, row: { k: it.row.k } })),
      'upsert',
      ['k'],
    ],
    [
      'a key that only the message has',
      adds.map(({ row }) => ({ key: json({ k: row.k }), value: json({ n: row.n }) })),
      'upsert',
      ['k'],
    ],
    [
      'a bare key and a tombstone',
      [
        { key: 'a', value: '{"n":1}' },
        { key: 'a', value: null },
      ],
      'upsert',
      ['key'],
    ],
    [
      'events that are keyed by user',
      range(50).map((id) => ({ key: `u${id % 3}`, value: json({ id, user: `u${id % 3}` }) })),
      'retract',
      ['id'],
    ],
    ['flattened Debezium', adds.map(({ row }) => json({ id: row.k, n: row.n, __deleted: 'false', __lsn: 1 })), 'upsert', ['id']],
  ])('%s', async (_, written, changelog, key) => {
    expect(await guessOf(written)).toMatchObject({ changelog, key });
  });

  test('a truncate is applied', async () => {
    const { pipeline } = await fromMessages([...steps.map(debezium), '{"before":null,"after":null,"op":"t"}']);
    expect(pipeline.on_truncate).toBe('apply');
  });
});

describe('types', () => {
  test('have room for more than was seen, and hold all that was', async () => {
    const cases: [string, ...string[]][] = [
      ['BIGINT', '1', '-9223372036854775808'],
      ['DECIMAL(38,15)', '1', '18446744073709551615'],
      ['DECIMAL(29,9)', '1E+2', '0.25'],
      ['DOUBLE', '1.5', '"NaN"'],
      ['DOUBLE', '1.5', '1.0E15'],
      ['DOUBLE', '1.5', '0.30000000000000004'],
      ['STRING', '"007"', '"12"'],
      ['STRING', '1', '"one"'],
      ['STRING', 'null', 'null'],
      ['STRING', '"2025-02-28"', '"2025-02-30"'],
      ['BOOLEAN', 'true', 'null'],
      ['DATE', '"2025-03-01"', 'null'],
      ['TIME(6)', '"10:00:00"', 'null'],
      ['TIMESTAMP(9)', '"2025-03-01 10:00:00"', '"2025-03-01T10:00:00.1234567"'],
      ['TIMESTAMP_LTZ(6)', '"2025-03-01 10:00:00Z"', '"2025-03-01T10:00:00+01:00"'],
      ['ARRAY<BIGINT>', '[]', '[1,null]'],
      ['MAP<STRING, BIGINT>', '{"a":1}', '{"b":2}'],
      ['ROW<`a` BIGINT, `b c` ARRAY<STRING>>', '{"a":1,"b c":["x"]}', '{"a":null,"b c":[]}'],
    ];
    const rows = [1, 2].map((r) => `{${cases.map((it, c) => `"c${c}":${it[r]}`).join()}}`);
    expect(Object.values((await guessOf(rows)).columns)).toEqual(cases.map(([type]) => type));
  });

  test('leave out a field that none holds, and say so', async () => {
    const { pipeline, said } = await fromMessages(['{"a":1,"b":[1],"":1}', '{"a":2,"b":{"c":1}}']);
    expect(pipeline.columns).toEqual({ a: 'BIGINT' });
    expect(said).toMatch(/WARNING: a field whose name is empty.*\n.*WARNING: no type holds the values of the field b/);
  });

  test("come from Connect's schema where there is one, and are then no guess", async () => {
    const fields = [
      { field: 'id', type: 'int32' },
      { field: 'paid', type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '4' } },
      { field: 'at', type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
      { field: 'days', type: 'array', items: { type: 'int32', name: 'io.debezium.time.Date' } },
    ];
    const schema = { type: 'struct', fields: [{ field: 'after', type: 'struct', fields }] };
    const payload = { after: { id: 1, paid: 'EtaH', at: 1, days: [1] }, op: 'r', source: { table: 't' } };
    const { text, said, pipeline } = await fromMessages([{ key: '{"id":1}', value: json({ schema, payload }) }]);
    expect(pipeline.columns).toEqual({ id: 'INT', paid: 'DECIMAL(38,4)', at: 'TIMESTAMP(6)', days: 'ARRAY<DATE>' });
    expect(pipeline).toMatchObject({ changelog: 'upsert', key: ['id'] });
    expect(text + said).not.toMatch(/# GUESS|rejected/);
  });

  test("read a spreadsheet's spellings only where there is one way to", async () => {
    const { columns, read } = await guessOf(['action;sum;day;either;zip', 'ADD;1.234,5;31.01.2026;01/02/2026;01234']);
    expect(columns).toEqual({ sum: 'DECIMAL(29,9)', day: 'DATE', either: 'STRING', zip: 'STRING' });
    expect(read).toEqual({ sum: { as: 'decimal-comma' }, day: { as: 'day-first' } });
  });
});

test("Canal's blobs and geometries are bytes", async () => {
  const mysqlType = { id: 'int', b: 'varbinary(8)', c: 'MEDIUMBLOB', g: 'point', t: 'text' };
  const row = (id: number) => ({ id: String(id), b: 'user_123', c: 'ÿ', g: '\0\x01', t: 'a' });
  const { columns, read } = await guessOf(range(30).map((id) => json({ data: [row(id)], mysqlType, type: 'INSERT' })));
  expect(columns).toEqual({ id: 'BIGINT', b: 'BYTES', c: 'BYTES', g: 'BYTES', t: 'STRING' });
  expect(read).toEqual({ b: { as: 'latin-1' }, c: { as: 'latin-1' }, g: { as: 'latin-1' } });
});
