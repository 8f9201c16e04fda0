import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tellWebhook } from '../../auditor/webhook.js';
import { auditAndTell } from '../../cli/auditing.js';
import { add, HAS_DATABASES, Project, until, type Row } from '../product/project.js';
import { configure, logged, startWorker } from './workers.js';

async function startHook() {
  const hook = { calls: [] as Row[], answers: [] as (number | 'cut' | Promise<number>)[], lines: [] as string[] };
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    hook.calls.push({ url, method, authorization: headers.authorization, ...JSON.parse(await text(request)) });
    const answer = await (hook.answers.shift() ?? 200);
    if (answer === 'cut') response.destroy();
    else response.writeHead(answer, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = `http://me:hunter2%21@127.0.0.1:${(server.address() as AddressInfo).port}/hunter2`;
  return { ...hook, webhook };
}

async function setUp() {
  const hook = await startHook();
  const project = configure(await Project.onServers(), { p: { webhook: hook.webhook } });
  await startWorker(project, { once: true }).ended;
  const audit = () => logged(project, hook.lines, (context) => auditAndTell(context, context.config.pipelines[0]));
  const setNote = (note: string) => project.query('postgres', `UPDATE p SET note = '${note}'`);
  return { ...hook, project, audit, setNote, changes: () => hook.calls.map((it) => `${it.previous_verdict} > ${it.verdict}`) };
}

describe.skipIf(!HAS_DATABASES)('the webhook', () => {
  test('is called once for each change of verdict, however many audit, and is shown no row', async () => {
    const { project, audit, setNote, calls, changes } = await setUp();
    await audit();
    expect(calls).toEqual([]);
    await setNote('another private value');
    await Promise.all([audit(), audit(), audit()]);
    await setNote('a private value');
    await audit();
    await project.query('postgres', 'DROP TABLE p CASCADE');
    for (let i = 0; i < 2; i++) await expect(audit()).rejects.toThrow();
    expect(changes()).toEqual(['match > drift', 'drift > match', 'match > error']);
    expect(calls[0]).toMatchObject({
      method: 'POST',
      url: '/hunter2',
      authorization: `Basic ${btoa('me:hunter2!')}`,
      pipeline: 'p',
      causes: { sink: 1 },
      text: expect.stringContaining('p: drift'),
    });
    expect(JSON.stringify(calls)).not.toContain('private value');
  });

  test('is shown no value that a pattern names or an error quotes', async () => {
    const { webhook, calls, lines } = await startHook();
    const project = await Project.onServers();
    const change = (source?: object) =>
      project.configure({
        p: {
          from: { file: 'in.jsonl' },
          format: 'debezium-json',
          changelog: 'retract',
          key: ['note', 'id'],
          columns: { note: 'STRING', id: 'INT' },
          into: { engine: 'postgres', table: 'p' },
          audit: { webhook, source },
        },
      });
    const audit = () => logged(project, lines, (context) => auditAndTell(context, context.config.pipelines[0]));
    change().append(
      'in.jsonl',
      Array.from({ length: 40 }, (_, id) => add({ id, note: id < 3 ? 'private' : 'other' })),
    );
    await startWorker(project, { once: true }).ended;
    await project.query('postgres', `DELETE FROM p WHERE note = 'private'`);
    await audit();
    expect(JSON.stringify(await project.query('postgres', 'SELECT patterns FROM trueup.audit_results'))).toContain('private');
    change({ postgres: project.settings.postgres, query: `SELECT note, 'private'::int AS id FROM p` });
    await expect(audit()).rejects.toThrow('private');
    expect(calls).toMatchObject([
      { verdict: 'drift', patterns: ['sink: only missing rows'] },
      { verdict: 'error', text: expect.stringContaining('"trueup log p"') },
    ]);
    expect(JSON.stringify(calls)).not.toContain('private');
  });

  test('is told by a worker that is stopping', async () => {
    const { project, webhook, setNote, calls, answers } = await setUp();
    await setNote('wrong');
    let answer: (status: number) => void = () => {};
    answers.push(new Promise((resolve) => (answer = resolve)));
    const worker = startWorker(configure(project, { p: { webhook, every: '1d' } }));
    await until('it is called', () => calls.length > 0);
    const stopped = worker.stop();
    answer(503);
    expect(await stopped).toBe(0);
    expect(await project.query('postgres', 'SELECT verdict FROM trueup.told_verdicts')).toEqual([{ verdict: 'drift' }]);
  });

  test('that is silent is given up on', async () => {
    const { project, webhook, answers, lines } = await setUp();
    await logged(project, lines, async (context) => {
      answers.push(...Array(3).fill(new Promise(() => {})));
      // Only the webhook is held to so short a limit.
      const stores = { ...context.stores, timeouts: { ...context.stores.timeouts, requestMs: 50 } };
      await tellWebhook({ ...context, stores }, webhook, { pipeline: 'p', run: 0, verdict: 'drift' }, () => ({})).catch((error) =>
        lines.push(error.message),
      );
    });
    expect(lines).toContain('no answer in 0.05 s');
  });

  test('is called by the audit command, which names the repair and restarts the fold', async () => {
    const { project, setNote, changes } = await setUp();
    await setNote('wrong');
    const [drift, unnamed] = [await project.call('audit'), await project.call('audit', '--restart-fold')];
    expect(drift).toMatchObject({ status: 1, stdout: expect.stringContaining('"trueup repair p"') });
    expect(unnamed).toMatchObject({ status: 2, log: expect.stringContaining('needs names') });
    expect(await project.call('audit', 'p', '--restart-fold')).toMatchObject({
      status: 0,
      log: expect.stringContaining("Restarted the fold from the table's 1 row"),
    });
    expect(changes()).toEqual(['null > drift', 'drift > match']);
  });

  test('is tried again, follows no redirect, and is made up for after the next audit', async () => {
    const { audit, setNote, calls, answers, lines, changes } = await setUp();
    await setNote('wrong');
    answers.push(503, 429, 'cut', 307);
    await audit();
    expect(calls).toHaveLength(3);
    await audit();
    expect(calls).toHaveLength(4);
    await audit();
    await audit();
    expect(changes()).toEqual(Array(5).fill('null > drift'));
    expect(calls.filter(({ url }) => url !== '/hunter2')).toEqual([]);
    expect(lines.filter((line) => line.includes('Could not call the webhook'))).toHaveLength(2);
    expect(lines.join()).not.toContain('hunter2');
  });
});
