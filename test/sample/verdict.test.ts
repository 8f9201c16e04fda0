import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Format, Meaning } from '../../changelog/format.js';
import type { Definition } from '../../changelog/pipeline.js';
import { judge } from '../../changelog/sample/verdict.js';
import { define, POSTGRES } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { counting, debezium, flagged, job, long, range, sampleOf, type Step, type Written } from './jobs.js';

function verdict(written: readonly Written[], changes: Partial<Definition>, { isLate = false, isWhole = true } = {}) {
  const definition = define({ k: 'STRING', n: 'BIGINT' }, { key: ['k'], ...changes });
  const pipeline = {
    from: { kind: 'file', path: 'in' } as const,
    definition,
    whereIs: (...path: string[]) => `at ${path.join('/')}`,
  };
  const { fault, warning, wanted } = judge(sampleOf(written, isWhole), pipeline, POSTGRES, isLate);
  return { halt: fault && `${fault.problem} ${fault.fix}`, warning, wanted };
}

const QUIET = { halt: undefined, warning: undefined };
const DEBEZIUM = { format: { type: 'debezium-json' } } as const;
const flag = (trueMeans: Meaning): Format => ({ type: 'json', flag: { field: 'flag', trueMeans } });

describe('polarity', () => {
  const dialects: { write(step: Step): string; right: Format; wrong: Format }[] = [
    { write: flagged, right: flag('add'), wrong: flag('retract') },
    {
      write: ({ row, adds }) => JSON.stringify([!adds, row]),
      right: { type: 'tuple-json', trueMeans: 'retract' },
      wrong: { type: 'tuple-json', trueMeans: 'add' },
    },
    {
      write: ({ row, adds }) => JSON.stringify({ ...row, op: adds ? 'in' : 'out' }),
      right: { type: 'json', op: { field: 'op', add: ['in'], retract: ['out'] } },
      wrong: { type: 'json', op: { field: 'op', add: ['out'], retract: ['in'] } },
    },
  ];
  const dialect = fc.constantFrom(...dialects);
  const jobs = fc
    .constantFrom(1, 3, 40, 400)
    .chain((keys) => fc.array(fc.integer({ min: -Math.ceil(keys / 4), max: keys - 1 }), { minLength: 120, maxLength: 400 }))
    .map((events) => counting([...events, 0]));
  const orders = (steps: Step[]) =>
    fc.oneof(
      fc.constant(steps.toReversed()),
      fc.constant(steps.toSorted((a, b) => Number(a.adds) - Number(b.adds))),
      fc.shuffledSubarray(steps, { minLength: steps.length }),
    );
  const spread = (steps: Step[], write: (step: Step) => string, by: number): Written[] =>
    steps.map((step, i) => ({ value: write(step), partition: by === 0 ? Number(step.adds) : i % by }));

  test('a right flag passes in any order and over any partitions', () => {
    const property = fc.property(
      jobs.chain(orders),
      dialect,
      fc.nat(4),
      fc.constantFrom('retract', 'upsert'),
      (steps, it, by, changelog) => {
        const { halt, warning } = verdict(spread(steps, it.write, by), { format: it.right, changelog });
        expect(halt).toBeUndefined();
        if (changelog === 'retract') expect(warning).toBeUndefined();
      },
    );
    fc.assert(property, { seed, numRuns: 100 });
  });

  test('a sample that stops short halts a right flag only once it cannot grow, and a late one never does', () => {
    const property = fc.property(jobs.chain(orders), dialect, fc.nat(300), (steps, it, cut) => {
      const head = verdict(steps.slice(0, cut).map(it.write), { format: it.right }, { isWhole: false });
      if (head.halt) expect(head.wanted).toBe(200_000);
      expect(verdict(steps.slice(cut).map(it.write), { format: it.right }, { isLate: true }).halt).toBeUndefined();
    });
    fc.assert(property, { seed, numRuns: 100 });
  });

  test('a wrong flag halts, on a few hot keys too, however the partitions are interleaved', () => {
    const property = fc.property(
      jobs,
      dialect,
      fc.integer({ min: 1, max: 4 }),
      fc.constantFrom('retract', 'upsert'),
      (steps, it, by, changelog) => {
        const inTurn = range(by).flatMap((p) =>
          steps.filter((_, i) => (i >> 3) % by === p).map((step) => ({ value: it.write(step), partition: p })),
        );
        const written = changelog === 'retract' ? inTurn : steps.map(it.write);
        expect(verdict(written, { format: it.wrong, changelog }).halt).toMatch(/retract a row that was never added.*at format/);
      },
    );
    fc.assert(property, { seed, numRuns: 100 });
  });

  test('partitions that are cut off unevenly do not halt a right flag', () => {
    const steps = job(1, 300).filter(({ adds }, i) => !adds || i < 580);
    const written = steps.map((step) => ({ value: flagged(step), partition: Number(step.adds) }));
    expect(verdict(written, { format: flag('add') }, { isWhole: false })).toMatchObject({ ...QUIET, wanted: 200_000 });
  });

  test('the message counts the evidence and names the setting', () => {
    expect(verdict(counting([...range(40), ...range(5)]).map(flagged), { format: flag('retract') }).halt).toBe(
      '45 of the first 50 records retract a row that was never added, and none would if the flag were flipped. ' +
        'If this producer uses true for "add", set format.flag.true_means: add (at format/flag/true_means)',
    );
  });

  test.each([
    [24, 1],
    [36, 4],
    [40, 3],
    [45, 1],
  ])('a wrong flag halts on %i records that update %i keys', (count, keys) => {
    const written = counting(range(Math.ceil((count + keys) / 2)).map((i) => i % keys)).map(flagged);
    for (const changelog of ['retract', 'upsert'] as const) {
      expect(verdict(written, { format: flag('retract'), changelog }).halt).toContain('true_means: add');
      expect(verdict(written, { format: flag('add'), changelog }).halt).toBeUndefined();
    }
  });

  test('a handful of records is no evidence', () => {
    expect(verdict(counting(range(23)).map(flagged), { format: flag('retract') })).toMatchObject(QUIET);
  });

  test('a wrong flag on a stream that is joined late is a warning', () => {
    const tail = job(20, 400).slice(200).map(flagged);
    expect(verdict(tail, { format: flag('retract') }, { isLate: true }).warning).toMatch(/true_means: add/);
    expect(verdict(tail, { format: flag('add') }, { isLate: true })).toMatchObject(QUIET);
  });

  test('removals that are repeated, or followed by tombstones, say nothing against an upsert flag', () => {
    const written = range(40).flatMap((k) => [
      ...[true, false, false].map((adds) => flagged({ row: { k: `k${k}`, n: 1 }, adds })),
      { key: `k${k}`, value: null },
    ]);
    expect(verdict(written, { format: flag('add'), changelog: 'upsert' })).toMatchObject(QUIET);
  });
});

