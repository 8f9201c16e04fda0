import { describe, expect, test } from 'vitest';
import { evolve } from '../../changelog/evolve.js';
import type { Definition, Engine, Target } from '../../changelog/pipeline.js';
import { define } from './decoding.js';

const TYPES = { shop: 'STRING', id: 'INT', total: 'DECIMAL(10,2) NOT NULL', at: 'TIMESTAMP(3)' };

const orders = (types: Record<string, string> = TYPES, engine: Engine = 'postgres') =>
  define(types, { key: ['shop', 'id'], into: { engine, table: 'orders', mode: 'sign' } });

const stored = orders();

describe('a pipeline goes on', () => {
  test('with its stored order, however the configuration orders the columns and the key', () => {
    expect(evolve(stored, { ...stored, key: ['id', 'shop'], columns: stored.columns.toReversed() }, [])).toEqual({
      next: stored,
    });
  });

  test('with a new column last, wherever the configuration has it', () => {
    expect(evolve(stored, orders({ note: 'STRING', ...TYPES }), ['other'])).toEqual({
      next: orders({ ...TYPES, note: 'STRING' }),
    });
  });

  test.each(['postgres', 'clickhouse'] as const)('with wider types in %s', (engine) => {
    const wanted = orders({ ...TYPES, total: 'DECIMAL(20,4)', at: 'TIMESTAMP(8)' }, engine);
    expect(evolve(orders(TYPES, engine), wanted, [])).toEqual({ next: wanted });
  });

  test('in another format', () => {
    const wanted: Definition = { ...stored, format: { type: 'debezium-json' } };
    expect(evolve(stored, wanted, [])).toEqual({ next: wanted });
  });
});

describe('a change of into', () => {
  const into = (more: Partial<Target>, types: Record<string, string> = TYPES): Definition => {
    const definition = orders(types, 'clickhouse');
    return { ...definition, into: { ...definition.into, ...more } };
  };

  test.each<[string, Definition, Definition]>([
    ['the table is handed over', into({}), into({ isUsers: true })],
    ['it gains a retention', into({}), into({ agesBy: 'at' })],
    ['a new column is renamed', into({}), into({ rename: [['note', 'remark']] }, { ...TYPES, note: 'STRING' })],
    ['an internal column that it lacks is renamed', into({}), into({ rename: [['_version', 'v']] })],
    ["a user's table is said to be sorted otherwise", into({ isUsers: true }), into({ isUsers: true, orderBy: ['at'] })],
    [
      'a key column that it is not sorted by is widened',
      into({ orderBy: ['at'] }),
      into({ orderBy: ['at'] }, { ...TYPES, id: 'BIGINT' }),
    ],
    ["a key column of a user's table is widened", into({ isUsers: true }), into({ isUsers: true }, { ...TYPES, id: 'BIGINT' })],
    ['a key column loses its length', into({}, { ...TYPES, shop: 'VARCHAR(8)' }), into({})],
  ])('is taken when %s', (_, was, now) => {
    expect(evolve(was, now, [])).toEqual({ next: now });
  });

  const monthly: Partial<Target> = { rename: [['at', 'made']], partitionBy: 'toYYYYMM(made)' };
  test.each<[string, Definition, Definition]>([
    ['column total called amount', into({}), into({ rename: [['total', 'amount']] })],
    ['column s called _sign', into({ rename: [['_sign', 's']] }), into({})],
    ['into.order_by changed from nothing to at', into({}), into({ orderBy: ['at'] })],
    ['into.partition_by changed from id to nothing', into({ partitionBy: 'id' }), into({})],
    ['or the partition key', into(monthly), into(monthly, { ...TYPES, at: 'TIMESTAMP(6)' })],
  ])('is refused with "%s"', (reason, was, now) => {
    expect(evolve(was, now, [])).toEqual({ obstacle: expect.stringContaining(reason) });
  });
});

