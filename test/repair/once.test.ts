import { describe, expect, onTestFinished, test } from 'vitest';
import { readRepairs } from '../../store/ledger/audit-repairs.js';
import { proxyTo } from '../faults/proxies.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, ENGINES, HAS_DATABASES, Project, retract, until, update } from '../product/project.js';
import { lines, SINKS } from '../product/sinks.js';
import { foldLines, seeded, TOTALS, totalsChangelog } from '../product/totals.js';
import { repair, vandal } from './repairing.js';

describe.skipIf(!HAS_DATABASES)('a repair', () => {
  test.each(SINKS)(
    'mends once, beside a worker under constant writes and a second repair: $engine $mode',
    async ({ engine, mode }) => {
      const project = await Project.onServers();
      project.configure({
        p: { ...TOTALS, from: { file: 'in.jsonl' }, batch: { interval: '10ms' }, into: { engine, mode, table: 'p' } },
      });
      const messages = totalsChangelog(60_000, 700, seeded(3));
      let sent = 3000;
      project.append('in.jsonl', messages.slice(0, sent));
      await inProcess(project, async (trueup) => {
        await trueup.run('p');
        const { remove, edit } = vandal(project, engine);
        await remove('customer % 2 = 0');
        await edit('orders = orders + 1000', 'true');
        const audit = await trueup.audit('p');
        const stop = trueup.follow('p');
        const feeding = setInterval(() => project.append('in.jsonl', messages.slice(sent, (sent += 20))), 20);
        onTestFinished(() => clearInterval(feeding));
        const batch = async () => (await project.query('postgres', 'SELECT batch FROM trueup.pipelines'))[0].batch;
        const first = await batch();
        await until('the worker writes', async () => (await batch()) !== first);
        const repairs = await Promise.all([repair(trueup), repair(trueup)]);
        clearInterval(feeding);
        await stop();
        expect(audit).toMatchObject({ causes: { sink: repairs[0].mended.sink + repairs[1].mended.sink } });
        await trueup.run('p');
        expect(await trueup.rows('p')).toEqual(foldLines(messages.slice(0, sent)));
        expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
      });
    },
  );

  test.each(ENGINES)(
    'that is killed half way leaves a true record, and the next mends more keys than were listed: %s',
    async (engine) => {
      const project = (await Project.onServers()).configure({ p: { ...COUNTS, into: { engine, mode: 'sign', table: 'p' } } });
      const rows = Array.from({ length: 1300 }, (_, n) => ({ k: `k${n}`, n }));
      project.append('in.jsonl', rows.map(add));
      await inProcess(project, async (trueup) => {
        const logged = async () => readRepairs(await trueup.context.stores.ledger(), ['p'], 9);
        await trueup.run('p');
        await vandal(project, engine).remove('true');
        expect(await repair(trueup, { maxRows: 1299, trigger: 'automatic' })).toMatchObject({ mended: { sink: 0 } });
        expect(await logged()).toMatchObject([{ automatic: true, refusal: expect.stringContaining('1,300 keys') }]);

        // The second page stops just before its commit, for as long as the gate has a row.
        await project.query(
          'postgres',
          `CREATE TABLE gate AS SELECT 1;
         CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
           WHILE EXISTS (SELECT FROM gate) AND EXISTS (SELECT FROM trueup.audit_repair_pages) LOOP PERFORM pg_sleep(0.05); END LOOP;
           RETURN NEW; END $$;
         CREATE TRIGGER wait BEFORE INSERT ON trueup.audit_repair_pages FOR EACH ROW EXECUTE FUNCTION wait()`,
        );
        const doomed = project.start('repair', 'p', '--apply');
        const asleep = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`;
        await until('the second page waits', async () => (await project.query('postgres', asleep)).length > 0);
        doomed.child.kill('SIGKILL');
        await doomed.ended;
        await project.query('postgres', 'DELETE FROM gate');

        const { length } = await trueup.rows('p');
        expect(length).toBeGreaterThan(0);
        expect((await logged())[0]).toMatchObject({ mended: length });
        expect(await repair(trueup)).toMatchObject({ mended: { sink: 1300 - length } });
        expect(await trueup.rows('p')).toEqual(lines(...rows));
      });
    },
  );

  const STEPS = { deletion: /ALTER TABLE \S+ DELETE/, insert: /insert_deduplication_token=/ };
  const FREEZES = (['sign', 'upsert'] as const).flatMap((mode) =>
    Object.entries(STEPS).map(([step, match]) => ({ mode, step, match })),
  );

  test.each(FREEZES)('is not undone by a courier that froze before its $step: $mode', async ({ mode, match }) => {
    const project = await Project.onServers();
    const pipelines = { p: { ...COUNTS, into: { engine: 'clickhouse', mode, table: 'p' } } };
    const { proxy, setting } = await proxyTo(project, 'clickhouse');
    const [right, wrong] = [
      { k: 'a', n: 1 },
      { k: 'a', n: 2 },
    ];
    await inProcess(project.configure(pipelines), async (trueup) => {
      project.append('in.jsonl', [add(right), add({ k: 'b', n: 1 })]);
      await trueup.run('p');
      const { remove, insert } = vandal(project, 'clickhouse');
      await remove('true');
      await insert(mode, 'k, n', `'a', 2`);
      await trueup.audit('p');

      async function overtake() {
        await project.query('postgres', 'UPDATE trueup.outbox SET leased_until = now()');
        project.append('in.jsonl', [update(right, wrong), retract({ k: 'b', n: 1 })]);
        await trueup.run('p');
      }
      let overtaken: Promise<void> | undefined;
      proxy.trap({ match, before: () => (overtaken = overtake()) });
      await inProcess(project.configure(pipelines, setting), repair);
      expect(overtaken).toBeDefined();
      await overtaken;
      expect(await trueup.rows('p')).toEqual(lines(wrong));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test('shows what it would do, does it, and says what is left', async () => {
    const project = (await Project.onServers()).configure({ p: { ...COUNTS, into: { engine: 'postgres', table: 'p' } } });
    const rows = [
      { k: 'a', n: 1 },
      { k: 'b', n: 1 },
      { k: 'b', n: 2 },
      { k: 'c', n: 'many' },
    ];
    project.append('in.jsonl', rows.map(add));
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await project.query('postgres', `UPDATE p SET k = 'z' WHERE k = 'a'`);
      const { stdout } = await project.demand('repair', 'p');
      for (const part of ['k="a"  ->  n=1', 'k="z"  ->  no row', 'no audit.source', '--replay or --discard'])
        expect(stdout).toContain(part);
      expect(await trueup.rows('p')).toContain('{"k":"z","n":1}');

      // Drift that the audit has not seen is left for the next repair.
      await project.query('postgres', `DELETE FROM p WHERE k = 'b'`);
      const first = await project.call('repair', 'p', '--apply');
      expect(first).toMatchObject({ status: 1, stdout: expect.stringContaining('mended 2 keys') });
      expect(await project.json('repair', 'p', '--apply', '--json')).toMatchObject([
        {
          applied: true,
          keys: { sink: 1 },
          remaining: { sink: 0, job: 0 },
          audit: { verdict: 'drift', causes: { sink: 0, rejected: 1 } },
        },
      ]);
    });
  });
});
