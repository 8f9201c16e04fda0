import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inProcess } from './in-process.js';
import { add, HAS_DATABASES, Project, retract, update } from './project.js';
import { foldCounts, foldLines } from './totals.js';

const SEED = Number(process.env.TRUEUP_FUZZ_SEED ?? 3);

const SINKS = [
  { name: 'a Postgres upsert table', key: ['k'], into: { engine: 'postgres' }, showsOne: true },
  { name: 'a Postgres sign table', key: undefined, into: { engine: 'postgres' }, showsOne: false },
  { name: 'a keyed Postgres sign table', key: ['k'], into: { engine: 'postgres', mode: 'sign' }, showsOne: false },
  { name: 'a ClickHouse upsert table', key: ['k'], into: { engine: 'clickhouse', mode: 'upsert' }, showsOne: true },
  { name: 'a ClickHouse sign table', key: ['k'], into: { engine: 'clickhouse' }, showsOne: false },
  { name: 'a ClickHouse sign table with no key', key: undefined, into: { engine: 'clickhouse' }, showsOne: false },
];

// So few rows that they collide all the time: copies, conflicts, and retractions of nothing. UTF-8 and UTF-16 order two of
// the values differently.
const row = fc.record(
  { k: fc.constantFrom('a', 'b', '', null), n: fc.constantFrom('1', '\uffff', '😀', null) },
  { noNullPrototype: true },
);
const message = fc.oneof(
  row.map(add),
  row.map(add),
  row.map(retract),
  fc.tuple(row, row).map(([a, b]) => update(a, b)),
);

/** Some order of the messages, cut into runs. Each run is a batch, after a restart. */
function arrival(messages: string[]) {
  const { length } = messages;
  const order = fc.shuffledSubarray(messages, { minLength: length });
  const cuts = fc.array(fc.nat(length), { maxLength: 4 }).map((places) => [0, ...places.sort((a, b) => a - b), length]);
  return fc.tuple(order, cuts).map(([shuffled, places]) => places.slice(1).map((end, i) => shuffled.slice(places[i], end)));
}

const twoArrivals = fc
  .array(message, { minLength: 8, maxLength: 40, size: 'max' })
  .chain((it) => fc.tuple(arrival(it), arrival(it)));

async function holdsFor(project: Project, { key, into, showsOne }: (typeof SINKS)[number], numRuns: number) {
  let count = 0;
  const configure = (name: string) => {
    const pipeline = {
      from: { file: name },
      format: 'debezium-json',
      changelog: 'retract',
      key,
      columns: { k: 'STRING', n: 'STRING' },
    };
    return project.configure({ [name]: { ...pipeline, into: { ...into, table: name } } });
  };
  await inProcess(configure('first'), async (trueup) => {
    async function tableAfter(runs: string[][]) {
      const name = `t${++count}`;
      configure(name);
      for (const messages of runs) {
        project.append(name, messages);
        await trueup.run(name);
      }
      return { rows: await trueup.rows(name), audit: await trueup.audit(name) };
    }

    const property = fc.asyncProperty(twoArrivals, async ([one, other]) => {
      const [first, second] = [await tableAfter(one), await tableAfter(other)];
      expect(second.rows).toEqual(first.rows);
      const live = foldLines(one.flat());
      const keysOf = (lines: string[]) => lines.map((line) => JSON.parse(line).k);
      if (showsOne) {
        expect(live).toEqual(expect.arrayContaining(first.rows));
        expect(keysOf(first.rows)).toEqual([...new Set(keysOf(live))]);
      } else {
        expect(first.rows).toEqual(live);
      }

      const unmatched = [...foldCounts(one.flat())].filter(([, sum]) => sum < 0).map(([line]) => line);
      const conflicts = keysOf(live).filter((k, i, all) => all.indexOf(k) !== i);
      const job = key ? new Set([...keysOf(unmatched), ...conflicts]).size : unmatched.length;
      for (const { audit } of [first, second]) expect(audit).toMatchObject({ causes: { sink: 0, job } });
    });
    await fc.assert(property, { seed: SEED, numRuns, endOnFailure: true });
  });
}

describe.skipIf(!HAS_DATABASES)('any order, batching and restart of a retract changelog', () => {
  test.each(SINKS)('gives the same rows in $name', async (sink) =>
    holdsFor(await Project.onServers(), sink, sink === SINKS[0] ? 40 : 8),
  );
});

test('any order, batching and restart of a retract changelog gives the same rows in embedded Postgres', () =>
  holdsFor(new Project(), SINKS[0], 5));
