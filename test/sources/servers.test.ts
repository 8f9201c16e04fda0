import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { withAuditSource } from '../../store/audit-source.js';
import { differingPlaces } from '../../store/digests.js';
import { BUCKET_BITS, type Relation } from '../../store/relation.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project, until } from '../product/project.js';
import { startClickHouse } from '../servers/index.js';
import { counting } from './counting.js';

const PERIOD = { fromMs: Date.parse('2026-03-01T00:00Z'), toMs: Date.parse('2026-03-02T00:00Z') };
const SCOPED = { columns: { k: 'STRING', n: 'BIGINT', at: 'DATE' } };

const MANY = {
  postgres: 'SELECT i::text AS k, i AS n, NULL::date AS at FROM generate_series(1, 12000) i',
  clickhouse: 'SELECT toString(number) AS k, number AS n, toDate(0) AS at FROM numbers(12000)',
};

/** Each kind of column, just before and at both edges of the period. */
function atEdges(engine: 'postgres' | 'clickhouse'): string {
  const times = ['2026-02-28 23:59:59', '2026-03-01 00:00:00', '2026-03-01 23:59:59', '2026-03-02 00:00:00'];
  const kinds: Record<string, (time: string) => string> =
    engine === 'postgres'
      ? { zoned: (it) => `timestamptz '${it}Z'`, plain: (it) => `timestamp '${it}'`, date: (it) => `date '${it}'` }
      : {
          zoned: (it) => `toTimeZone(toDateTime('${it}', 'UTC'), 'Asia/Tokyo')`,
          plain: (it) => `toDateTime(${Date.parse(`${it}Z`) / 1000})`,
          date: (it) => `toDate('${it.slice(0, 10)}')`,
        };
  const selects = Object.entries(kinds).map(([kind, value]) => {
    const rows = times.map((time, n) => `SELECT ${n} AS n, ${value(time)} AS ts`).join(' UNION ALL ');
    return `SELECT '${kind}' AS k, n, CAST('2026-03-01' AS date) AS at FROM (${rows}) t WHERE ts >= :from AND ts < :to`;
  });
  return selects.join(' UNION ALL ');
}
const WITHIN = ['date', 'plain', 'zoned'].flatMap((kind) => [1, 2].map((n) => `${kind}\t${n}\t2026-03-01`));

const bucketsOf = async (relation: Relation) =>
  differingPlaces(await relation.digests({ dialect: relation.dialect, bits: BUCKET_BITS }));

async function rowsOf(
  relation: Relation,
  { buckets, betweenPages }: { buckets?: number[]; betweenPages?: () => Promise<void> } = {},
): Promise<string[]> {
  const rows: string[] = [];
  for await (const page of relation.rows(buckets ?? (await bucketsOf(relation)))) {
    rows.push(...page.map(({ row }) => row));
    await betweenPages?.();
  }
  return rows.sort();
}

function asker(project: Project, trueup: InProcess) {
  return (source: object, work: (relation: Relation) => Promise<string[]> = rowsOf) => {
    project.configure({ p: { ...counting('p', 'postgres', source, { scope: { column: 'at', last: '1d' } }), ...SCOPED } });
    const { audit, definition } = trueup.pipeline('p');
    return withAuditSource(trueup.context.stores, { source: audit.source!, definition, period: PERIOD }, work);
  };
}

async function withAsker(work: (ask: ReturnType<typeof asker>, project: Project) => Promise<void>): Promise<void> {
  const project = (await Project.onServers()).configure({ p: counting('p', 'postgres') });
  await inProcess(project, (trueup) => work(asker(project, trueup), project));
}

