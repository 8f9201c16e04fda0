import { describe, expect, test } from 'vitest';
import { createCourier } from '../../store/clickhouse/courier.js';
import { SILENT } from '../../runtime/log.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { reset } from '../../store/ledger/reset.js';
import { engineOf, FILE, idsIn, orders } from '../faults/pipelines.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract, update } from '../product/project.js';
import { check, mend, modeOf, SINKS, sinks, within } from './own.js';

const parsed = (lines: string[]) => lines.map((line) => JSON.parse(line));
const USERS = { create: false };

describe.skipIf(!HAS_DATABASES)('rename', () => {
  test.for(['retract', 'upsert'])('under %s only the table and its view have the new names', async (changelog) => {
    const columns = { id: 'INT', a: 'STRING', b: 'STRING', xmin: 'INT', _sign: 'INT', _version: 'INT' };
    const rename = {
      id: 'the "id"',
      a: 'b',
      b: 'a',
      xmin: 'x',
      _sign: 'own',
      'trueup._version': 'v',
      _row_hash: 'h`h',
      _deleted: 'gone',
    };
    const row = (id: number | null, n: number) => ({ id, a: `a${n}`, b: `b${n}`, xmin: n, _sign: 5, _version: 6 });
    const project = await Project.onServers();
    const query = `SELECT NULL::int AS id, 'a3' AS a, 'b3' AS b, 3 AS xmin, 5 AS _sign, 6 AS _version`;
    const audit = { source: { postgres: project.settings.postgres, query } };
    project.configure(sinks(SINKS, { changelog, columns, audit, into: { rename } }));
    await inProcess(project, async (trueup) => {
      for (const messages of [
        [add(row(1, 1)), add(row(null, 2))],
        [retract(row(1, 1)), update(row(null, 2), row(null, 3))],
      ]) {
        project.append(FILE, messages);
        for (const name of SINKS) await trueup.run(name);
      }
      for (const name of SINKS) {
        const live = await project.query(engineOf(name), `SELECT * FROM ${name}_live`);
        expect(live, name).toEqual([{ 'the "id"': null, b: 'a3', a: 'b3', x: 3, own: 5, _version: 6 }]);
        expect(parsed(await trueup.rows(name))).toEqual([row(null, 3)]);
        expect(await trueup.audit(name), name).toMatchObject({ verdict: 'match', sourceRows: 1 });
        const edit =
          engineOf(name) === 'postgres'
            ? `UPDATE ${name} SET x = 9`
            : `ALTER TABLE ${name} UPDATE x = 9 WHERE 1 SETTINGS mutations_sync = 2`;
        await project.query(engineOf(name), edit);
        expect((await trueup.audit(name)).findings, name).toMatchObject([
          { cause: 'sink', key: { id: null }, columns: ['xmin'] },
        ]);
      }
    });
  });
});

