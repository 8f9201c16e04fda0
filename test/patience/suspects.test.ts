import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openTopics, uniqueName, type Topics } from '../kafka/topics.js';
import { inProcess, type InProcess } from '../product/in-process.js';
import { add, HAS_SERVERS, KAFKA, Project, retract, update } from '../product/project.js';
import { TRUNCATE } from '../product/sinks.js';

const NONE = { sink: 0, rejected: 0, job: 0, late: 0 };
const row = (k: string, n: number | string) => ({ k, n });
/** An audit that must clear its suspects gets all the time it could need. One that must not gets little. */
const [LONG, SHORT] = [{ patience: '2m' }, { patience: '100ms' }];
/** The key hot has another value at every look. */
const RESTLESS = `SELECT k, n FROM truth UNION ALL SELECT 'hot', (extract(epoch FROM now()) * 1e6)::bigint`;

interface Scene {
  trueup: InProcess;
  project: Project;
  send(...messages: string[]): Promise<void>;
  configure(audit: object, query?: string | null): void;
}

describe.skipIf(!HAS_SERVERS)('a suspect', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics([KAFKA])));
  afterAll(() => topics.close());

  /** The job has written `messages`, which are in the table, and the source has `truth`. */
  async function scene(messages: string[], truth: Record<string, number>, work: (it: Scene) => Promise<void>, settings = {}) {
    const topic = await topics.create();
    const project = await Project.onServers({ kafka: { brokers: [KAFKA], group: uniqueName() } });
    const values = Object.entries(truth).map(([k, n]) => `INSERT INTO truth VALUES ('${k}', ${n})`);
    await project.query('postgres', ['CREATE TABLE truth (k text, n bigint)', ...values].join(';'));
    const configure = (audit: object, query: string | null = 'SELECT k, n FROM truth') =>
      project.configure({
        p: {
          from: { topic },
          format: 'debezium-json',
          changelog: 'retract',
          key: ['k'],
          columns: { k: 'STRING', n: 'BIGINT' },
          into: { engine: 'postgres', table: 'p' },
          audit: { ...audit, ...(query && { source: { postgres: project.settings.postgres, query } }) },
          ...settings,
        },
      });
    const send = (...all: string[]) => topics.send(topic, 0, all);
    await send(...messages);
    await inProcess(configure(LONG), async (trueup) => {
      await trueup.run('p');
      await work({ trueup, project, send, configure });
    });
  }

  test('clears when the changelog passes through what the source showed, wherever it goes next', () =>
    scene([add(row('a', 1)), add(row('gone', 1))], { a: 2, fresh: 1 }, async ({ trueup, send, project }) => {
      // The connector must have all that was there when the watch began.
      const stop = trueup.follow('p');
      async function onWait() {
        await project.query('postgres', `UPDATE truth SET n = 9 WHERE k = 'a'`);
        await send(retract(row('a', 1)), add(row('a', 2)), update(row('a', 2), row('a', 3)));
        await send(add(row('fresh', 1)), retract(row('gone', 1)));
      }
      expect(await trueup.audit('p', { onWait })).toMatchObject({ verdict: 'match', unsettled: 0, findings: [] });
      await stop();
    }));

  test('clears when a source that lagged catches up', () =>
    scene([add(row('a', 2))], { a: 1 }, async ({ trueup, project }) => {
      const onWait = () => project.query('postgres', 'UPDATE truth SET n = 2');
      expect(await trueup.audit('p', { onWait })).toMatchObject({ verdict: 'match', unsettled: 0 });
    }));

  test('stands when neither side moves, with or without a source', () =>
    scene([add(row('a', 1)), add(row('b', 1)), add(row('b', 2))], { a: 2, b: 2 }, async ({ trueup, configure }) => {
      configure(SHORT);
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'drift',
        causes: { ...NONE, job: 2 },
        findings: [
          { kind: 'different', key: { k: 'a' }, columns: ['n'] },
          { kind: 'conflict', key: { k: 'b' } },
        ],
      });
      configure(SHORT, null);
      expect(await trueup.audit('p')).toMatchObject({ causes: { ...NONE, job: 1 } });
    }));

  test('that is only out of order clears with no source', () =>
    scene([add(row('a', 1)), add(row('a', 2)), retract(row('b', 1))], {}, async ({ trueup, send, configure }) => {
      configure(LONG, null);
      const stop = trueup.follow('p');
      const onWait = () => send(retract(row('a', 1)), add(row('b', 1)));
      expect(await trueup.audit('p', { onWait })).toMatchObject({ verdict: 'match', findings: [] });
      await stop();
    }));

  test('is not blamed on the job while the connector is behind', () =>
    scene([add(row('a', 1))], { a: 2 }, async ({ trueup, send, configure }) => {
      configure(SHORT);
      await send(update(row('a', 1), row('a', 2)));
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'inconclusive',
        reason: expect.stringMatching(/1 key may be wrong.*caught up/),
      });
    }));

  test('that keeps changing is shown, allowed up to a limit, and not for three audits running', () =>
    scene([add(row('a', 1)), add(row('hot', 1))], { a: 1 }, async ({ trueup, configure }) => {
      const unsettled = { unsettled: 1, causes: NONE, findings: [{ cause: 'unsettled', key: { k: 'hot' } }] };
      configure(SHORT, RESTLESS);
      expect(await trueup.audit('p')).toMatchObject({
        ...unsettled,
        verdict: 'inconclusive',
        reason: expect.stringContaining('max_unsettled allows 0'),
      });
      configure({ ...SHORT, max_unsettled: '50%' }, RESTLESS);
      expect(await trueup.audit('p')).toMatchObject({ ...unsettled, verdict: 'match' });
      expect(await trueup.audit('p')).toMatchObject({
        verdict: 'inconclusive',
        reason: expect.stringContaining('3 audits running'),
      });

      configure(SHORT, `SELECT k, n FROM truth UNION ALL SELECT 'hot', 1`);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match', unsettled: 0 });
      configure({ ...SHORT, max_unsettled: 1 }, RESTLESS);
      expect(await trueup.audit('p'), 'the count begins again').toMatchObject({ ...unsettled, verdict: 'match' });
    }));

  test('is not judged across a truncate', () =>
    scene(
      [add(row('a', 1))],
      {},
      async ({ trueup, send }) => {
        const stop = trueup.follow('p');
        const audit = await trueup.audit('p', { onWait: () => send(TRUNCATE) });
        expect(audit).toMatchObject({ verdict: 'inconclusive', reason: expect.stringContaining('truncated') });
        await stop();
      },
      { on_truncate: 'apply' },
    ));

  test('is never taken for cleared when its record is lost, the source fails, or the audit is stopped', () =>
    scene([add(row('a', 1))], { a: 2 }, async ({ trueup, project, configure }) => {
      const stop = new AbortController();
      await expect(trueup.audit('p', { signal: stop.signal, onWait: () => stop.abort(new Error('stopped')) })).rejects.toThrow(
        'stopped',
      );

      await project.query('postgres', 'CREATE VIEW seen AS SELECT * FROM truth');
      configure(LONG, 'SELECT * FROM seen');
      await expect(trueup.audit('p', { onWait: () => project.query('postgres', 'DROP VIEW seen') })).rejects.toThrow(
        /^audit\.source/,
      );

      // As a crash of Postgres does to an unlogged table.
      await project.query(
        'postgres',
        `CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER lose BEFORE INSERT ON trueup.suspects FOR EACH ROW EXECUTE FUNCTION lose()`,
      );
      configure(SHORT);
      await expect(trueup.audit('p')).rejects.toThrow(/being watched are gone/);
    }));
});
