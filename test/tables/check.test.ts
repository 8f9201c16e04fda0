import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { COLUMNS, engineOf, expectIds, FILE, orders } from '../faults/pipelines.js';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, HAS_SERVERS, KAFKA, Project } from '../product/project.js';
import { freePort, startClickHouse } from '../servers/index.js';
import { check, mend, SINKS, sinks } from './own.js';

const USERS = { into: { create: false } };
const SETTINGS = 'SETTINGS non_replicated_deduplication_window = 9, allow_nullable_key = 1';
const signed = (more = '') => `(id Int32, total Nullable(Int32), ${more} _sign Int8, _row_hash UInt128)`;
const collapsing = (clauses: string, more = '') =>
  `${signed(more)} ENGINE = VersionedCollapsingMergeTree(_sign, _row_hash) ${clauses} ${SETTINGS}`;
const replacing = (clauses: string) =>
  `(id Int32, total Nullable(Int32), _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version, _deleted) ${clauses} ${SETTINGS}`;
const FIT = collapsing('ORDER BY id');

/** By the pipeline's name: what the user has run, with @ for that name, and all that the check must say of it. */
const UNSAFE: Record<string, [string[], ...string[]]> = {
  engine_sign: [[`${signed()} ENGINE = MergeTree ORDER BY id`], 'its engine is MergeTree', 'would land twice', 'made anew'],
  narrow_key_sign: [[FIT.replace('id Int32', 'id UInt32')], 'its column id is UInt32'],
  several_sign: [
    [FIT.replace('Nullable(Int32)', 'Int32 MATERIALIZED 1').replace(SETTINGS, '')],
    'is MATERIALIZED',
    'total is Int32',
    'land twice',
  ],
  fading_sign: [
    [FIT.replace('Nullable(Int32)', 'Nullable(Int32) TTL toDateTime(id)')],
    'a TTL resets the values of its column total',
  ],
  alias_sign: [[FIT.replace('Nullable(Int32)', 'ALIAS id')], 'is ALIAS'],
  clocked_sign: [
    [collapsing('ORDER BY (id, seen)', 'seen DateTime DEFAULT now(),')],
    'its sorting key reads seen, which is now()',
  ],
  daily_sign: [
    [collapsing('PARTITION BY day ORDER BY id', 'seen DateTime DEFAULT now(), day Date MATERIALIZED toDate(seen),')],
    'its partition key reads seen',
  ],
  value_upsert: [
    [replacing('PARTITION BY total ORDER BY (id, _version)')],
    'reads total, which is not in the key',
    'reads _version',
  ],
  expiring_upsert: [
    [replacing('ORDER BY id TTL toDateTime(assumeNotNull(total)) + INTERVAL 100 YEAR WHERE id > 0')],
    'bring the old row back',
    'Set into.retention',
  ],
  purging_upsert: [
    [replacing('ORDER BY id TTL toDateTime(assumeNotNull(total)) + INTERVAL 100 YEAR WHERE _deleted = 1')],
    'bring the old row back',
    'Set into.retention',
  ],
  viewed_sign: [
    [
      FIT,
      'CREATE TABLE `@ sums` (id Int32, n Int64) ENGINE = SummingMergeTree ORDER BY id',
      'CREATE MATERIALIZED VIEW @_view TO `@ sums` AS SELECT id, sum(_sign) AS n FROM @ GROUP BY id',
      'CREATE MATERIALIZED VIEW @_next ENGINE = MergeTree ORDER BY id AS SELECT id FROM `@ sums`',
    ],
    'viewed_sign_view would count an insert that is sent again twice',
    'viewed_sign_next would count',
  ],
  several_upsert_postgres: [
    ['(id smallint, total integer NOT NULL, own text NOT NULL, PRIMARY KEY (id, own))', 'ALTER TABLE @ SET UNLOGGED'],
    ...['id is smallint', 'total is NOT NULL', 'own is NOT NULL, and has no default', '(id) is not unique', 'unlogged'],
  ],
  generated_upsert_postgres: [
    ['(id integer GENERATED ALWAYS AS IDENTITY, total text, own serial PRIMARY KEY)'],
    'id is generated',
    'total is text',
  ],
  keyed_sign_postgres: [
    ['(id integer PRIMARY KEY, total integer)'],
    'no column _sign',
    'no column _row_hash',
    'its unique index',
  ],
  split_upsert_postgres: [['(id integer, total integer) PARTITION BY LIST (total)'], 'partitioned only by columns of (id)'],
};

