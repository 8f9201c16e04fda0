import { Redis } from 'ioredis';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkServers } from '../../cli/check/servers.js';
import { HAS_DATABASES, Project, until } from '../product/project.js';
import { startProxy } from '../servers/index.js';
import { startRedis, type RedisServer } from '../servers/redis.js';
import { configure, hasMatched, logged, matches, QUICK, runsOf, startWorker, verdictsOf } from './workers.js';

const [OFTEN, SELDOM] = [{ every: '1s' }, { every: '1d' }];
const DONE = 'SELECT FROM trueup.schedules WHERE done_job IS NOT NULL';
const AUDITOR = { only: 'auditor' } as const;

let redis: RedisServer;
beforeAll(async () => void (HAS_DATABASES && (redis = await startRedis())));
afterAll(() => redis?.dispose());

/** A source whose query waits while the gate is shut. */
async function gatedSource(project: Project) {
  const client = new pg.Client(project.settings.postgres);
  await client.connect();
  onTestFinished(() => client.end());
  await client.query(`CREATE TABLE gate AS SELECT 1 AS id, 'a private value' AS note`);
  await client.query('BEGIN; LOCK gate');
  const waiters = `SELECT FROM pg_locks WHERE relation = 'gate'::regclass AND NOT granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;
  return {
    source: { postgres: project.settings.postgres, query: 'SELECT id, note FROM gate' },
    reached: () => until('an audit is at the gate', async () => (await project.query('postgres', waiters)).length > 0),
    open: () => client.query('COMMIT'),
  };
}

async function inRedis<T>(ask: (client: Redis) => Promise<T>): Promise<T> {
  const client = new Redis(redis.url);
  return ask(client).finally(() => client.disconnect());
}

describe.skipIf(!HAS_DATABASES).each(['Postgres', 'Redis'])('schedules on %s', (home) => {
  const onServers = () => Project.onServers(home === 'Redis' ? { redis: redis.url } : {});

  /** How many jobs the pipeline's queue holds, in any state. */
  async function jobsOf(project: Project, name: string): Promise<number> {
    const [{ uid }] = await project.query('postgres', `SELECT uid FROM trueup.schedules WHERE pipeline = '${name}'`);
    if (home === 'Redis') return (await inRedis((it) => it.keys(`trueup:${name}-${uid}:repeat:audit:*[0-9]`))).length;
    return (await project.query('postgres', `SELECT FROM trueup_queue.job WHERE queue = '${name}-${uid}'`)).length;
  }

  /** When the lease of the pipeline's active job ends, or 0. */
  async function leaseOf(project: Project, name: string): Promise<number> {
    const [{ uid }] = await project.query('postgres', `SELECT uid FROM trueup.schedules WHERE pipeline = '${name}'`);
    if (home === 'Postgres') {
      const ends = `SELECT max(locked_until_ms) AS ms FROM trueup_queue.job WHERE queue = '${name}-${uid}' AND state = 'active'`;
      return Number((await project.query('postgres', ends))[0].ms);
    }
    return inRedis(async (client) => {
      const [lock] = await client.keys(`trueup:${name}-${uid}:*:lock`);
      return lock ? Date.now() + (await client.pttl(lock)) : 0;
    });
  }

  test('three workers run an audit once, and a restart runs it again only if its schedule has changed', async () => {
    const project = configure(await onServers(), { p: SELDOM, clock: { cron: '* * * * * *', zone: 'Asia/Kolkata' } });
    const workers = [startWorker(project, AUDITOR), startWorker(project, AUDITOR), startWorker(project)];
    await hasMatched(project, 'p');
    await until('its job is gone', async () => (await jobsOf(project, 'p')) === 1);
    await matches(project, 'clock');
    expect(await Promise.all(workers.map((it) => it.stop()))).toEqual([0, 0, 0]);

    const again = startWorker(project, AUDITOR);
    await matches(project, 'clock', 2);
    await again.stop();
    expect(await verdictsOf(project, 'p')).toEqual(['match']);

    startWorker(configure(project, { p: OFTEN }), AUDITOR);
    await matches(project, 'p');
    // The other schedule may be another configuration's.
    expect(await jobsOf(project, 'clock')).toBeGreaterThan(0);
  });

  test('a slow audit keeps its job, and holds up neither ticks nor other pipelines', async () => {
    const project = await onServers();
    const { source, reached, open } = await gatedSource(project);
    configure(project, { slow: { ...OFTEN, source }, clock: OFTEN }, QUICK);
    const workers = [startWorker(project), startWorker(project, AUDITOR)];
    await reached();
    const lease = await leaseOf(project, 'slow');
    await until('its lease is renewed', async () => (await leaseOf(project, 'slow')) > lease + 200);
    await matches(project, 'clock', 3);
    expect(await verdictsOf(project, 'slow')).toEqual([null]);
    // Its own and the next. A third if this process was so slow that a lease ran out.
    expect(await jobsOf(project, 'slow')).toBeLessThanOrEqual(3);
    await open();
    await until('it has run twice', async () => (await verdictsOf(project, 'slow')).length > 1);
    await Promise.all(workers.map((it) => it.stop()));
    const [first, second] = await runsOf(project, 'slow');
    expect(second.began >= first.ended).toBe(true);
    expect(await jobsOf(project, 'clock')).toBeLessThanOrEqual(3);
  });

  test('an audit whose worker is stopped, and then one whose worker is killed, is done again', async () => {
    const project = await onServers();
    const { source, reached, open } = await gatedSource(project);
    configure(project, { p: { ...SELDOM, source } });
    const stopped = project.start('run');
    await reached();
    stopped.child.kill('SIGTERM');
    await until('it has heard', () => stopped.log().includes('SIGTERM'));
    stopped.child.kill('SIGTERM');
    expect((await stopped.ended).status).toBe(0);
    expect(await leaseOf(project, 'p')).toBe(0);

    const killed = configure(project, { p: { ...SELDOM, source } }, QUICK).start('run');
    await until('it is begun again', async () => (await runsOf(project, 'p')).length >= 2);
    killed.child.kill('SIGKILL');
    await killed.ended;
    await open();
    startWorker(configure(project, { p: SELDOM }, QUICK), AUDITOR);
    await hasMatched(project, 'p');
    expect((await verdictsOf(project, 'p')).indexOf('match')).toBeGreaterThanOrEqual(2);
  });

  test('a removed schedule stays removed beside an older worker, and only its own worker removes it', async () => {
    const project = configure(await onServers(), { p: SELDOM, q: SELDOM }, QUICK);
    const old = startWorker(project);
    await until(
      'both have been served',
      async () => (await project.query('postgres', DONE).catch(() => [])).length === 2 && (await jobsOf(project, 'p')) === 1,
    );
    const newer = startWorker(configure(project, { p: {}, q: {} }), {}, ['p']);
    await newer.said('Removed the schedule');
    await old.said('has removed or moved this schedule');
    expect(await jobsOf(project, 'p')).toBe(0);
    expect(await jobsOf(project, 'q')).toBeGreaterThan(0);
    await Promise.all([old.stop(), newer.stop()]);

    await project.query('postgres', `UPDATE trueup.schedules SET due_at = now() - interval '2 days'`);
    await startWorker(configure(project, { p: {} })).said('Removed the schedule');
    expect(await project.query('postgres', 'SELECT pipeline FROM trueup.schedules')).toEqual([{ pipeline: 'p' }]);
  });

  test('an auditor waits for its server, and for a pipeline that has not run', async () => {
    const project = await onServers();
    const setting = home.toLowerCase();
    const url = project.settings[setting] as string;
    const proxy = await startProxy(Number(new URL(url).port));
    onTestFinished(() => proxy.close());
    proxy.refuse();
    const auditor = startWorker(configure(project, { p: OFTEN }, { ...QUICK, [setting]: proxy.reroute(url) }), AUDITOR);
    await auditor.said(`Waiting for ${home} at`);
    expect(auditor.count(`Waiting for ${home} at`)).toBe(1);
    await proxy.heal();
    await auditor.said('has not run yet');
    await startWorker(project, { once: true }).ended;
    await hasMatched(project, 'p');

    const outages = auditor.count(`Waiting for ${home} at`);
    proxy.refuse();
    await auditor.said(`Waiting for ${home} at`, outages + 1);
    if (home === 'Redis') await inRedis((it) => it.flushall());
    await proxy.heal();
    await matches(project, 'p');
    expect(await auditor.stop()).toBe(0);
    expect(auditor.count(new URL(url).password)).toBe(0);
  });
});

describe.skipIf(!HAS_DATABASES)('schedules', () => {
  const problemsOf = (project: Project) =>
    logged(project, [], async (context) => {
      const { sections } = await checkServers(context, context.config.pipelines);
      return sections.flatMap(({ title, problems }) => problems.map(({ text, fix }) => `${title}: ${text} ${fix.join()}`));
    });

  test('of two ledgers on one Redis do not mix', async () => {
    const projects = await Promise.all([1, 2].map(() => Project.onServers({ redis: redis.url })));
    for (const project of projects) startWorker(configure(project, { p: SELDOM }));
    for (const project of projects) await hasMatched(project, 'p');
  });

  test('do not repeat an audit that outlived its lease', async () => {
    const project = await Project.onServers({ redis: redis.url });
    const { source, reached, open } = await gatedSource(project);
    startWorker(configure(project, { lapsed: { ...SELDOM, source } }, QUICK));
    await reached();
    const keys = (pattern: string) => inRedis((it) => it.keys(`trueup:lapsed-*:repeat:audit:${pattern}`));
    for (const lock of await keys('*:lock')) await inRedis((it) => it.del(lock));
    await open();
    await until('its job is gone', async () => (await keys('*[0-9]')).length === 1);
    expect(await runsOf(project, 'lapsed')).toHaveLength(1);
  });

  test('make nothing where there is none', async () => {
    const project = configure(await Project.onServers(), { p: {} });
    const worker = startWorker(project);
    await until('it runs', async () => (await worker.query('SELECT FROM trueup.positions')).length > 0);
    expect(await worker.stop()).toBe(0);
    expect(await project.query('postgres', `SELECT FROM pg_namespace WHERE nspname = 'trueup_queue'`)).toEqual([]);
    await expect(startWorker(project, AUDITOR).ended).rejects.toThrow('would have nothing to do');
  });

  test('go on for a halted pipeline, but keep no worker running whose pipelines have all halted', async () => {
    const project = configure(await Project.onServers(), { p: OFTEN, q: {} });
    await startWorker(project, { once: true }).ended;
    await project.query('postgres', 'ALTER TABLE p DROP COLUMN note CASCADE');
    const both = startWorker(project);
    await until(
      'it has halted',
      async () => (await both.query('SELECT FROM trueup.pipelines WHERE halted IS NOT NULL')).length > 0,
    );
    const before = (await runsOf(project, 'p')).length;
    await until('it is audited', async () => (await runsOf(project, 'p')).length > before);
    expect(await both.stop()).toBe(2);
    expect(await startWorker(project, {}, ['p']).ended).toBe(2);
  });

  test('repair drift within the ceiling, and verify it', async () => {
    const auto_repair = { max_rows: 1 };
    const project = configure(await Project.onServers(), { p: { ...SELDOM, auto_repair }, q: { ...SELDOM, auto_repair } });
    await startWorker(project, { once: true }).ended;
    await project.query('postgres', `UPDATE p SET note = 'x'; UPDATE q SET note = 'x'; INSERT INTO q VALUES (2, 'y')`);
    startWorker(project, AUDITOR);
    await until('both are done', async () => (await project.query('postgres', DONE)).length === 2);
    expect([await verdictsOf(project, 'p'), await verdictsOf(project, 'q')]).toEqual([['drift', 'match'], ['drift']]);
  });

  test('are checked: a wrong password, a wrong database, and a Redis that is away', async () => {
    const project = await Project.onServers();
    const withUrl = (url: string) => problemsOf(configure(project, { p: OFTEN }, { redis: url }));
    expect(await withUrl(redis.url)).toEqual([]);
    expect(await withUrl(redis.url.replace(/0$/, '99'))).toEqual([expect.stringContaining('DB index is out of range')]);
    const [refused] = await withUrl(redis.url.replace(redis.password, 'hunter2'));
    expect(refused).toContain('Check the user, the password');
    expect(refused).not.toContain('hunter2');
    const auditor = startWorker(project, AUDITOR);
    expect(await auditor.ended).toBe(2);
    expect([auditor.count('WRONGPASS'), auditor.count('hunter2')]).toEqual([1, 0]);
    const proxy = await startProxy(Number(new URL(redis.url).port));
    onTestFinished(() => proxy.close());
    proxy.refuse();
    expect(await withUrl(proxy.reroute(redis.url))).toEqual([expect.stringContaining('is unavailable')]);
  });

  test('need the right to make a schema, or one that was made for them', async () => {
    const project = await Project.onServers();
    const url = new URL(project.settings.postgres!);
    url.username = url.password = `user_${url.pathname.slice(1)}`;
    const schema = (name: string) => project.query('postgres', `CREATE SCHEMA ${name} AUTHORIZATION ${url.username}`);
    await project.query('postgres', `CREATE ROLE ${url.username} LOGIN PASSWORD '${url.password}'`);
    await project.query('postgres', `GRANT ALL ON SCHEMA public TO ${url.username}`);
    await schema('trueup');
    configure(project, { p: SELDOM }, { postgres: url.href });
    expect(await problemsOf(project)).toEqual([expect.stringMatching(/for the queue.*GRANT CREATE ON DATABASE/)]);
    await schema('trueup_queue');
    expect(await problemsOf(project)).toEqual([]);
    startWorker(project);
    await hasMatched(project, 'p');
  });
});

test('schedules run on the embedded Postgres, beside the connector', async () => {
  const project = configure(new Project(), { p: SELDOM, q: OFTEN, r: OFTEN }, { timeouts: { frozen: '100ms' } });
  const worker = startWorker(project);
  await worker.said('"pipeline":"p","run"');
  await worker.said('Compared 1 row', 3);
  expect(await worker.query(`SELECT FROM trueup.audit_runs WHERE pipeline = 'p'`)).toHaveLength(1);
  expect(await worker.stop()).toBe(0);
  expect(worker.count('"level":50')).toBe(0);
});