describe('format', () => {
  const steps = job(9, 30);
  const op = ({ adds }: Step, add: string, retract: string) => (adds ? add : retract);
  const order = ['k', 'n'];
  const formats: [Format, (step: Step) => Written][] = [
    [{ type: 'debezium-json' }, debezium],
    [{ type: 'canal-json' }, (it) => JSON.stringify({ data: [it.row], type: op(it, 'INSERT', 'DELETE') })],
    [{ type: 'maxwell-json' }, (it) => JSON.stringify({ data: it.row, type: op(it, 'insert', 'delete') })],
    [{ type: 'ogg-json' }, (it) => debezium(it).replace(/"op":"."/, `"op_type":"${op(it, 'I', 'D')}"`)],
    [{ type: 'changelog-json' }, (it) => JSON.stringify({ data: it.row, op: op(it, '+I', '-D') })],
    [{ type: 'tuple-json', trueMeans: 'add' }, (it) => JSON.stringify({ f0: it.adds, f1: it.row })],
    [{ type: 'json' }, (it) => JSON.stringify(it.row)],
    [{ type: 'flink-print', order }, (it) => `2> ${op(it, '+I', '-U')}[${it.row.k}, ${it.row.n}]`],
    [{ type: 'action-csv', order }, (it) => `${op(it, 'ADD', 'RETRACT')},${it.row.k},${it.row.n}`],
    [
      { type: 'change-csv', order, retractMeans: 'remove' },
      ({ row, adds }) => (adds ? `ADD,${row.k},0,${row.n}` : `RETRACT,${row.k},${row.n},0`),
    ],
    [{ type: 'kafka-streams', key: 'string', value: 'long' }, ({ row }) => ({ key: String(row.k), value: long(Number(row.n)) })],
  ];

  test.each(formats)('input in %j halts every other format, and is named', (format, write) => {
    for (const [other] of formats) {
      const { halt } = verdict(steps.map(write), {
        format: other,
        changelog: other.type === 'kafka-streams' ? 'upsert' : 'retract',
      });
      if (other === format) expect(halt).toBeUndefined();
      else expect(halt, other.type).toMatch(new RegExp(`Set format: (\\{ type: )?${format.type}\\b`));
    }
  });

  const framed = (it: Step) => Buffer.concat([Buffer.from([0, 0, 0, 0, 7, 4]), Buffer.from(`${it.row.k}\x02\x02`)]);
  const pretty = (value: unknown) => JSON.stringify(value, null, 2).split('\n');
  const dumped = (it: Step, offset: number) => JSON.stringify({ partition: 0, offset, ts: 1, key: null, payload: debezium(it) });
  const rows = steps.map(({ row }) => row);
  test.each<[string, Written[], Partial<Definition>, RegExp]>([
    ['Avro', steps.map(framed), DEBEZIUM, /Set format: avro, or debezium-avro/],
    ['a dump', steps.map(dumped), DEBEZIUM, /from: \{ kcat: PATH \}/],
    ['a dump read as flat rows', steps.map(dumped), {}, /from: \{ kcat: PATH \}/],
    ['a pretty array', pretty(rows), {}, /jq -c/],
    ['a small pretty object', pretty(rows[0]), DEBEZIUM, /jq -c/],
    ['an array on one line', [JSON.stringify(rows)], {}, /jq -c/],
    ['an array with a row on each line', ['[', ...rows.map((row) => `${JSON.stringify(row)},`), '{}', ']'], {}, /jq -c/],
    [
      'wrapped Debezium read as flat rows',
      steps.map((it) => `{"schema":null,"payload":${debezium(it)}}`),
      {},
      /format: debezium-json/,
    ],
    ['fields in another case', rows.map(({ k, n }) => JSON.stringify({ K: k, N: n })), {}, /"K", "N".*letter case/],
    [
      'no format at all',
      range(30).map((i) => `<row id="${i}"/>`),
      DEBEZIUM,
      /cannot be read as debezium-json. At .* not valid JSON/,
    ],
    ['a misnamed flag', rows.map((row) => JSON.stringify({ ...row, adds: true })), { format: flag('add') }, /has no "flag"/],
    [
      'counts read as doubles',
      rows.map(({ k, n }) => ({ key: String(k), value: long(Number(n)) })),
      { format: { type: 'kafka-streams', key: 'string', value: 'double' }, changelog: 'upsert' },
      /value: long/,
    ],
  ])('%s halts with its fix', (_, written, changes, fix) => {
    expect(verdict(written, changes).halt).toMatch(fix);
  });

  test.each<[string, Written[], Partial<Definition>]>([
    ['a handful in another format', steps.slice(0, 23).map(flagged), DEBEZIUM],
    ['values that do not fit', rows.map((row) => debezium({ row: { ...row, n: 'many' }, adds: true })), DEBEZIUM],
    ['a bad half', steps.flatMap((it) => [debezium(it), 'junk']), DEBEZIUM],
    ['rows that are all NULL', range(30).map(() => '{"k":null,"n":null}'), { key: [] }],
    [
      'an envelope that is wanted as a row',
      steps.map(debezium),
      { key: [], columns: define({ op: 'STRING', after: 'ROW<k STRING, n INT>' }).columns },
    ],
  ])('%s does not halt', (_, written, changes) => {
    expect(verdict(written, changes).halt).toBeUndefined();
  });

  test('a flag that plain json would ignore is a warning', () => {
    expect(verdict(steps.map(flagged), {}).warning).toContain('{ type: json, flag: { field: flag, true_means: add } }');
  });
});

