import { getEventListeners } from 'node:events';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { audit, run, runOnce, TrueupError } from '../../cli/api/index.js';
import { whyNoChdb } from '../../store/clickhouse/chdb.js';
import { PIPELINE } from '../config/loading.js';
import { add, BIN, ENGINES, HAS_DATABASES, Project, until } from '../product/project.js';
import { freePort, startProxy } from '../servers/index.js';
import { runProgram } from '../servers/programs.js';
import { startScript } from './script.js';

const API = pathToFileURL(join(BIN, '../../api/index.js')).href;

function configured(project: Project, pipeline: object = {}) {
  project.configure({ orders: { ...PIPELINE, ...pipeline } }).append('in.jsonl', [add({ id: 1, note: 'a' })]);
  return { config: join(project.folder, 'trueup.yaml') };
}

async function faultOf(calling: Promise<unknown>) {
  const error = await calling.catch((it) => it);
  expect(error).toBeInstanceOf(TrueupError);
  expect(error).not.toHaveProperty('cause');
  return `${error.code}: ${error.message}`;
}

test('a wrong call is refused with the fix', async () => {
  const options = configured(new Project({ postgres: '${LEDGER}' }));
  expect(await faultOf(audit('orders', { ...options, env: {} }))).toMatch(/^refused: .*:1.* LEDGER, which is not set/s);
  for (const name of ['order', undefined as never]) {
    expect(await faultOf(run(name, { ...options, env: { LEDGER: 'postgres://' } }))).toMatch(/^refused: .* It has: orders\.$/);
  }
});

test('an outage fails an audit, and a run waits for its end until it is stopped', async () => {
  const options = configured(new Project({ postgres: `postgres://me:hunter2@127.0.0.1:${await freePort()}/db` }));
  expect(await faultOf(audit('orders', options))).toMatch(/^unavailable: Postgres at 127(?!.*hunter2)/);
  const impatient = (stop = new AbortController()) => ({
    ...options,
    signal: stop.signal,
    onLog: ({ msg }: { msg: string }) => void (msg.startsWith('Waiting for Postgres') && stop.abort()),
  });
  expect(await faultOf(runOnce('orders', impatient()))).toMatch(/^stopped: .*Nothing is lost/);
  expect(await run('orders', impatient())).toBeUndefined();
});

describe.runIf(HAS_DATABASES)('on servers', () => {
  test('the results are what the commands print', async () => {
    const project = await Project.onServers();
    const options = { ...configured(project), signal: new AbortController().signal };
    project.append('in.jsonl', [add({ id: 'x' })]);
    expect(await runOnce('orders', options)).toEqual({ pipeline: 'orders', records: 2, new_dead_letters: 1 });
    await project.query('postgres', `UPDATE orders SET note = 'b'`);

    const { findings, ...result } = await audit('orders', options);
    expect(result).toMatchObject({ verdict: 'drift', causes: { sink: 1 }, dead_letters: 1 });
    expect([result]).toEqual(await project.json('log', '--json'));
    expect(findings).toContainEqual(expect.objectContaining({ key: { id: '1' }, columns: ['note'] }));
    expect(new Set(findings)).toEqual(new Set(await project.json('findings', 'orders', '--json')));
    expect(getEventListeners(options.signal, 'abort')).toEqual([]);
  });

  test('a run can be audited while it follows, and rejects when its pipeline halts', async () => {
    const project = await Project.onServers();
    const options = configured(project, { on_bad_record: 'stop' });
    await runOnce('orders', options);
    const halted = faultOf(run('orders', options));
    project.append('in.jsonl', [add({ id: 2, note: 'b' })]);
    await until('it is applied', async () => (await project.query('postgres', 'SELECT * FROM orders')).length === 2);
    expect(await audit('orders', options)).toMatchObject({ verdict: 'match', table_rows: 2, findings: [] });
    project.append('in.jsonl', [add({ id: 'x' })]);
    expect(await halted).toMatch(/^refused: .*on_bad_record/s);
  });

  test("an audit that is stopped is logged without the program's reason", async () => {
    const project = await Project.onServers();
    const options = configured(project);
    await runOnce('orders', options);
    expect(await faultOf(audit('orders', { ...options, signal: AbortSignal.abort() }))).toMatch(/^stopped: /);

    const stop = new AbortController();
    const auditing = audit('orders', { ...options, signal: stop.signal });
    stop.abort(new Error('private'));
    expect(await faultOf(auditing)).toMatch(/^stopped: The audit was stopped by the program/);
    expect(await project.json('log', '--json')).toMatchObject([{ verdict: 'error', reason: expect.stringContaining('stopped') }]);
  });

  test('a program ends by itself although its databases have gone silent in the middle of a batch', async () => {
    const project = await Project.onServers();
    const [postgres, clickhouse] = await Promise.all(
      ENGINES.map(async (engine) => {
        const proxy = await startProxy(Number(new URL(project.settings[engine]!).port));
        onTestFinished(() => proxy.close());
        project.settings[engine] = proxy.reroute(project.settings[engine]!);
        return proxy;
      }),
    );
    project.settings.timeouts = { request: '1h' };
    configured(project, { into: { engine: 'clickhouse', table: 'orders' } });
    let isSilent = false;
    clickhouse.trap({
      match: /insert_deduplication_token/,
      before: () => (postgres.blackhole(), (isSilent = true), new Promise(() => undefined)),
    });
    project.write(
      'program.mjs',
      `import { run } from '${API}';
      const stop = new AbortController();
      process.once('SIGTERM', () => stop.abort());
      await run('orders', { signal: stop.signal });`,
    );
    const program = startScript('exec node program.mjs', project.folder);
    await until('it delivers', () => isSilent);
    program.signal('SIGTERM');
    expect(await program.ended).toEqual({ status: 0, said: '' });
  });
});

test('on embedded engines too, a program keeps its output, its signals and its exit status', async () => {
  const engines = (await whyNoChdb()) ? ['postgres'] : ENGINES;
  const project = new Project();
  project.configure(Object.fromEntries(engines.map((engine) => [engine, { ...PIPELINE, into: { engine, table: 'orders' } }])));
  project.append('in.jsonl', [add({ id: 1, note: 'a' })]);
  project.write(
    'program.mjs',
    `const { stdout, stderr } = process;
    const heard = () => [process, stdout, stderr].flatMap((it) => it.eventNames().map((name) => String(name) + it.listenerCount(name)));
    const before = heard();
    const { audit, runOnce } = await import('${API}');
    for (const name of ${JSON.stringify(engines)}) console.log((await runOnce(name)).records, (await audit(name)).verdict);
    // chdb tidies up at exit.
    console.log(process.exitCode, heard().filter((it) => !before.includes(it) && !it.startsWith('exit')));`,
  );
  const said = await runProgram(process.execPath, ['program.mjs'], { cwd: project.folder });
  expect(said).toBe(`${'1 match\n'.repeat(engines.length)}undefined []\n`);
});