describe.skipIf(!HAS_DATABASES)("a table that is the user's", () => {
  test('is asked for, is never dropped, and is filled again once the user has emptied it', async () => {
    const project = await Project.onServers();
    const database = `${new URL(project.settings.clickhouse!).pathname.slice(1)}_other`;
    const configured = (name: string, more = {}) => sinks([name], { into: { ...USERS, table: `${database}.${name}`, ...more } });
    project.append(FILE, orders(1, 2));
    project.write('empty.jsonl', '');
    await inProcess(project.configure(configured(SINKS[0])), async (trueup) => {
      for (const name of SINKS) {
        const ids = () => idsIn(project, name, `${database}.${name}`);
        project.configure(configured(name));
        await expect(trueup.run(name)).rejects.toThrow(/into\.create is false\. Run: .*CREATE TABLE/);
        await mend(project, name);
        await trueup.run(name);
        // The ledger still knows whose table it is.
        project.configure(configured(name, { create: true }));
        const { toEmpty } = await within(project, ({ stores, config }) => reset(stores, config.pipelines[0], true));
        expect(await ids()).toEqual([1, 2]);
        project.configure(configured(name));
        await expect(trueup.run(name)).rejects.toThrow('has rows that this ledger did not write');
        await project.query(engineOf(name), toEmpty!);
        await trueup.run(name);
        expect(await ids()).toEqual([1, 2]);
      }
    });
  });

  test('outlives a change of configuration before the first batch, even if trueup made it', async () => {
    const project = (await Project.onServers()).configure(sinks(SINKS));
    project.write(FILE, '');
    await inProcess(project, async (trueup) => {
      for (const name of SINKS) await trueup.run(name);
      project.configure(sinks(SINKS, { columns: { id: 'INT NOT NULL', total: 'STRING' }, into: USERS }));
      for (const name of SINKS) await expect(trueup.run(name)).rejects.toThrow('its column total is');
    });
  });

  test('may have wider types and columns of its own', async () => {
    const columns = {
      id: 'INT NOT NULL',
      n: 'INT NOT NULL',
      d: 'DECIMAL(5,1)',
      s: 'VARCHAR(5)',
      f: 'FLOAT',
      at: 'TIMESTAMP_LTZ(3)',
      local: 'TIMESTAMP(0)',
      t: 'TIME(0)',
    };
    const postgres = `own bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id numeric(20,2), n bigint, d numeric, s varchar(9), f float8,
      at timestamptz, local timestamp(3), t time, seen timestamptz NOT NULL DEFAULT now(), twice bigint GENERATED ALWAYS AS (n * 2) STORED`;
    const clickhouse = `id Nullable(Decimal(20, 2)), n Nullable(Int128), d Nullable(Decimal(60, 5)), s LowCardinality(Nullable(String)),
      f Nullable(Float64), at Nullable(DateTime64(6, 'Europe/Berlin')), local Nullable(DateTime64(3, 'UTC')), t Nullable(Time64(6)),
      seen DateTime DEFAULT now(), twice Nullable(Int128) MATERIALIZED n * 2, same ALIAS n`;
    const settings = 'SETTINGS allow_nullable_key = 1, non_replicated_deduplication_window = 9';
    const tables: Record<string, string> = {
      sign_postgres: `(${postgres}, _sign bigint, _row_hash uuid UNIQUE)`,
      upsert_postgres: `(${postgres}, UNIQUE (id) INCLUDE (n))`,
      sign_clickhouse: `(${clickhouse}, _sign Int8, _row_hash UInt128) ENGINE = VersionedCollapsingMergeTree(_sign, _row_hash)
        ORDER BY (twice, s, at, d, id) ${settings}`,
      upsert_clickhouse: `(${clickhouse}, _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted)
        ORDER BY (id > 0, id) ${settings}`,
    };
    // Berlin's clocks show this time twice.
    const row = (id: number, n: number) => ({
      id,
      n,
      d: '1.5',
      s: 'é ',
      f: 3.14,
      at: '2025-10-26T00:30:00.120Z',
      local: '2025-03-30T02:30:00',
      t: '10:00:01',
    });
    const project = (await Project.onServers()).configure(sinks(SINKS, { columns, into: USERS }));
    for (const name of SINKS) await project.query(engineOf(name), `CREATE TABLE ${name} ${tables[name]}`);
    await inProcess(project, async (trueup) => {
      for (const messages of [
        [add(row(100, 1)), add(row(2, 2)), add(row(3, 3))],
        [retract(row(2, 2)), update(row(100, 1), row(100, 10)), add(row(3, 4))],
        [retract(row(3, 4))],
      ]) {
        project.append(FILE, messages);
        for (const name of SINKS) await trueup.run(name);
      }
      for (const name of SINKS) {
        expect(parsed(await trueup.rows(name)), name).toEqual([row(100, 10), row(3, 3)]);
        expect(await trueup.audit(name), name).toMatchObject({ verdict: 'match' });
      }
      expect(await check(project)).toMatchObject({ errors: 0 });
      await project.query('clickhouse', 'OPTIMIZE TABLE sign_clickhouse FINAL');
      expect(await idsIn(project, 'sign_clickhouse', 'sign_clickhouse')).toEqual([3, 100]);
      // An INT would wrap this around to the right value.
      await project.query(
        'clickhouse',
        'ALTER TABLE upsert_clickhouse UPDATE n = n + 4294967296 WHERE id = 3 SETTINGS mutations_sync = 2',
      );
      expect(await trueup.audit('upsert_clickhouse')).toMatchObject({ verdict: 'drift' });
    });
  });

  test('may be partitioned by its key in Postgres, and loses nothing for want of a partition', async () => {
    const name = 'upsert_postgres';
    const project = (await Project.onServers()).configure(sinks([name], { into: USERS }));
    const partition = (n: number) =>
      project.query('postgres', `CREATE TABLE p${n} PARTITION OF ${name} FOR VALUES FROM (${n}) TO (${n + 2})`);
    await project.query('postgres', `CREATE TABLE ${name} (id integer PRIMARY KEY, total integer) PARTITION BY RANGE (id)`);
    await partition(1);
    project.append(FILE, orders(1, 2, 3, 4));
    await inProcess(project, async (trueup) => {
      await expect(trueup.run(name)).rejects.toThrow('Give the table a partition');
      await partition(3);
      await trueup.run(name);
      project.append(FILE, [retract({ id: 1, total: 10 }), update({ id: 4, total: 40 }, { id: 4, total: 41 })]);
      await trueup.run(name);
      expect(await idsIn(project, name)).toEqual([2, 3, 4]);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match' });
    });
  });
});

