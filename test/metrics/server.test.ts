import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkHttp } from '../../cli/check/http.js';
import { errorsIn, linesOf } from '../../cli/check/report.js';
import { explainListening, listen } from '../../cli/http/server.js';
import { SILENT } from '../../runtime/log.js';
import { proxyTo } from '../faults/proxies.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, until } from '../product/project.js';
import { figuresIn, HTTP, serving } from './serving.js';

const counts = (table: string, settings: object = {}) => ({ ...COUNTS, into: { engine: 'postgres', table }, ...settings });
const ANY_PORT = { host: '127.0.0.1', port: 0, whereIs: '' };

function withRow(project: Project, settings: Record<string, unknown> = {}, others: Record<string, object> = {}): Project {
  project.configure({ p: counts('p'), ...others }, settings).append('in.jsonl', [add({ k: 'a', n: 1 })]);
  return project;
}

test('the server answers only GET and HEAD, and keeps a fault to itself', async () => {
  const route = async ({ url }: { url: URL }) =>
    url.pathname === '/broken' ? Promise.reject(new Error('hunter2')) : url.pathname === '/' ? { body: 'é' } : undefined;
  const { url, close, isLoopback } = await listen(ANY_PORT, route, SILENT);
  onTestFinished(close);
  async function ask(method: string, path: string) {
    const response = await fetch(url + path, { method });
    return [response.status, await response.text(), response.headers.get('content-length')];
  }
  expect(isLoopback).toBe(true);
  expect(await ask('GET', '/?a=1')).toEqual([200, 'é', '2']);
  expect(await ask('HEAD', '/')).toEqual([200, '', '2']);
  for (const method of ['POST', 'PUT', 'DELETE', 'OPTIONS']) expect((await ask(method, '/'))[0]).toBe(405);
  for (const path of ['/other', '//', '//other/', '/%']) expect((await ask('GET', path))[0]).toBe(404);
  expect((await ask('GET', '/broken')).slice(0, 2)).toEqual([500, "That failed. The worker's log says why.\n"]);
});

test.each([
  [
    'EADDRNOTAVAIL',
    "this machine has no such address. Set http.listen to one of this machine's addresses, or to 0.0.0.0:80 for all of them",
  ],
  ['EACCES', 'this user may not use the port. Set http.listen to a port above 1023'],
])('%s from listening is explained with its line and the fix', (code, reason) => {
  const refusal = explainListening(Object.assign(new Error(), { code }), { host: '::2', port: 80, whereIs: 'trueup.yaml:3' });
  expect(refusal.message).toBe(`Cannot listen on [::2]:80: ${reason} (trueup.yaml:3).`);
});

test('on embedded Postgres a scrape waits for no open transaction, and does it no harm', async () => {
  const worker = await serving(withRow(new Project(HTTP)));
  await worker.shows({ 'records_total{pipeline=p}': 1, 'consumer_lag_bytes{pipeline=p}': 0 });
  await worker.answers('/readyz', 200, 'Ready.\n');
  const postgres = await worker.context.stores.ledger();
  await postgres.transaction({}, async (sql) => {
    await sql.query(`UPDATE trueup.pipelines SET corrections = 7`);
    expect(await worker.shows({ ledger_up: 0 })).not.toHaveProperty(['corrections{pipeline=p}']);
    expect((await worker.get('/readyz')).status).toBe(200);
    await sql.query(`UPDATE trueup.pipelines SET corrections = corrections + 1`);
  });
  await worker.shows({ 'corrections{pipeline=p}': 8 });
});

