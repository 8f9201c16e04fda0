import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { auditPipeline } from '../../auditor/audit.js';
import { describeRun, runJson } from '../../cli/reports.js';
import { isJudged, readRuns } from '../../store/ledger/audit-log.js';
import { overlayOf } from '../corrections/correcting.js';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { HAS_SERVERS, KAFKA, Project, until } from '../product/project.js';
import { repair } from '../repair/repairing.js';

const MINUTE = 60_000;
const TUMBLING = { size: '1m', lateness: '1m' };

const at = (minute: number) => new Date(minute * MINUTE).toISOString().slice(0, 19);
/** From and to a minute since the epoch. */
const row = (from: number, n = 1, to = from + 1, k = 'a') => ({ k, starts: at(from), ends: at(to), n });
type Row = ReturnType<typeof row>;

interface Scene {
  trueup: InProcess;
  project: Project;
  /** The job writes these, and they reach the table. */
  fire(...rows: Row[]): Promise<unknown>;
  /** The source gains these. */
  happen(...rows: Row[]): Promise<unknown>;
  bePatient(): void;
}

describe.skipIf(!HAS_SERVERS)('an audit of a topic', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  async function scene(window: object, work: (it: Scene) => Promise<void>, scope?: object, more?: object) {
    const topic = await topics.create();
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    await project.query('postgres', 'CREATE TABLE truth (k text, starts timestamp, ends timestamp, n int)');
    const configure = (patience: string) =>
      project.configure({
        p: {
          ...{ from: { topic }, format: 'json', changelog: 'upsert', key: ['k', 'starts', 'ends'] },
          columns: { k: 'STRING', starts: 'TIMESTAMP(3)', ends: 'TIMESTAMP(3)', n: 'INT' },
          window: { start: 'starts', end: 'ends', ...window },
          into: { engine: 'postgres', table: 'p' },
          audit: { patience, scope, source: { postgres: project.settings.postgres, query: 'SELECT * FROM truth' } },
          ...more,
        },
      });
    await inProcess(configure('1ms'), (trueup) =>
      work({
        trueup,
        project,
        fire: (...rows) =>
          topics
            .send(
              topic,
              0,
              rows.map((it) => JSON.stringify(it)),
            )
            .then(() => trueup.run('p')),
        happen: (...rows) =>
          project.query(
            'postgres',
            `INSERT INTO truth VALUES ${rows.map((it) => `('${it.k}', '${it.starts}', '${it.ends}', ${it.n})`)}`,
          ),
        bePatient: () => void configure('2m'),
      }),
    );
  }

  test('holds only final windows to the source, and all of them to the changelog', async () => {
    await scene(TUMBLING, async ({ trueup, project, fire, happen }) => {
      await fire(row(1), row(2), row(3));
      await happen(row(1, 5), row(2, 5), row(3), row(4));
      await project.query('postgres', `UPDATE p SET n = 9 WHERE starts = '${at(3)}'`);
      const audit = await trueup.audit('p');
      expect(audit).toMatchObject({ causes: { sink: 1, job: 1 }, open: { eventTimeMs: 3 * MINUTE, keys: 2 } });
      expect(await repair(trueup)).toMatchObject({ mended: { sink: 1, job: 1 } });
      expect((await overlayOf(trueup, 'p').rows()).map((line) => JSON.parse(line).n)).toEqual([5, 1, 1]);

      expect(runJson(audit)).toMatchObject({ open_keys: 2, event_time: '1970-01-01T00:03:00.000Z' });
      expect(isJudged(audit) && describeRun(audit).join()).toMatch(/1970-01-01T00:03:00.*2 keys/);
      const logged = 'SELECT open_keys::int, extract(epoch FROM event_time)::int AS seconds FROM trueup.log_runs';
      expect(await project.query('postgres', logged)).toEqual([{ open_keys: 2, seconds: 180 }]);

      await fire(row(4));
      expect(await trueup.audit('p')).toMatchObject({ causes: { sink: 0, job: 1 }, open: { keys: 0 } });
    });
  });

  test('leaves alone the sessions that an open one ties together', async () => {
    await scene({}, async ({ trueup, fire, happen }) => {
      await fire(row(1, 1, 2), row(3, 1, 4), row(6, 1, 12), row(1, 1, 2, 'b'), row(10, 1, 11, 'c'));
      await happen(row(1, 4, 8), row(1, 2, 3, 'b'), row(10, 1, 11, 'c'));
      const audit = await trueup.audit('p');
      expect(audit).toMatchObject({ causes: { job: 2 }, open: { keys: 4 } });
      expect(audit.findings.map(({ key }) => key.k)).toEqual(['b', 'b']);
      expect(await repair(trueup)).toMatchObject({ mended: { job: 2 }, skipped: [] });
    });
  });

  test('is inconclusive once event time stands still while the source goes on', async () => {
    await scene({ size: '1m' }, async ({ trueup, fire, happen, bePatient }) => {
      await fire(row(1));
      await happen(row(1, 2), row(2));
      await trueup.audit('p');
      const { run, verdict } = await trueup.audit('p');
      expect(verdict, 'a job that fires at the end of a window is always one behind').toBe('match');

      await happen(row(3), row(4), row(5));
      const reason = expect.stringContaining(`stood still since run ${run}`);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', reason, open: { keys: 5 } });

      await fire(row(1, 2), row(2));
      expect(await trueup.audit('p'), 'as in a backfill').toMatchObject({
        verdict: 'match',
        reason: expect.stringContaining('Event time is behind'),
        open: { keys: 3 },
      });
      bePatient();
      expect(await trueup.audit('p'), 'the patience is not over').toMatchObject({ verdict: 'match' });
    });
  });

  test('gives event time the patience to move, since the source may only just have gone on', async () => {
    await scene({ size: '1m' }, async ({ trueup, project, fire, happen, bePatient }) => {
      await fire(row(1));
      await happen(row(1), row(2), row(3));
      await trueup.audit('p');
      await project.query(
        'postgres',
        `ALTER TABLE trueup.audit_results DISABLE TRIGGER append_only; UPDATE trueup.audit_results SET finished_at = '2001-01-01'`,
      );
      bePatient();
      let isWaiting = false;
      const info = (text: string) => void (isWaiting ||= text.includes('stands still'));
      const log: typeof trueup.context.log = Object.assign(Object.create(trueup.context.log), { info, child: () => log });
      const auditing = auditPipeline({ ...trueup.context, log }, trueup.pipeline('p'));
      await until('the audit waits', () => isWaiting);
      await fire(row(2));
      expect(await readRuns(await trueup.context.stores.ledger(), ['p'], 1, await auditing)).toMatchObject([
        { verdict: 'match' },
      ]);
    });
  });

  test('sees a dead job through a scope that hides the newest windows', async () => {
    const now = Math.floor(Date.now() / MINUTE);
    async function work({ trueup, fire, happen }: Scene) {
      await fire(row(now - 30));
      await happen(row(now - 30, 2));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', open: { keys: 1 } });
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', reason: expect.stringContaining('stood still') });
    }
    await scene(TUMBLING, work, { column: 'starts', last: '2h', settle: '10m' });
  });

  test('is no match if windows leave the scope before they are final', async () => {
    const now = Math.floor(Date.now() / MINUTE);
    async function work({ trueup, fire, happen }: Scene) {
      await fire(row(now - 30), row(now));
      await happen(row(now - 30, 2));
      const reason = expect.stringContaining('No window in audit.scope is final');
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', reason });
    }
    await scene({ size: '1m', lateness: '3h' }, work, { column: 'starts', last: '2h' });
  });

  test("with no key, is no match for others' sessions that an open one overlaps", async () => {
    async function work({ trueup, fire, happen }: Scene) {
      await fire(row(2, 1, 3), row(10, 1, 11, 'b'));
      await happen(row(2, 5, 3), row(10, 1, 11, 'b'), row(1, 99, 12, 'a robot'));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'inconclusive', reason: expect.stringContaining('Set key') });
    }
    await scene({}, work, undefined, { changelog: 'retract', key: undefined });
  });

  test('says that drift may come of one record from the far future', async () => {
    await scene(TUMBLING, async ({ trueup, fire, happen }) => {
      await fire(row(1), row(2e8));
      await happen(row(1, 2), row(2e8));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'drift', reason: expect.stringContaining('ahead of the clock') });
    });
  });

  test('with no event time yet matches only until the source has a window that should be final', async () => {
    await scene(TUMBLING, async ({ trueup, happen }) => {
      await trueup.run('p');
      await happen(row(1), row(2));
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', open: { eventTimeMs: null, keys: 2 } });
      await happen(row(3));
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'inconclusive',
        reason: expect.stringContaining('no event time'),
      });
    });
  });
});