describe('a pipeline is stopped', () => {
  test('by a widening of a column whose values were rounded, which would now be read otherwise', () => {
    const rounding = ({ columns, ...rest }: Definition): Definition => ({
      ...rest,
      columns: columns.map((it) => ({ ...it, read: { fit: ['round'] } })),
    });
    expect(evolve(rounding(stored), rounding(orders({ ...TYPES, total: 'DECIMAL(12,4)' })), [])).toEqual({
      obstacle: expect.stringContaining('were altered to fit DECIMAL(10,2)'),
    });
  });

  test.each<[string, Partial<Definition>]>([
    ['from changed from orders to sales', { input: 'sales' }],
    ['changelog changed from retract to upsert', { changelog: 'upsert' }],
    ['key changed from [id, shop] to [id]', { key: ['id'] }],
    ['into.engine changed from postgres to clickhouse', { into: { ...stored.into, engine: 'clickhouse' } }],
    ['into.table changed from orders to sales', { into: { ...stored.into, table: 'sales' } }],
    ['into.mode changed from sign to upsert', { into: { ...stored.into, mode: 'upsert' } }],
    ['the column at is gone from the configuration', { columns: stored.columns.slice(0, -1) }],
    ['the column id changed from INT to SMALLINT, which is not a widening', orders({ ...TYPES, id: 'SMALLINT' })],
    ['the new column n is NOT NULL, but the rows written so far have no value for it', orders({ ...TYPES, n: 'INT NOT NULL' })],
  ])('when %s', (obstacle, change) => {
    expect(evolve(stored, { ...stored, ...change }, [])).toEqual({ obstacle });
  });

  test('by a new column whose field it has been ignoring, but only under retract', () => {
    const wanted = orders({ ...TYPES, note: 'STRING' });
    expect(evolve(stored, wanted, ['note'])).toEqual({ obstacle: expect.stringContaining('their retractions would not match') });
    const upsert: Definition = { ...wanted, changelog: 'upsert' };
    expect(evolve({ ...stored, changelog: 'upsert' }, upsert, ['note'])).toEqual({ next: upsert });
  });

  test.each([
    [{ id: 'BIGINT' }, 'ClickHouse cannot change a column of the sorting key'],
    [{ at: 'TIMESTAMP(9)' }, 'in ClickHouse holds fewer years'],
  ])('by the widening %j, but only in ClickHouse', (change, reason) => {
    const wider = { ...TYPES, ...change };
    const into = { engine: 'clickhouse', table: 'orders', mode: 'upsert' } as const;
    expect(evolve({ ...stored, into }, { ...orders(wider), into }, [])).toEqual({
      obstacle: expect.stringContaining(reason),
    });
    expect(evolve(stored, orders(wider), [])).toEqual({ next: orders(wider) });
  });
});

describe('a change that would read the same bytes another way', () => {
  const reading = (read: object, name = 'at', base = stored): Definition => ({
    ...base,
    columns: base.columns.map((column) => (column.name === name ? { ...column, read } : column)),
  });
  const json = (marks: object): Definition => ({ ...stored, format: { type: 'json', ...marks } });
  const ops = (add: string[], retract: string[]) => json({ op: { field: 'op', add, retract } });
  const city: Definition['columns'][number] = { ...stored.columns[0], name: 'city', read: { path: ['address', 'city'] } };
  const withColumn = (base: Definition, column: typeof city) => ({ ...base, columns: [...base.columns, column] });
  const upserts: Definition = { ...stored, changelog: 'upsert' };

  test.each<[string, Definition, Definition]>([
    ['read.at.as', reading({ as: 'epoch-millis' }), reading({ as: 'epoch-micros' })],
    ['read.at.zone', reading({ zone: 'UTC' }), stored],
    ['read.id.path', upserts, reading({ path: ['a', 'id'] }, 'id', upserts)],
    ['true_means', json({ flag: { field: 'f', trueMeans: 'add' } }), json({ flag: { field: 'f', trueMeans: 'retract' } })],
    ['the op i', ops(['I'], ['D']), ops(['D'], ['I'])],
    [
      'format.table',
      ...(['ordrs', 'orders'].map((table) => ({ ...stored, format: { type: 'ogg-json', table } })) as [Definition, Definition]),
    ],
  ])('is refused for %s', (setting, was, now) => {
    expect(evolve(was, now, [])).toEqual({ obstacle: expect.stringContaining(`${setting} changed`) });
  });

  test('is refused for a new column whose path leads into a field that has had values', () => {
    const refused = { obstacle: expect.stringContaining('retractions would not match') };
    expect(evolve(stored, withColumn(stored, city), ['address'])).toEqual(refused);
    const zip = { ...city, name: 'zip', read: { path: ['address', 'zip'] } };
    expect(evolve(withColumn(stored, zip), withColumn(withColumn(stored, zip), city), [])).toEqual(refused);
  });

  test.each<[Definition, Definition]>([
    [stored, reading({ as: 'epoch-millis' })],
    [reading({ as: 'epoch-millis' }, 'at', upserts), reading({ as: 'epoch-micros' }, 'at', upserts)],
    [ops(['I'], ['D']), ops(['I', 'R'], ['D'])],
  ])('is allowed if it only reads more, or no record has to match the old rows', (was, now) => {
    expect(evolve(was, now, [])).toEqual({ next: now });
  });
});