describe('retract_means', () => {
  const rounds = (...ends: string[]) => ends.flatMap((end) => range(30).map((k) => end.replace('K', `k${k}`)));
  const under = (retractMeans: 'update' | 'remove', written: Written[]) =>
    verdict(written, { format: { type: 'change-csv', order: ['k', 'n'], retractMeans }, changelog: 'upsert', input: 'file' });

  test.each<['update' | 'remove', string[]]>([
    ['update', ['ADD,K,null,1', 'RETRACT,K,1,2']],
    ['update', ['ADD,K,0,1', 'RETRACT,K,1,2', 'ADD,K,2,3', 'RETRACT,K,3,0']],
    ['remove', ['ADD,K,0,3', 'RETRACT,K,3,0']],
    ['remove', ['ADD,K,null,3', 'RETRACT,K,3,0', 'ADD,K,null,4']],
  ])('%s, as in %j, halts the other', (means, ends) => {
    expect(under(means, rounds(...ends))).toMatchObject(QUIET);
    const { halt } = under(means === 'update' ? 'remove' : 'update', rounds(...ends));
    expect(halt).toContain(`set format.retract_means: ${means} (at format/retract_means)`);
  });

  test.each([
    [['ADD,K,0,3', 'RETRACT,K,3,3']],
    [['ADD,K,0,3', 'RETRACT,K,3,9', 'ADD,K,0,4']],
    [['ADD,K,0,3', 'RETRACT,K,3,null']],
  ])('a removal may end in anything, as in %j', (ends) => expect(under('remove', rounds(...ends))).toMatchObject(QUIET));

  test('counts that may truly fall to 0 are a warning', () => {
    const { halt, warning } = under('update', rounds('ADD,K,null,1', 'RETRACT,K,1,0'));
    expect([halt, warning]).toEqual([undefined, expect.stringContaining('retract_means: remove')]);
  });

  test("the new value is where the file's header has it", () => {
    const written = rounds('ADD,K,3,0', 'RETRACT,K,0,3').map((value) => ({ key: 'action,k,new,old', value }));
    expect(under('remove', written)).toMatchObject(QUIET);
    expect(under('update', written).halt).toContain('retract_means: remove');
  });

  test('a sample of only adds asks for more', () => {
    expect(under('remove', rounds('ADD,K,0,1'))).toEqual({ ...QUIET, wanted: 20_000 });
  });
});

