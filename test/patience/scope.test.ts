import { describe, expect, test } from 'vitest';
import { gaugeOf } from '../../auditor/tolerance.js';
import { periodOf, scopeBound } from '../../changelog/bounds.js';
import { countWrongKeys } from '../../store/ledger/wrong-keys.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { load, yamlWith } from '../config/loading.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';

const HOUR_MS = 3_600_000;
const SOURCE = { postgres: 'postgres://db', query: 'SELECT 1' };

describe('a scope', () => {
  function boundAt(now: string, type: string, scope: object, window?: object) {
    const settings = { key: ['id', 'a'], columns: { id: 'INT', a: type, b: type }, window, audit: { scope } };
    const [{ definition, audit }] = load(yamlWith(settings)).pipelines;
    const period = periodOf(definition, audit.scope!, Date.parse(now));
    const { from, before } = scopeBound(definition, audit.scope!, period);
    return [...[period.fromMs, period.toMs].map((ms) => new Date(ms).toISOString().slice(5, 19)), from, before];
  }
  const [NOW, HOURS] = ['2026-03-02T10:20:30.400Z', { start: 'a', end: 'b', size: '1h' }];

  test('ends where the rows have had time to settle', () => {
    expect(boundAt(NOW, 'TIMESTAMP(3)', { column: 'a', last: '1h', settle: '30s' })).toEqual([
      ...['03-02T09:20:00', '03-02T10:20:00'],
      ...['2026-03-02 09:20:00', '2026-03-02 10:20:00'],
    ]);
  });

  test('takes whole days of a date', () => {
    expect(boundAt(NOW, 'DATE', { column: 'a', last: '36h' })).toEqual([
      ...['02-28T00:00:00', '03-02T00:00:00'],
      ...['2026-02-28', '2026-03-02'],
    ]);
  });

  test('takes only windows that lie wholly within it, by either edge', () => {
    const period = ['03-02T07:00:00', '03-02T09:00:00'];
    const scope = { last: '90m', settle: '30m' };
    expect(boundAt(NOW, 'TIMESTAMP(3)', { ...scope, column: 'a' }, HOURS)).toEqual([
      ...period,
      '2026-03-02 07:00:00',
      '2026-03-02 08:00:00.001',
    ]);
    expect(boundAt(NOW, 'TIMESTAMP(3)', { ...scope, column: 'b' }, HOURS)).toEqual([
      ...period,
      '2026-03-02 08:00:00',
      '2026-03-02 09:00:00.001',
    ]);
  });
});

describe.skipIf(!HAS_DATABASES).each(ENGINES)('a scope in %s', (engine) => {
  const ago = (hours: number) => new Date(Date.now() - hours * HOUR_MS).toISOString().slice(0, 19);
  const edit = (condition: string) =>
    engine === 'postgres'
      ? `UPDATE p SET n = 9 WHERE ${condition}`
      : `ALTER TABLE p UPDATE n = 9 WHERE ${condition} SETTINGS mutations_sync = 2`;

  test('leaves out of every side what is too old, too new, or has no time', async () => {
    const project = await Project.onServers();
    const times = { old: ago(100), a: ago(30), b: ago(20), moved: ago(20), fresh: ago(1), never: null };
    project.append(
      'in.jsonl',
      Object.entries(times).map(([k, at]) => ({ k, at, n: 1 })),
    );
    const truth = { ...times, moved: ago(1) };
    project.append(
      'events.jsonl',
      Object.entries(truth).map(([k, at]) => ({ k, at, n: k === 'b' ? 1 : k === 'a' ? 2 : 7 })),
    );
    const columns = { k: 'STRING', at: 'TIMESTAMP(3)', n: 'INT' };
    const configure = (where: string, settle = '10h') =>
      project.configure({
        p: {
          from: { file: 'in.jsonl' },
          format: 'json',
          changelog: 'upsert',
          key: ['k'],
          columns,
          into: { engine, table: 'p' },
          audit: {
            scope: { column: 'at', last: '2d', settle },
            source: { events: { from: { file: 'events.jsonl' }, columns }, query: `SELECT k, "at", n FROM events ${where}` },
          },
        },
      });
    await inProcess(configure(''), async (trueup) => {
      await trueup.run('p');
      await project.query(engine, edit(`k IN ('old', 'b', 'fresh', 'never')`));
      for (const where of ['', 'WHERE "at" >= :from AND "at" < :to']) {
        configure(where);
        const audit = await trueup.audit('p');
        expect(audit).toMatchObject({
          tableRows: 3,
          sourceRows: 2,
          findings: [
            { cause: 'sink', key: { k: 'b' } },
            { cause: 'job', key: { k: 'a' } },
            { cause: 'job', key: { k: 'moved' } },
          ],
        });
        const postgres = await trueup.context.stores.ledger();
        const mendable = await countWrongKeys(postgres, await requireEntry(postgres, 'p'), audit.run);
        expect(mendable, 'a key that may only have left the scope is not corrected away').toEqual({ sink: 1, job: 1, late: 0 });
      }
      configure('', '1000d');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', reason: 'No row was in scope.' });
    });
  });
});

describe('a tolerance', () => {
  function isNear(type: string, tolerance: object, a: string, b: string) {
    const settings = { columns: { id: 'INT', n: type }, audit: { source: SOURCE, tolerance: { n: tolerance } } };
    const [{ definition, audit }] = load(yamlWith(settings)).pipelines;
    return gaugeOf(definition, audit.tolerance)!(`1\t${a}`, `1\t${b}`).length === 0;
  }
  const bits = (value: number) => Buffer.from(Float64Array.of(value).buffer).reverse().toString('hex').toUpperCase();

  test.each([
    [{ absolute: 0.5 }, 1, 1.5, true],
    [{ absolute: 0.5 }, 1, 1.51, false],
    [{ relative: 1e-9 }, 1e12, 1e12 + 100, true],
    [{ relative: 1e-9 }, 0, 1e-300, false],
    [{ relative: 1e-9, absolute: 1e-9 }, 0, 1e-300, true],
    [{ relative: 1e-9 }, 0, -0, true],
    [{ relative: 0.5 }, Infinity, 1e308, false],
    [{ relative: 0.5 }, Infinity, Infinity, true],
    [{ absolute: 1 }, NaN, 0, false],
  ])('of %j takes the floats %d and %d for near: %s', (tolerance, a, b, expected) => {
    expect(isNear('DOUBLE', tolerance, bits(a), bits(b))).toBe(expected);
  });

  test('sees the last digits of a wide number, and never takes NULL for a number', () => {
    const near = (a: string, b: string) => isNear('DECIMAL(38,2)', { absolute: 0.01 }, a, b);
    expect(near('81000000000000000000.1', '81000000000000000000.11')).toBe(true);
    expect(near('81000000000000000000.1', '81000000000000000000.12')).toBe(false);
    expect(near('-0.01', '0.01')).toBe(false);
    expect(near('\\N', '0')).toBe(false);
  });
});