describe.skipIf(!HAS_DATABASES)('a new column and a wider one need no rebuild', () => {
  const narrow = {
    id: 'INT NOT NULL',
    n: 'SMALLINT NOT NULL',
    cents: 'INT',
    at: 'TIMESTAMP(0)',
    t: 'TIME(0)',
    list: 'ARRAY<INT> NOT NULL',
  };
  const wide = {
    ...narrow,
    n: 'BIGINT',
    cents: 'DECIMAL(20,2)',
    at: 'TIMESTAMP(6)',
    t: 'TIME(3)',
    list: 'ARRAY<BIGINT> NOT NULL',
    note: 'STRING',
  };
  const old = (id: number) => ({ id, n: 7, cents: 100, at: '2024-01-02T03:04:05', t: '10:00:01', list: [1] });
  const fresh = {
    id: 3,
    n: null,
    cents: '0.25',
    at: '2024-01-02T03:04:05.123456',
    t: '10:00:01.123',
    list: [String(2 ** 40)],
    note: 'x',
  };

  test.for([true, false])('with create: %s', async (create) => {
    const configured = (columns: object, into: object) =>
      sinks(SINKS, { columns, into: { rename: { note: 'remark', n: 'm' }, ...into } });
    const project = (await Project.onServers()).configure(configured(narrow, { rename: { n: 'm' } }));
    project.append(FILE, [add(old(1)), add(old(2))]);
    await inProcess(project, async (trueup) => {
      for (const name of SINKS) await trueup.run(name);
      project.append(FILE, [retract(old(1)), add(fresh)]);
      project.configure(configured(wide, { create }));
      for (const name of SINKS) {
        if (create)
          expect(await check(project, name)).toMatchObject({ errors: 0, text: expect.stringContaining('it will be altered') });
        else {
          await expect(trueup.run(name)).rejects.toThrow(/has no column remark.*Run: .*ALTER TABLE/);
          await mend(project, name);
        }
        await trueup.run(name);
        const widened = {
          id: 2,
          n: '7',
          cents: '100.00',
          at: '2024-01-02T03:04:05.000000',
          t: '10:00:01.000',
          list: ['1'],
          note: null,
        };
        expect(parsed(await trueup.rows(name)), name).toEqual([widened, fresh]);
        expect(await trueup.audit(name), name).toMatchObject({ verdict: 'match' });
      }
    });
  });

  test("a column that is wider already is not narrowed, and one of the user's own is not taken over", async () => {
    const names = SINKS.filter((name) => modeOf(name) === 'sign');
    const project = (await Project.onServers()).configure(sinks(names, { columns: { id: 'INT NOT NULL', total: 'BIGINT' } }));
    project.write(FILE, '');
    await inProcess(project, async (trueup) => {
      for (const name of names) {
        const configure = (total: string, more = {}, into = {}) =>
          project.configure(sinks([name], { columns: { id: 'INT NOT NULL', total, ...more }, into }));
        await mend(configure('BIGINT', {}, USERS), name);
        await project.query(
          engineOf(name),
          `ALTER TABLE ${name} ADD COLUMN own ${engineOf(name) === 'postgres' ? 'int' : 'Nullable(Int32)'} DEFAULT 7`,
        );
        project.write(FILE, `${orders(1)}\n`);
        configure('SMALLINT');
        await trueup.run(name);
        configure('INT', { own: 'INT' });
        await expect(trueup.run(name)).rejects.toThrow('it already has a column own');
        await mend(project, name);
        await trueup.run(name);
        // Both drivers give a 64-bit integer as text.
        expect(await project.query(engineOf(name), `SELECT total, own FROM ${name}`)).toEqual([{ total: '10', own: null }]);
      }
    });
  });

  test('a key in Postgres may come to hold NULL', async () => {
    const name = 'upsert_postgres';
    const project = (await Project.onServers()).configure(sinks([name]));
    project.append(FILE, orders(1));
    await inProcess(project, async (trueup) => {
      await trueup.run(name);
      project.configure(sinks([name], { columns: { id: 'BIGINT', total: 'INT' } })).append(FILE, [add({ id: null, total: 1 })]);
      await trueup.run(name);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 2 });
    });
  });
});

