import { describe, expect, test } from 'vitest';
import { HAS_DATABASES, type Engine, type Project } from '../product/project.js';
import {
  applied,
  BOTH,
  engineOf,
  expectIds,
  FILE,
  followRebuilds,
  idsIn,
  orders,
  refusalsOf,
  saying,
  watch,
} from './pipelines.js';

type Statements = (table: string, engine: Engine) => string[];

async function inBoth(project: Project, statements: Statements): Promise<void> {
  for (const name of BOTH) for (const sql of statements(name, engineOf(name))) await project.query(engineOf(name), sql);
}

const copy = (from: string, to: string, engine: Engine) => [
  engine === 'postgres' ? `CREATE TABLE public.${to} (LIKE ${from} INCLUDING ALL)` : `CREATE TABLE ${to} AS ${from}`,
  `INSERT INTO ${to} SELECT * FROM ${from}`,
];
const rename = (from: string, to: string, engine: Engine) =>
  engine === 'postgres' ? `ALTER TABLE ${from} RENAME TO ${to}` : `RENAME TABLE ${from} TO ${to}`;
const drop = (table: string, engine: Engine) => `DROP TABLE ${table} ${engine === 'postgres' ? 'CASCADE' : 'SYNC'}`;

/** Each is done after the orders 1 to 3 have been applied. The copies named `old_` are from before the third. */
const FAULTS: { what: string; fault: Statements; message: RegExp; left?: number[] }[] = [
  { what: 'was dropped', fault: (table, engine) => [drop(table, engine)], message: /was dropped or renamed/ },
  {
    what: 'was replaced by a copy',
    fault: (table, engine) => [drop(table, engine), rename(`old_${table}`, table, engine)],
    message: /was replaced/,
    left: [1, 2],
  },
  {
    what: 'was restored with its marker',
    fault: (table) => [table, `${table}_marker`].flatMap((it) => [`TRUNCATE ${it}`, `INSERT INTO ${it} SELECT * FROM old_${it}`]),
    message: /is at batch 1.*table was restored from a backup/,
    left: [1, 2],
  },
  {
    what: 'lost its marker',
    fault: (table, engine) => [drop(`${table}_marker`, engine)],
    message: /_marker was dropped or emptied/,
    left: [1, 2, 3],
  },
];

describe.skipIf(!HAS_DATABASES)('a table that is not as the ledger left it', () => {
  for (const { what, fault, message, left } of FAULTS) {
    test(`one that ${what} is refused by a running worker and by the next, until a rebuild`, async () => {
      const project = await applied();
      await inBoth(project, (table, engine) => [table, `${table}_marker`].flatMap((it) => copy(it, `old_${it}`, engine)));
      const worker = watch(project, 'run');
      project.append(FILE, orders(3));
      await worker.reaches(BOTH, [1, 2, 3]);
      await inBoth(project, fault);
      project.append(FILE, orders(4));

      expect(await worker.refusals()).toEqual(saying(BOTH, message));
      const refusals = await refusalsOf(project);
      expect(refusals).toEqual(saying(BOTH, message));
      for (const name of BOTH) expect(await idsIn(project, name, name).catch(() => undefined), name).toEqual(left);
      await followRebuilds(project, refusals);
      await expectIds(project, BOTH, [1, 2, 3, 4]);
    });
  }

  test('one that was renamed under a running worker gets every record once it is put back', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await inBoth(project, (table, engine) => [rename(table, `away_${table}`, engine)]);
    project.append(FILE, orders(4));
    expect(await worker.refusals()).toEqual(saying(BOTH, /was dropped or renamed\. Put it back/));

    await inBoth(project, (table, engine) => [rename(`away_${table}`, table, engine)]);
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2, 3, 4]);
  });

  test('one that lost a column under a running worker is refused with the statement that adds it', async () => {
    const project = await applied();
    const worker = watch(project, 'run');
    project.append(FILE, orders(3));
    await worker.reaches(BOTH, [1, 2, 3]);
    await inBoth(project, (table) => [`ALTER TABLE ${table} RENAME COLUMN total TO amount`]);
    project.append(FILE, orders(4));
    expect(await worker.refusals()).toEqual(saying(BOTH, /has no column total\. Run: ALTER TABLE/));
    for (const name of BOTH) expect(await idsIn(project, name, name)).toEqual([1, 2, 3]);
  });

  test('a view that was dropped is made again', async () => {
    const project = await applied();
    await inBoth(project, (table) => [`DROP VIEW ${table}_live`]);
    await project.demand('run', '--once');
    await expectIds(project, BOTH, [1, 2]);
  });

  test('a reset without --apply drops nothing', async () => {
    const project = await applied();
    for (const name of BOTH) expect((await project.demand('reset', name)).stdout).toMatch(/would drop[^]*add --apply/);
    await expectIds(project, BOTH, [1, 2]);
  });
});
