/** The answers that a real registry cannot be made to give, from a stand-in for its HTTP API. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http, { type RequestListener } from 'node:http';
import https from 'node:https';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Outage, Refusal } from '../../runtime/faults.js';
import { SILENT } from '../../runtime/log.js';
import { createRetry } from '../../runtime/retry.js';
import { openRegistry, withSchemas, type Registry } from '../../source/registry/registry.js';
import type { Source } from '../../source/source.js';
import { message, pack } from '../changelog/decoding.js';
import { load, refusal, yamlWith } from '../config/loading.js';
import { HAS_DATABASES, Project, start, until } from '../product/project.js';
import { makeCertificates } from '../servers/certificates.js';
import { temporaryFolder } from '../servers/cleanup.js';
import { freePort, LOOPBACK } from '../servers/ports.js';
import { frame, record } from './writing.js';

const SECRET = 'p@ss/wörd';
const BASIC = `Basic ${Buffer.from(`me:${SECRET}`).toString('base64')}`;
const entry = (schema: unknown, more = {}) => ({ schema: JSON.stringify(schema), ...more });
const LONG = entry('long');
const MISSING: Reply = [404, { error_code: 40403, message: 'Schema not found' }];
const NO_PATH: Reply = [404, { error_code: 404, message: 'HTTP 404 Not Found' }];

type Reply = [status: number, body?: unknown, headers?: Record<string, string>] | 'silence' | 'cut';

async function standIn(answer: (path: string) => Reply, tls?: https.ServerOptions) {
  const asked: { path: string; authorization?: string }[] = [];
  const listener: RequestListener = ({ url: path = '', headers: { authorization } }, response) => {
    asked.push({ path, authorization });
    const reply = answer(path);
    if (reply === 'silence') return;
    if (reply === 'cut') return void response.writeHead(200, { 'content-length': 99 }).write('{', () => response.destroy());
    response.writeHead(reply[0], reply[2]).end(typeof reply[1] === 'string' ? reply[1] : JSON.stringify(reply[1]));
  };
  const port = await freePort();
  const server = (tls ? https.createServer(tls, listener) : http.createServer(listener)).listen(port, LOOPBACK);
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `${tls ? 'https' : 'http'}://${LOOPBACK}:${port}`, asked };
}

const yaml = (settings: object, request = '1m') => yamlWith({}, { schema_registry: settings, timeouts: { request } });
const open = (settings: object, request?: string) => openRegistry(load(yaml(settings, request)).registry!);
const naming = (...ids: number[]) => pack(ids.map((id) => message(frame(id, '02'))));
const schemaOf = async (registry: Registry, id = 1) => (await registry.annotate(naming(id))).schemas?.get(id);
const faultOf = (work: Promise<unknown>) =>
  work.then(
    () => expect.unreachable(),
    (error: Error) => error,
  );

describe('a login', () => {
  test('is sent as it is configured, below a path, and is no part of the name', async () => {
    const { url, asked } = await standIn(() => [200, LONG]);
    for (const settings of [
      { url: `${url}/sr/`, username: 'me', password: SECRET },
      { url: `${url.replace('//', `//me:${encodeURIComponent(SECRET)}@`)}/sr` },
      { url: `${url}/sr`, token: 'abc\n' },
    ]) {
      expect(await schemaOf(open(settings))).toMatchObject({ kind: 'long' });
      expect(open(settings).name).toBe(`the schema registry at ${url}/sr`);
    }
    expect(asked).toEqual([BASIC, BASIC, 'Bearer abc'].map((authorization) => ({ path: '/sr/schemas/ids/1', authorization })));
  });

  test('follows a redirect on its own server, and to no other', async () => {
    const other = await standIn(() => [200, LONG]);
    const targets: Record<string, string> = { '/schemas/ids/1': '/moved', '/schemas/ids/2': `${other.url}/?key=${SECRET[0]}` };
    const { url } = await standIn((path) => (path === '/moved' ? [200, LONG] : [307, '', { location: targets[path] ?? path }]));
    const registry = open({ url, token: 'abc' });
    expect(await schemaOf(registry, 1)).toMatchObject({ kind: 'long' });
    await expect(schemaOf(registry, 2)).rejects.toThrow(`redirects to ${other.url}, which is not followed`);
    await expect(schemaOf(registry, 3)).rejects.toThrow('again and again');
    expect(other.asked).toEqual([]);
  });

  test.each([
    [{ url: 'http://me:12/secret@host' }, /Percent-encode/],
    [{ url: 'http://me:12#secret@host' }, /Percent-encode/],
    [{ url: 'http://one,http://two' }, /one URL/],
    [{ url: 'http://host', password: 'secret' }, /both username and password/],
    [{ url: 'http://me:secret@host', token: 'secret' }, /more than one login/],
    [{ url: 'http://host', token: 'Bearer secret' }, /the token alone/],
  ])('that is written wrongly is refused, and not shown (%#)', (settings, problem) => {
    expect(refusal(yaml(settings))).toMatch(problem);
    expect(refusal(yaml(settings))).not.toContain('secret');
  });

  test.runIf(HAS_DATABASES)('goes over https only to a server that is trusted', async () => {
    const { caFile, certFile, keyFile } = await makeCertificates(temporaryFolder('registry-tls'));
    const tls = { cert: readFileSync(certFile), key: readFileSync(keyFile) };
    const { url, asked } = await standIn(() => [200, entry(record('R', { id: 'long' }))], tls);
    const settings = { url, username: 'me', password: SECRET };
    await expect(open(settings).check()).rejects.toThrow(/not trusted.*NODE_EXTRA_CA_CERTS/);
    expect(asked).toEqual([]);

    const project = await Project.onServers({ schema_registry: settings });
    const into = { engine: 'postgres', table: 'ids' };
    project.configure({ p: { from: { kcat: 'in' }, format: 'avro', changelog: 'retract', columns: { id: 'BIGINT' }, into } });
    project.append('in', [{ partition: 0, offset: 0, payload: frame(1, '0e').toString() }]);
    expect(await start(['run', '--once'], project.folder, { NODE_EXTRA_CA_CERTS: caFile }).ended).toMatchObject({ status: 0 });
    expect(await project.query('postgres', 'SELECT id::int FROM ids')).toEqual([{ id: 7 }]);
  });
});

describe('an answer', () => {
  test.each<[Reply, typeof Outage | typeof Refusal, RegExp]>([
    [[500, { error_code: 50001 }], Outage, /HTTP 500/],
    [[503], Outage, /HTTP 503/],
    [[429], Outage, /HTTP 429/],
    ['silence', Outage, /no answer in 200 ms/],
    ['cut', Outage, /aborted/],
    [[401, { message: BASIC }], Refusal, /Correct schema_registry.username/],
    [[403], Refusal, /let them read schemas/],
    [NO_PATH, Refusal, /Set schema_registry.url/],
    [[404, '<html>'], Refusal, /Set schema_registry.url/],
    [[200, '<html>'], Refusal, /Set schema_registry.url/],
    [[200, { status: 'ok' }], Refusal, /Set schema_registry.url/],
  ])('of %j is a fault of the registry, and never of a record', async (reply, kind, text) => {
    const { url } = await standIn(() => reply);
    const registry = open({ url, username: 'me', password: SECRET }, reply === 'silence' ? '200ms' : '1m');
    for (const fault of [await faultOf(schemaOf(registry)), await faultOf(registry.check())]) {
      expect(fault).toBeInstanceOf(kind);
      expect(fault.message).toMatch(text);
      for (const secret of [SECRET, BASIC.slice(6)]) expect(fault.message).not.toContain(secret);
    }
  });

  test('without end, or in another protocol, is refused', async () => {
    const { url } = await standIn(() => [200, ' '.repeat(17 << 20)]);
    await expect(schemaOf(open({ url }))).rejects.toThrow('more than 16 MB');
    await expect(schemaOf(open({ url: url.replace('http', 'https') }))).rejects.toThrow('http against https');
  });

  test.each<[Reply, RegExp]>([
    [MISSING, /does not have/],
    [[200, { schema: 'syntax = "proto3";', schemaType: 'PROTOBUF' }], /"PROTOBUF", and only Avro/],
    [[200, entry({ type: 'object' }, { schemaType: 'JSON' })], /"JSON", and only Avro/],
    [[200, entry('Unknown')], /not a valid Avro schema/],
    [[200, { schema: '{"type":"array","items":'.repeat(50_000) + '"int"' + '}'.repeat(50_000) }], /not a valid Avro schema/],
    [[200, entry('A', { references: [{ name: 'A', subject: 'a', version: 2 }] })], /version 2 of "a"/],
  ])('that gives no Avro schema is the reason for a bad record (%#)', async (reply, reason) => {
    const { url } = await standIn((path) => (path.startsWith('/schemas') ? reply : MISSING));
    expect(await schemaOf(open({ url }))).toMatch(reason);
  });

  test('may refer to schemas that refer to the same one', async () => {
    const using = (...subjects: string[]) => ({ references: subjects.map((subject) => ({ name: '', subject, version: 1 })) });
    const entries: Record<string, object> = {
      '/schemas/ids/1': entry(record('Top', { a: 'x.A', b: 'x.B' }), using('a', 'x/b')),
      '/subjects/a/versions/1?deleted=true': entry(record('x.A', { c: 'C' }), using('c')),
      '/subjects/x%2Fb/versions/1?deleted=true': entry(record('x.B', { c: 'C' }), using('c')),
      '/subjects/c/versions/1?deleted=true': entry({ type: 'fixed', name: 'x.C', size: 3 }),
    };
    const { url } = await standIn((path) => [200, entries[path]]);
    const inner = { type: { fields: [{ name: 'c', type: { size: 3 } }] } };
    expect(await schemaOf(open({ url }))).toMatchObject({ fields: [inner, inner] });
  });

  test('is asked for by GUID, which an older registry does not have', async () => {
    const guid = '00010203-0405-0607-0809-0a0b0c0d0e0f';
    const messages = pack([message(Buffer.from(`01${guid.replaceAll('-', '')}02`, 'hex'))]);
    const newer = await standIn((path) => (path === `/schemas/guids/${guid}` ? [200, LONG] : NO_PATH));
    const older = await standIn((path) => (path.startsWith('/schemas/ids/') ? MISSING : NO_PATH));
    expect((await open({ url: newer.url }).annotate(messages)).schemas?.get(guid)).toMatchObject({ kind: 'long' });
    expect((await open({ url: older.url }).annotate(messages)).schemas?.get(guid)).toMatch(/does not have/);
  });

  test('is kept if it is one of the last 1,000 schemas, and never if it is that there is none', async () => {
    const { url, asked } = await standIn((path) => (path.endsWith('/0') ? MISSING : [200, LONG]));
    const registry = open({ url });
    await registry.annotate(naming(0, 1, 1, 2));
    const many = await registry.annotate(naming(2, ...Array.from({ length: 999 }, (_, i) => 3 + i)));
    expect(many.schemas?.size).toBe(1000);
    expect(asked.splice(0)).toHaveLength(1002);
    await registry.annotate(naming(0, 1, 2));
    expect(asked.map(({ path }) => path).sort()).toEqual(['/schemas/ids/0', '/schemas/ids/1']);
  });
});

describe('a read', () => {
  const input = {
    async *read() {
      yield { partition: 0, from: 0, to: { offset: 1, mark: '' }, messages: naming(1) };
    },
  } as unknown as Source;
  const firstOf = (url: string, signal: AbortSignal) =>
    withSchemas(input, open({ url }), createRetry(SILENT, 10)).read(new Map(), signal)[Symbol.asyncIterator]().next();

  test('waits out an outage', async () => {
    const replies: Reply[] = [[503], 'cut', [429], [200, LONG]];
    const { url } = await standIn(() => replies.shift()!);
    const { value } = await firstOf(url, new AbortController().signal);
    expect(value.messages.schemas.get(1)).toMatchObject({ kind: 'long' });
  });

  test.each<[Reply]>([['silence'], [[503]]])('ends quietly when it is aborted during %j', async (reply) => {
    const { url, asked } = await standIn(() => reply);
    const stop = new AbortController();
    const first = firstOf(url, stop.signal);
    await until('the registry is asked', () => asked.length > 0);
    stop.abort();
    expect(await first).toEqual({ done: true, value: undefined });
  });
});

test('Avro in a file of lines is refused', () => {
  expect(refusal(yamlWith({ format: 'avro' }, { schema_registry: { url: 'http://host' } }))).toMatch(
    /Use a topic, or a kcat dump/,
  );
});

test.runIf(HAS_DATABASES)('a dead letter for a missing schema is replayed once the registry has it', async () => {
  let late = MISSING;
  const known: Reply = [200, entry(record('R', { id: 'long' }))];
  const { url } = await standIn((path) => (path.endsWith('/1') ? known : late));
  const project = await Project.onServers({ schema_registry: { url } });
  const into = { engine: 'postgres', table: 'ids' };
  project.configure({ p: { from: { kcat: 'in' }, format: 'avro', changelog: 'retract', columns: { id: 'INT' }, into } });
  const values = [frame(1, '02'), frame(2, '04')];
  project.append(
    'in',
    values.map((value, offset) => ({ partition: 0, offset, payload: value.toString() })),
  );
  const rows = () => project.query('postgres', 'SELECT id FROM ids ORDER BY id');
  await project.call('run', '--once');
  expect(await rows()).toEqual([{ id: 1 }]);
  late = known;
  await project.demand('dead-letters', 'p', '--replay');
  expect(await rows()).toEqual([{ id: 1 }, { id: 2 }]);
  expect(await project.audit('p')).toMatchObject({ verdict: 'match' });
});

test.runIf(HAS_DATABASES)('an audit does not blame the sink for a record whose schema the registry has lost', async () => {
  let reply: Reply = [200, entry(record('R', { id: 'long' }))];
  const project = await Project.onServers({ schema_registry: { url: (await standIn(() => reply)).url } });
  const into = { engine: 'postgres', table: 'ids' };
  project.configure({ p: { from: { kcat: 'in' }, format: 'avro', changelog: 'retract', columns: { id: 'INT' }, into } });
  project.append('in', [{ partition: 0, offset: 0, payload: frame(1, '02').toString() }]);
  await project.demand('run', '--once');
  reply = MISSING;
  expect(await project.audit('p')).toMatchObject({
    verdict: 'error',
    reason: expect.stringContaining('cannot be read any more'),
  });
});