describe.skipIf(!HAS_DATABASES)('rows of a ClickHouse upsert table', () => {
  test('are found by any number of keys, of any type', async () => {
    const name = 'upsert_clickhouse';
    const columns = { id: 'BIGINT', s: 'STRING', f: 'DOUBLE', at: 'TIMESTAMP(3)', d: 'DECIMAL(5,2)', b: 'BYTES', v: 'INT' };
    const project = await Project.onServers();
    project.configure(
      sinks([name], { changelog: 'upsert', key: Object.keys(columns).slice(0, -1), columns, into: { rename: { s: 'text' } } }),
    );
    const row = (n: number) => ({
      id: n % 7 ? n : null,
      s: n === 5 ? 'x'.repeat(300_000) : `it's\t\\${n}`,
      f: n % 3 ? 0.5 : null,
      at: '2026-01-01T00:00:00.5',
      d: 1.5,
      b: 'AP8=',
      v: n % 2 ? n : null,
    });
    const keyOf = (n: number) =>
      [
        row(n).id ?? '\\N',
        row(n).s.replace('\t\\', '\\t\\\\'),
        n % 3 ? '3FE0000000000000' : '\\N',
        '2026-01-01 00:00:00.5',
        '1.5',
        'AP8=',
      ].join('\t');
    const all = Array.from({ length: 6000 }, (_, n) => n);
    await inProcess(project, async (trueup) => {
      for (const messages of [all.map((n) => add({ ...row(n), v: n === 1 ? 0 : row(n).v })), [add(row(1)), retract(row(2))]]) {
        project.append(FILE, messages);
        await trueup.run(name);
      }
    });
    const asked = [...all.slice(0, 5000), 9999];
    const found = await within(project, async ({ stores }) => {
      const postgres = await stores.ledger();
      return createCourier(
        await stores.clickhouse(),
        postgres,
        await requireEntry(postgres, name),
        stores.timeouts,
        SILENT,
      ).rowsOf(asked.map(keyOf));
    });
    const wanted = asked.filter((n) => n !== 2 && n !== 9999).map((n) => keyOf(n) + (n % 2 ? `\t${n}` : ''));
    expect(found.sort()).toEqual(wanted.sort());
  });
});
