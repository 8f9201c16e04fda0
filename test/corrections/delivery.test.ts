import { describe, expect, test } from 'vitest';
import { openCorrections } from '../../store/corrections.js';
import { payOwed, oweAll, type Owed } from '../../store/ledger/corrections.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { reset } from '../../store/ledger/reset.js';
import { openTable } from '../../store/tables.js';
import { proxyTo } from '../faults/proxies.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, until, update } from '../product/project.js';
import { lines } from '../product/sinks.js';
import type { Proxy } from '../servers/index.js';
import { correction, overlayOf, totals } from './correcting.js';

const CORRECTED = lines({ k: 'a', n: 5 });
const LIFTED = lines({ k: 'a', n: 2 });
const MOVE = update({ k: 'a', n: 1 }, { k: 'a', n: 2 });

/** The job has given the key a 1, which is corrected to 5. */
async function corrected(
  work: (it: { project: Project; trueup: InProcess; proxy: Proxy; overlay: ReturnType<typeof overlayOf> }) => Promise<void>,
) {
  const project = await Project.onServers();
  const { proxy, setting } = await proxyTo(project, 'clickhouse');
  project.configure(
    { t: totals(project, 't', { engine: 'clickhouse' }, { audit: undefined, batch: { interval: '10ms' } }) },
    setting,
  );
  project.append('t', [add({ k: 'a', n: 1 })]);
  await inProcess(project, async (trueup) => {
    const overlay = overlayOf(trueup, 't');
    await trueup.run('t');
    await overlay.correct(correction('a', ['a\t1'], ['a\t5']));
    await work({ project, trueup, proxy, overlay });
  });
}

const cutOff = (proxy: Proxy, table: string) =>
  proxy.intercept((bytes, _, link) => new RegExp(`INSERT[^(]{0,90}%60${table}%60`).test(bytes.toString('latin1')) && link.cut());

describe.skipIf(!HAS_DATABASES)('a lift in ClickHouse', () => {
  test("shows no sooner than its batch's block", () =>
    corrected(async ({ project, trueup, proxy, overlay }) => {
      const { stores } = trueup.context;
      const heal = cutOff(proxy, 't');
      project.append('t', [MOVE]);
      await expect(trueup.run('t')).rejects.toThrow('ClickHouse');
      const corrections = await openCorrections(stores, await requireEntry(await stores.ledger(), 't'));
      expect(await corrections.deliver(new AbortController().signal)).toBe(true);
      expect([await overlay.count(), await overlay.rows()]).toEqual([0, CORRECTED]);
      heal();
      await project.query('postgres', 'UPDATE trueup.outbox SET leased_until = now()');
      await trueup.run('t');
      expect(await overlay.rows()).toEqual(LIFTED);
    }));

  test.for(['run', 'audit'] as const)('that a worker failed to deliver comes with the next %s', (command) =>
    corrected(async ({ project, trueup, proxy, overlay }) => {
      const heal = cutOff(proxy, 't_overlay');
      project.append('t', [MOVE]);
      await expect(trueup.run('t')).rejects.toThrow('ClickHouse');
      expect(await overlay.rows()).toEqual(CORRECTED);
      heal();
      await trueup[command]('t');
      expect(await overlay.rows()).toEqual(LIFTED);
    }),
  );

  test('is not undone by an insert that comes late, nor is a reset', () =>
    corrected(async ({ project, trueup, overlay }) => {
      const { stores } = trueup.context;
      const postgres = await stores.ledger();
      const [entry, late] = [await requireEntry(postgres, 't'), [] as Owed[]];
      await oweAll(postgres, entry);
      await payOwed(postgres, entry, entry.batch, async (page) => void late.push(...page));
      const arrive = async () => (await openTable(stores, entry)).overlay.put(postgres, entry, late);
      project.append('t', [MOVE]);
      await trueup.run('t');
      await arrive();
      expect(await overlay.rows()).toEqual(LIFTED);

      await reset(stores, trueup.pipeline('t'), true);
      await trueup.run('t');
      await overlay.correct();
      await expect(arrive()).rejects.toThrow('did not take');
      expect(await overlay.rows()).toEqual(LIFTED);
    }));
});

test.skipIf(!HAS_DATABASES)('a worker that has the old columns leaves the corrections to one that has the new', () =>
  corrected(async ({ project, trueup, proxy, overlay }) => {
    const { stores } = trueup.context;
    const stale = await openCorrections(stores, await requireEntry(await stores.ledger(), 't'));
    const columns = { k: 'STRING', n: 'INT', more: 'INT' };
    project.configure({ t: totals(project, 't', { engine: 'clickhouse' }, { audit: undefined, columns }) });
    await trueup.run('t');
    const heal = cutOff(proxy, 't_overlay');
    await expect(overlay.correct(correction('a', ['a\t1'], ['a\t5\t6']))).rejects.toThrow('ClickHouse');
    heal();
    await stale.deliver(new AbortController().signal);
    await trueup.run('t');
    expect(await overlay.rows()).toEqual(lines({ k: 'a', n: 5, more: 6 }));
  }),
);

describe.skipIf(!HAS_DATABASES)("an audit's cut of ClickHouse", () => {
  test('is exact while the connector commits on', () =>
    corrected(async ({ project, trueup, proxy }) => {
      const batch = async () => (await requireEntry(await trueup.context.stores.ledger(), 't')).batch;
      const stop = trueup.follow('t');
      async function commitSome() {
        for (const k of ['x', 'y', 'z']) {
          const before = await batch();
          project.append('t', [add({ k, n: 1 })]);
          await until('the connector commits', async () => (await batch()) > before);
        }
      }
      proxy.trap({ match: /ATTACH PARTITION/, before: commitSome });
      expect(await trueup.audit('t')).toMatchObject({ verdict: 'match', corrections: 1 });
      await stop();
      expect(await trueup.rows('t')).toHaveLength(4);
    }));

  test('that hangs lets the deliveries go on, and is taken again', () =>
    corrected(async ({ project, trueup, proxy }) => {
      proxy.trap({ match: /ATTACH PARTITION/, before: () => (project.append('t', [MOVE]), trueup.run('t')) });
      expect(await trueup.audit('t')).toMatchObject({ verdict: 'match', corrections: 0 });
      expect(await trueup.rows('t')).toEqual(LIFTED);
    }));
});
