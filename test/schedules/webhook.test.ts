import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { auditAndTell } from '../../cli/auditing.js';
import { HAS_DATABASES, Project, type Row } from '../product/project.js';
import { configure, logged, startWorker } from './workers.js';

async function setUp() {
  const hook = { calls: [] as Row[], answers: [] as (number | 'cut')[], lines: [] as string[] };
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    hook.calls.push({ url, method, authorization: headers.authorization, ...JSON.parse(await text(request)) });
    const answer = hook.answers.shift() ?? 200;
    if (answer === 'cut') response.destroy();
    else response.writeHead(answer, { location: '/elsewhere' }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  const webhook = `http://me:hunter2%21@127.0.0.1:${(server.address() as AddressInfo).port}/hunter2`;
  const project = configure(await Project.onServers(), { p: { webhook } });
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

  test('is called by the audit command, which names the repair', async () => {
    const { project, setNote, changes } = await setUp();
    await setNote('wrong');
    const [drift, unnamed] = [await project.call('audit'), await project.call('audit', '--restart-fold')];
    expect(drift).toMatchObject({ status: 1, stdout: expect.stringContaining('"trueup repair p"') });
    expect(unnamed).toMatchObject({ status: 2, log: expect.stringContaining('needs names') });
    expect(changes()).toEqual(['null > drift']);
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
