/** An upsert changelog with all that Debezium puts in one, beside a model that takes one record at a time. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seed } from '../changelog/seed.js';
import { inProcess } from './in-process.js';
import { HAS_DATABASES, Project, retract, update } from './project.js';
import { lines, page, PAGES, put, SINKS, TRUNCATE, UNSENT } from './sinks.js';

type Page = ReturnType<typeof page>;
type Event = { kind: 'put' | 'move' | 'remove' | 'truncate'; row: Page; from: number | null };

const id = fc.constantFrom(1, 2, 3, null);
const event: fc.Arbitrary<Event> = fc.record({
  kind: fc.constantFrom(...Array<'put'>(12).fill('put'), 'move', 'move', 'remove', 'remove', 'truncate'),
  row: fc
    .tuple(id, fc.constantFrom(1, 2, null), fc.constantFrom('a', '\\U', 'tab\t', null, UNSENT, UNSENT))
    .map((it) => page(...it)),
  from: id,
});
const runs = fc.array(fc.array(event, { minLength: 1, maxLength: 12, size: 'max' }), { minLength: 2, maxLength: 4 });

function messageOf({ kind, row, from }: Event): string {
  if (kind === 'truncate') return TRUNCATE;
  if (kind === 'remove') return retract({ id: row.id });
  return kind === 'move' ? update({ id: from }, row) : put(row.id, row.views, row.body);
}

function model(events: readonly Event[]) {
  const rows = new Map<number | null, Page>();
  let letters = 0;
  for (const { kind, row, from } of events) {
    const source = kind === 'move' ? from : row.id;
    if (kind === 'truncate') [letters] = [0, rows.clear()];
    else if (kind === 'remove') rows.delete(row.id);
    else if (row.body === UNSENT && !rows.has(source)) letters++;
    else {
      const body = row.body === UNSENT ? rows.get(source)!.body : row.body;
      rows.delete(source);
      rows.set(row.id, { ...row, body });
    }
  }
  return { rows: lines(...rows.values()), letters };
}

async function holdsFor(project: Project, into: object, numRuns: number) {
  let count = 0;
  const configure = (name: string) =>
    project.configure({ [name]: { ...PAGES, from: { file: name }, on_truncate: 'apply', into: { ...into, table: name } } });
  await inProcess(configure('first'), (trueup) =>
    fc.assert(
      fc.asyncProperty(runs, async (all) => {
        const name = `t${++count}`;
        configure(name);
        for (const [r, events] of all.entries()) {
          project.append(name, events.map(messageOf));
          await trueup.run(name);
          // The fold then goes on from what it has stored.
          if (r === 0) await trueup.audit(name);
        }
        const { rows, letters } = model(all.flat());
        expect(await trueup.rows(name)).toEqual(rows);
        const verdict = letters > 0 ? 'drift' : 'match';
        expect(await trueup.audit(name)).toMatchObject({ verdict, deadLetters: letters, causes: { sink: 0, job: 0 } });
      }),
      { seed, numRuns, endOnFailure: true },
    ),
  );
}

describe.skipIf(!HAS_DATABASES)('unsent values, key changes and truncates, wherever the batches end', () => {
  test.each(SINKS)('come to the rows of the model in a $engine $mode table', async (into) =>
    holdsFor(await Project.onServers(), into, into.engine === 'postgres' ? 15 : 6),
  );

  test('a placeholder in a column that was added after its row was written is a dead letter, not NULL', async () => {
    const pipeline = { ...PAGES, from: { file: 'in' }, into: { engine: 'postgres', table: 'p' } };
    const project = (await Project.onServers()).configure({ p: { ...pipeline, columns: { id: 'INT', views: 'INT' } } });
    await inProcess(project, async (trueup) => {
      project.append('in', [put(1, 1, 'long')]);
      await trueup.run('p');
      project.configure({ p: pipeline }).append('in', [put(1, 2, UNSENT), put(2, 1, 'new'), put(2, 2, UNSENT)]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines(page(1, 1), page(2, 2, 'new')));
      expect(await trueup.replay('p')).toEqual({ replayed: 0, superseded: 0, open: 1 });
    });
  });

  test('a placeholder with no stored row stops a pipeline that stops at bad records', async () => {
    const pipeline = { ...PAGES, from: { file: 'in' }, on_bad_record: 'stop', into: { engine: 'postgres', table: 'p' } };
    const project = (await Project.onServers()).configure({ p: pipeline });
    project.append('in', [put(1, 1, UNSENT)]);
    await inProcess(project, (trueup) =>
      expect(trueup.run('p')).rejects.toThrow(/Stopped before a bad record at line 1.*REPLICA IDENTITY FULL/),
    );
  });
});

test('unsent values and truncates come to the rows of the model in embedded ClickHouse', () =>
  holdsFor(new Project(), { engine: 'clickhouse' }, 3));

test.runIf(HAS_DATABASES).each(SINKS)(
  'a FLOAT of an upsert changelog widens to DOUBLE in a $engine $mode table',
  async (sink) => {
    const as = (views: string) => ({
      p: { ...PAGES, from: { file: 'in' }, columns: { ...PAGES.columns, views }, into: { ...sink, table: 'p' } },
    });
    const project = (await Project.onServers()).configure(as('FLOAT'));
    await inProcess(project, async (trueup) => {
      project.append('in', [put(1, 3.14), put(2, 3.14)]);
      await trueup.run('p');
      project.configure(as('DOUBLE')).append('in', [put(2, 3.14)]);
      await trueup.run('p');
      expect(await trueup.rows('p')).toEqual(lines(page(1, Math.fround(3.14)), page(2, 3.14)));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  },
);

test.runIf(HAS_DATABASES).each([
  ['ordrs', /No record so far is of the table in format\.table \(trueup\.yaml:\d+\)\. They are of: "eu\.orders", "us\.orders"/],
  ['orders', /several source tables \("eu\.orders", "us\.orders"\)/],
])('the source table %s, which names none or two, is warned of', async (table, warning) => {
  const pipeline = {
    ...PAGES,
    format: { type: 'debezium-json', table },
    from: { file: 'in' },
    into: { engine: 'postgres', table: 'p' },
  };
  const project = (await Project.onServers()).configure({ p: pipeline });
  project.append(
    'in',
    ['eu', 'us'].map((schema) => ({ after: page(1, 1), op: 'c', source: { schema, table: 'orders' } })),
  );
  expect((await project.demand('run', '--once')).log).toMatch(warning);
});