describe.runIf(HAS_DATABASES).each(ENGINES)('a source in %s', (engine) => {
  test(":from and :to are in UTC whatever the session's zone", () =>
    withAsker(async (ask, { settings }) => {
      for (const zone of ['Pacific/Auckland', 'America/Los_Angeles']) {
        const option = engine === 'postgres' ? `options=-cTimeZone%3D${zone}` : `ch_session_timezone=${zone}`;
        const url = `${settings[engine]}?${option}`;
        const ownZone = engine === 'postgres' ? "current_setting('TimeZone')" : 'timezone()';
        const plain = `SELECT ${ownZone} AS k, 1 AS n, CAST('2026-03-01' AS date) AS at`;
        expect(await ask({ [engine]: url, query: plain })).toEqual([`${zone}\t1\t2026-03-01`]);
        expect(await ask({ [engine]: url, query: atEdges(engine) })).toEqual(WITHIN);
      }
    }));

  test('may only read', () =>
    withAsker(async (ask, project) => {
      const source = { [engine]: project.settings[engine] };
      if (engine === 'postgres') {
        await project.query(engine, 'CREATE SEQUENCE ids');
        const query = "SELECT 'a' AS k, nextval('ids') AS n, NULL::date AS at";
        await expect(ask({ ...source, query })).rejects.toThrow('audit.source: The query must only read');
      } else {
        const query = "SELECT 'a' AS k, getSetting('readonly') AS n, toDate(0) AS at";
        expect(await ask({ ...source, query })).toEqual(['a\t2\t1970-01-01']);
      }
    }));

  test('is stopped by its server at the time limit, which a slow reader does not use up', () =>
    withAsker(async (ask, project) => {
      const source = { [engine]: project.settings[engine] };
      const endless =
        engine === 'postgres' ? `${MANY.postgres}, pg_sleep(600)` : MANY.clickhouse.replace('numbers(12000)', 'system.numbers');
      const byServer = engine === 'postgres' ? 'statement timeout' : 'Timeout exceeded';
      // A server that is starved of time may be outrun by trueup's own limit.
      await until('the server stops it', async () => {
        const fault = await ask({ ...source, query: endless, timeout: '100ms' }).then(String, String);
        expect(fault).toContain('audit.source: The query took longer than audit.source.timeout, 0.1 s.');
        return fault.includes(byServer);
      });
      // The query itself may outlast so short a limit on a busy machine. A reader that counted would never get through.
      await until('a slow reader gets every row', async () => {
        let pause: Promise<void> | undefined;
        const slowly = (relation: Relation) => rowsOf(relation, { betweenPages: () => (pause ??= sleep(1100)) });
        return (await ask({ ...source, query: MANY[engine], timeout: '1s' }, slowly).catch(() => [])).length === 12_000;
      });
    }));

  test('that is down, silent or cut off in its result is at fault, and its password is not shown', () =>
    withAsker(async (ask, project) => {
      const { proxy, setting } = await proxyTo(project, engine);
      const source = { ...setting, query: MANY[engine] };
      const faults: string[] = [];
      const fail = async (asked: Promise<unknown>) => faults.push(await asked.then(() => 'no fault', String));

      let bytes = 0;
      await fail(
        ask(source, async (relation) => {
          const buckets = await bucketsOf(relation);
          proxy.intercept(
            (piece, direction, link) => direction === 'answer' && (bytes += piece.length) > 150_000 && bytes < 1e9 && link.cut(),
          );
          return rowsOf(relation, { buckets });
        }),
      );
      bytes = 1e9;
      await fail(ask({ ...source, timeout: '500ms' }, (relation) => (proxy.blackhole(), rowsOf(relation))));
      expect(faults[1]).toContain('took longer than audit.source.timeout');
      await proxy.heal();
      await fail(ask({ ...source, [engine]: Object.assign(new URL(setting[engine]), { password: 'mistaken' }).href }));
      proxy.refuse();
      await fail(ask(source));

      for (const fault of faults) expect(fault).toMatch(/^Refusal: audit.source: /);
      expect(faults.join()).not.toMatch(new RegExp(`mistaken|${new URL(setting[engine]).password}`));
    }));
});

test.runIf(HAS_DATABASES)('a ClickHouse user who may change no setting has the same period, and a time limit', async () => {
  const server = await startClickHouse();
  onTestFinished(() => server.stop());
  const clickhouse = await server.setUser('reader', { settings: { readonly: 1, session_timezone: 'Pacific/Auckland' } });
  await withAsker(async (ask) => {
    expect(await ask({ clickhouse, query: atEdges('clickhouse') })).toEqual(WITHIN);
    const slow = `${MANY.clickhouse.replace('numbers(12000)', 'system.numbers')} WHERE NOT sleep(1)`;
    await expect(ask({ clickhouse, query: slow, timeout: '100ms' })).rejects.toThrow(/took longer .* no answer in 2.1 s/);
  });
});

test.runIf(HAS_DATABASES)('an answer of 200 is no result if it ends in an error, or is not from ClickHouse', () =>
  withAsker(async (ask, { settings }) => {
    const real = new URL(settings.clickhouse!);
    let spoil = (answer: string) => answer;
    const relay = createServer(async (request, response) => {
      const headers = { authorization: request.headers.authorization! };
      const answer = await fetch(real.origin + request.url, { method: 'POST', headers, body: await text(request) });
      response.end(spoil(await answer.text()));
    });
    onTestFinished(() => void relay.close());
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const clickhouse = Object.assign(new URL(real), { port: (relay.address() as AddressInfo).port }).href;
    const broken = ask({ clickhouse, query: MANY.clickhouse }, async (relation) => {
      const buckets = await bucketsOf(relation);
      spoil = (answer) => `${answer.slice(0, answer.indexOf('\n') + 1)}Code: 241. DB::Exception: Memory limit exceeded\n`;
      return rowsOf(relation, { buckets });
    });
    await expect(broken).rejects.toThrow(/^audit.source: .*broke off: Code: 241/);
    spoil = () => '<html>Welcome</html>';
    await expect(ask({ clickhouse, query: MANY.clickhouse })).rejects.toThrow(/^audit.source: .* is not ClickHouse/);
  }),
);