describe("an upsert's key", () => {
  const upsert = (write: (i: number) => Written, changes: Partial<Definition> = {}) =>
    verdict(range(30).map(write), { changelog: 'upsert', ...changes }).halt;

  test('halts if no record has it, and names the fields that are there', () => {
    expect(upsert((i) => `{"K":"k${i}","n":1}`)).toMatch(/column of the key \("k"\).* rows have "K".*at key/);
    expect(upsert((i) => debezium({ row: { K: i, n: 1 }, adds: true }), DEBEZIUM)).toContain('rows have "K"');
    expect(upsert((i) => ({ key: `{"key_k":"k${i}"}`, value: '{"n":1}' }))).toContain('keys have "key_k"');
    expect(upsert(() => '{"n":1}')).toContain('column of the key');
  });

  test.each<[string, (i: number) => Written]>([
    ['always null', (i) => `{"k":null,"n":${i}}`],
    ['in one record', (i) => (i === 29 ? '{"k":"a"}' : '{"n":1}')],
    ["in the message's key", (i) => ({ key: `{"k":"k${i}"}`, value: '{"n":1}' })],
    ['a bare key', (i) => ({ key: `k${i}`, value: '{"n":1}' })],
    ['of another type', () => '{"k":[1],"n":1}'],
  ])('may be %s', (_, write) => expect(upsert(write)).toBeUndefined());
});

describe('kind of changelog', () => {
  const steps = job(12, 120);
  const updates = (before: (row: Step['row']) => unknown) =>
    steps.flatMap((it, i) => {
      if (!it.adds) return [];
      const old = steps[i - 1];
      return old && !old.adds ? JSON.stringify({ before: before(old.row), after: it.row, op: 'u' }) : debezium(it);
    });

  test.each([
    ['adds alone', steps.filter(({ adds }) => adds).map(debezium)],
    ['updates with no old row', updates(() => null)],
    ['updates with only the old key', updates(({ k }) => ({ k }))],
    ['updates with defaults for the old values', updates(({ k }) => ({ k, n: 0 }))],
  ])('%s are a warning under retract, and none under upsert', (_, written) => {
    expect(verdict(written, DEBEZIUM).warning).toMatch(/upsert stream.*changelog: upsert \(at changelog\)/);
    expect(verdict(written, { ...DEBEZIUM, changelog: 'upsert' })).toMatchObject(QUIET);
  });

  test('retractions that follow the next row, or go to another partition, are a warning under upsert', () => {
    const swapped = steps
      .map((it, i) => (!it.adds ? steps[i + 1] : steps[i - 1]?.adds === false ? steps[i - 1] : it))
      .map(debezium);
    const parted = steps.map((it) => ({ value: debezium(it), partition: Number(it.adds) }));
    for (const written of [swapped, parted]) {
      expect(verdict(written, { ...DEBEZIUM, changelog: 'upsert' }).warning).toMatch(/retract stream.*changelog: retract/);
      expect(verdict(written, DEBEZIUM)).toMatchObject(QUIET);
    }
  });

  test('a retract stream in order is warned of too, and whole updates that are replayed are not', () => {
    const upsert = { ...DEBEZIUM, changelog: 'upsert' } as const;
    expect(verdict(steps.map(debezium), upsert)).toMatchObject({
      halt: undefined,
      warning: expect.stringContaining('retract stream'),
    });
    const whole = updates((row) => row);
    expect(verdict([...whole, ...whole.slice(40)], upsert)).toMatchObject(QUIET);
  });
});