describe.runIf(HAS_DATABASES)('a worker', () => {
  test('whose ledger is away is alive, is not ready, and shows no figure of the ledger', async () => {
    const project = await Project.onServers(HTTP);
    const { proxy, setting } = await proxyTo(project, 'postgres');
    proxy.refuse();
    const worker = await serving(withRow(project, setting));
    await worker.answers('/readyz', 503, 'The ledger does not answer.\np has not started yet.\n');
    await proxy.heal();
    await worker.answers('/readyz', 200, 'Ready.\n');
    await worker.shows({ 'records_total{pipeline=p}': 1, 'dead_letters{pipeline=p}': 0 });

    proxy.blackhole();
    await worker.answers('/readyz', 503, 'The ledger does not answer.\n');
    expect(await worker.scrape()).toEqual({
      ledger_up: 0,
      'pipeline_info{pipeline=p,engine=postgres,input=file}': 1,
      'records_total{pipeline=p}': 1,
      'adds_total{pipeline=p}': 1,
      'retractions_total{pipeline=p}': 0,
    });
    expect(await worker.get('/healthz')).toEqual({ status: 200, body: 'Alive.\n' });
    await proxy.heal();
    await worker.shows({ ledger_up: 1, 'dead_letters{pipeline=p}': 0 });
  });

  test('whose broker is silent has no lag for its topic, and all else', async () => {
    const sockets: Socket[] = [];
    const broker = createServer((socket) => sockets.push(socket.on('error', () => undefined)));
    await once(broker.listen(0, '127.0.0.1'), 'listening');
    const project = await Project.onServers({
      ...HTTP,
      kafka: { brokers: [`127.0.0.1:${(broker.address() as AddressInfo).port}`] },
    });
    const worker = await serving(withRow(project, {}, { q: counts('q', { from: { topic: 'q' } }) }));
    onTestFinished(() => (broker.close(), sockets.forEach((socket) => socket.destroy())));
    const figures = await worker.shows({
      'input_up{pipeline=q}': 0,
      'halted{pipeline=q}': 0,
      'consumer_lag_bytes{pipeline=p}': 0,
    });
    expect(figures).not.toHaveProperty(['consumer_lag_offsets{pipeline=q}']);
    await worker.answers('/readyz', 503, 'q has not started yet.\n');
  });

  test('shows a halted pipeline, even one that the ledger never took, and not why', async () => {
    const project = await Project.onServers(HTTP);
    project.append('bad.jsonl', [add({ k: 'a', n: 'hunter2' })]);
    const bad = counts('bad', { from: { file: 'bad.jsonl' }, on_bad_record: 'stop', audit: { every: '1d' } });
    await project.query('postgres', 'CREATE TABLE taken (other text)');
    const worker = await serving(withRow(project, {}, { bad, taken: counts('taken') }), { only: 'connector' });
    const stopped = (name: string) => `${name} has stopped. The worker's log says why.\n`;
    await worker.answers('/readyz', 503, stopped('bad') + stopped('taken'));
    await worker.shows({ 'halted{pipeline=p}': 0, 'halted{pipeline=bad}': 1, 'halted{pipeline=taken}': 1 });
    expect((await worker.get('/metrics')).body).not.toContain('hunter2');
    const auditor = await serving(project, { only: 'auditor' });
    await auditor.shows({ 'halted{pipeline=bad}': 1 });
    await auditor.answers('/readyz', 200, 'Ready.\n');
  });

  test('is refused a port in use before it writes anything. With --once it needs none, and check only notes it', async () => {
    const taken = await listen(ANY_PORT, () => Promise.resolve(undefined), SILENT);
    onTestFinished(taken.close);
    const address = new URL(taken.url).host;
    const project = withRow(await Project.onServers({ http: { listen: address } }));
    const refusal = `Cannot listen on ${address}: the port is in use. Set http.listen to another port, since each worker needs its own (${project.folder}/trueup.yaml:4).`;
    await expect(serving(project)).rejects.toThrow(refusal);
    expect(await project.query('postgres', `SELECT FROM pg_tables WHERE tablename = 'p'`)).toEqual([]);
    await serving(project, { once: true });
    expect(await project.query('postgres', 'TABLE p')).toEqual([{ k: 'a', n: 1 }]);

    await inProcess(project, async ({ context }) => {
      const checked = await checkHttp(context, context.config.http!);
      expect([errorsIn(checked), linesOf(checked)[1]]).toEqual([0, expect.stringContaining(`note: ${refusal}`)]);
      expect(linesOf(await checkHttp(context, ANY_PORT))).toEqual(['The HTTP server: ok']);
    });
  });

  test('logs its address, and ends at SIGTERM though a client has sent half a request', async () => {
    const running = withRow(await Project.onServers(HTTP)).start('run');
    await until('it was following', () => running.log().includes('Following'));
    const url = new URL(/at (http:\S+)/.exec(running.log())![1]);
    const client = connect(Number(url.port), url.hostname).on('error', () => undefined);
    onTestFinished(() => void client.destroy());
    await once(client, 'connect');
    client.write('GET /metrics HTTP/1.1\r\n');
    expect(figuresIn(await (await fetch(`${url}metrics`)).text())).toHaveProperty(['records_total{pipeline=p}']);
    running.child.kill('SIGTERM');
    expect((await running.ended).status).toBe(0);
  });
});