async function create(project: Project, name: string, [shape, ...more]: readonly string[]): Promise<void> {
  for (const statement of [`CREATE TABLE @ ${shape}`, ...more])
    await project.query(engineOf(name), statement.replaceAll('@', engineOf(name) === 'postgres' ? `public.${name}` : name));
}

async function started(names: readonly string[], settings = {}): Promise<Project> {
  const project = (await Project.onServers()).configure(sinks(names, settings));
  project.append(FILE, orders(1, 2));
  return project;
}

describe.skipIf(!HAS_DATABASES)('check', () => {
  test('finds all that run refuses, and its statements mend it', async () => {
    const project = await started(Object.keys(UNSAFE), USERS);
    await inProcess(project, async (trueup) => {
      for (const [name, [statements, ...faults]] of Object.entries(UNSAFE)) {
        await create(project, name, statements);
        await expect(trueup.run(name), name).rejects.toThrow('cannot be written safely');
        const text = await mend(project, name);
        for (const fault of faults) expect(text).toContain(fault);
        await trueup.run(name);
        await expectIds(project, [name], [1, 2]);
      }
    });
  });

  test('takes no type that would change a value', async () => {
    const unfit = [
      ['TIMESTAMP(3)', "DateTime64(3, 'Europe/Berlin')", 'timestamptz'],
      ['TIMESTAMP_LTZ(3)', 'DateTime64(9)', 'timestamptz(2)'],
      ['TIMESTAMP(0)', "DateTime('UTC')", 'date'],
      ['DATE', 'Date', 'text'],
      ['DECIMAL(10,2)', 'Decimal(10, 3)', 'numeric(20,1)'],
      ['BIGINT', 'UInt64', 'numeric(18)'],
      ['INT', 'Int16', 'numeric(10,-2)'],
      ['DOUBLE', 'Float32', 'real'],
      ['VARCHAR(5)', 'FixedString(5)', 'character(5)'],
      ['STRING', 'UUID', 'varchar(255)'],
      ['STRING', "Enum('a')", 'text COLLATE lenient'],
    ];
    const columns = { ...COLUMNS, ...Object.fromEntries(unfit.map(([type], c) => [`c${c}`, `${type} NOT NULL`])) };
    const project = await started(['sign', 'upsert_postgres'], { ...USERS, columns });
    await project.query(
      'postgres',
      `CREATE COLLATION lenient (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`,
    );
    await create(project, 'sign', [collapsing('ORDER BY id', unfit.map(([, type], c) => `c${c} ${type},`).join(' '))]);
    await create(project, 'upsert_postgres', [
      `(id int PRIMARY KEY, total int, ${unfit.map(([, , type], c) => `c${c} ${type}`).join()})`,
    ]);
    for (const name of ['sign', 'upsert_postgres'])
      expect((await mend(project, name)).match(/error: its column c\d/g)).toHaveLength(unfit.length);
  });

  test("fails, though run goes on, for what leaves the table's own rows right", async () => {
    const project = await started(['sign', 'upsert_postgres'], { columns: { ...COLUMNS, at: 'TIMESTAMP(9)' } });
    await inProcess(project, async (trueup) => {
      for (const name of ['sign', 'upsert_postgres']) await trueup.run(name);
      expect(await check(project)).toMatchObject({ errors: 0, text: expect.stringMatching(/note: The column at .* are cut/) });
      await project.query(
        'clickhouse',
        `CREATE MATERIALIZED VIEW v ENGINE = MergeTree ORDER BY id ${SETTINGS} AS SELECT id, count() AS n FROM sign GROUP BY id`,
      );
      await project.query('postgres', 'CREATE UNIQUE INDEX second ON upsert_postgres (total)');
      for (const name of ['sign', 'upsert_postgres']) await trueup.run(name);
    });
    expect(await check(project, 'sign')).toMatchObject({ errors: 1, text: expect.stringContaining('.v ignores _sign') });
    expect(await mend(project, 'upsert_postgres')).toContain('its unique index second');
  });

  test('writes nothing, and what --ddl prints is what a run makes', async () => {
    const project = await started(SINKS, { into: { rename: { total: 'sum' } } });
    const made = async () => [
      ...(await project.query(
        'postgres',
        `SELECT nspname FROM pg_namespace WHERE nspname = 'trueup' UNION SELECT tablename FROM pg_tables WHERE schemaname = 'public'`,
      )),
      ...(await project.query('clickhouse', 'SHOW TABLES')),
    ];
    expect((await project.demand('check')).stdout).toContain('sign_postgres, the input: ok');
    expect(await made()).toEqual([]);

    const offline = new Project().configure(sinks(SINKS, { into: { rename: { total: 'sum' } } }));
    for (const part of (await offline.demand('check', '--ddl')).stdout.split('-- ').slice(1)) {
      const [title, ...statements] = part.replace('\n', ';\n').split(';\n').slice(0, -1);
      for (const statement of statements) await project.query(engineOf(title), statement);
    }
    expect(await offline.call('check', 'sign_postgres')).toMatchObject({ status: 2, stdout: expect.stringContaining(FILE) });
    expect(readdirSync(offline.folder)).toEqual(['trueup.yaml']);
    await inProcess(project, async (trueup) => {
      for (const name of SINKS) await trueup.run(name);
    });
    await expectIds(project, SINKS, [1, 2]);
  });

  test('tells what a run would refuse of a change, of the input, of a key or of the source', async () => {
    const project = await started(['sign', 'upsert_postgres']);
    await inProcess(project, async (trueup) => {
      for (const name of ['sign', 'upsert_postgres']) await trueup.run(name);
    });
    project.write(FILE, `${orders(3, 4).join('\n')}\n`);
    await project.query('postgres', 'DELETE FROM upsert_postgres_marker');
    const audit = { source: { postgres: project.settings.postgres, query: 'SELECT 1 AS id' } };
    const { text } = await check(
      project.configure({
        ...sinks(['sign'], { key: ['total'], audit }),
        ...sinks(['upsert_postgres']),
        ...sinks(['misspelt'], { into: { order_by: 'intDvi(id, 2)', partition_by: 'id + rand()' } }),
      }),
    );
    for (const fault of [
      'key changed from',
      'The input is not the one',
      'one column named total',
      '_marker was dropped',
      'intDvi(id, 2) in into.order_by',
      'not the same each time',
    ])
      expect(text).toContain(fault);
    expect((await check(project.configure(sinks(['other'], { into: { table: 'sign' } })))).text).toContain(
      'The pipeline sign already writes',
    );
  });

  test.skipIf(!HAS_SERVERS)('reports every server that is away, and a topic that is not there', async () => {
    const away = `127.0.0.1:${await freePort()}`;
    const settings = {
      postgres: `postgres://u:secret@${away}/db`,
      clickhouse: `http://u:secret@${away}/db`,
      schema_registry: { url: `http://${away}` },
    };
    const from = { topic: `absent-${randomBytes(6).toString('hex')}` };
    const { errors, text } = await check(
      new Project({ ...settings, kafka: { brokers: [KAFKA] } }).configure(sinks(['sign'], { from, format: 'debezium-avro' })),
    );
    expect(text).toMatch(
      /^Postgres:\n {2}error[^]*^ClickHouse:\n {2}error[^]*^The schema registry:\n {2}error[^]*the input:\n {2}error.*absent-/m,
    );
    expect(text).not.toContain('secret');
    expect(errors).toBe(4);
  });

  test('prints the grants that a user of Postgres needs, which are enough', async () => {
    const name = 'upsert_postgres';
    const owner = await started([name]);
    const role = `role_${randomBytes(6).toString('hex')}`;
    await owner.query(
      'postgres',
      `CREATE ROLE ${role} LOGIN PASSWORD 'p'; CREATE SCHEMA shop; CREATE TABLE shop.t (id int PRIMARY KEY, total int, own serial)`,
    );
    const postgres = Object.assign(new URL(owner.settings.postgres!), { username: role, password: 'p' }).href;
    owner.configure(sinks([name], { into: { create: false, table: 'shop.t' } }), { postgres });
    await mend(owner, name);
    await inProcess(owner, async (trueup) => {
      await trueup.run(name);
      expect(await trueup.audit(name)).toMatchObject({ verdict: 'match', tableRows: 2 });
    });
  });

  test('prints the grants that a user of ClickHouse needs, which are enough', async () => {
    const server = await startClickHouse();
    onTestFinished(() => server.dispose());
    const project = await started(['sign'], { into: { partition_by: 'id' } });
    const configure = async (grants: string[]) =>
      project.configure(sinks(['sign'], { into: { partition_by: 'id' } }), {
        clickhouse: await server.setUser('poor', { grants }),
      });
    const { statements } = await check(await configure(['SELECT ON trueup.other']));
    await configure(statements.map((it) => /GRANT (.*) TO/.exec(it)![1]));
    expect((await check(project)).text).not.toContain('error');
    await inProcess(project, async (trueup) => {
      await trueup.run('sign');
      expect(await trueup.audit('sign')).toMatchObject({ verdict: 'match', tableRows: 2 });
    });
  });
});
