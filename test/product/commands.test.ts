import { describe, expect, test } from 'vitest';
import { COUNTS } from './counts.js';
import { add, HAS_DATABASES, jsonLines, Project, until } from './project.js';

const IN_POSTGRES = { ...COUNTS, into: { engine: 'postgres', table: 'counts' } };

describe('with no configuration', () => {
  test('--help lists the commands and the exit statuses', async () => {
    const { stdout } = await new Project().demand('--help');
    for (const command of ['demo', 'run', 'audit', 'export', 'status', 'log', 'findings', 'dead-letters', 'sql', 'reset']) {
      expect(stdout).toMatch(new RegExp(`^  ${command} `, 'm'));
    }
    expect(stdout).toContain('1 drift');
  });

  test.each([[['audti']], [['export']], [['sql', 'SELECT 1']], [['log', '--limit', '0']], [['run']]])(
    '%j exits with status 2, which no script takes for drift',
    async (args) => {
      expect(await new Project().call(...args)).toMatchObject({ status: 2, stdout: '' });
    },
  );
});

// With no server these run on embedded Postgres.
describe('the commands', () => {
  const open = async () => (HAS_DATABASES ? await Project.onServers() : new Project()).configure({ counts: IN_POSTGRES });

  test('say what to do first for a pipeline that is unknown, or has not run', async () => {
    const project = await open();
    project.append('in.jsonl', [add({ k: 'a', n: 1 })]);
    expect(await project.call('export', 'cuonts')).toMatchObject({ status: 2, log: expect.stringContaining('It has: counts.') });
    expect(await project.call('export', 'counts')).toMatchObject({
      status: 2,
      log: expect.stringContaining('trueup run counts --once'),
    });
    expect(await project.call('findings', 'counts')).toMatchObject({
      status: 2,
      log: expect.stringContaining('trueup audit counts'),
    });
    expect(await project.json('status', '--json')).toMatchObject([
      { state: 'new', batch: 0, lag: add({ k: 'a', n: 1 }).length + 1, lag_unit: 'bytes' },
    ]);
  });

  test('show dead letters with their bytes, and values that cannot steer a terminal', async () => {
    const project = await open();
    project.write('in.jsonl', Buffer.from(`${add({ k: 'a', n: 'x' })}\n\x1b[2J\xff\n${add({ k: 'b', n: 2 })}\n`, 'latin1'));
    expect((await project.demand('run', '--once')).log).toContain('2 dead letters');
    expect(await project.json('dead-letters', 'counts', '--json')).toMatchObject([
      { partition: 0, offset: 1, column: 'n', value: add({ k: 'a', n: 'x' }), key: null },
      { offset: 2, column: null, value_base64: Buffer.from('\x1b[2J\xff', 'latin1').toString('base64') },
    ]);
    const { stdout } = await project.demand('dead-letters', 'counts');
    expect(stdout).toMatch(/^#1, line 1: n: "x" .*\n {2}value {2}\{"before"/);
    expect(stdout).toContain('\\u001b[2J');
    expect(stdout).not.toContain('\x1b');

    expect(await project.call('audit')).toMatchObject({ status: 1, stdout: expect.stringContaining('rejected: 2 keys') });
    expect((await project.demand('log')).stdout).toMatch(
      /^1 .* counts +drift +1 +0 +2( +0){4} +The pipeline has 2 dead letters/m,
    );
    expect((await project.demand('status')).stdout).toMatch(/lag +0 bytes\n.*dead letters +2\n +last audit +drift/s);
  });

  test('print a statement with NULL apart from its spelling', async () => {
    const project = await open();
    const statement = String.raw`SELECT NULL AS a, '\N' AS b, E'x\ty' AS c, 9007199254740993 AS d`;
    expect((await project.demand('sql', '--engine', 'postgres', statement)).stdout).toBe(
      'a\tb\tc\td\n\\N\t\\\\N\tx\\ty\t9007199254740993\n',
    );
    expect(await project.json('sql', '--engine', 'postgres', '--json', statement)).toEqual([
      { a: null, b: '\\N', c: 'x\ty', d: '9007199254740993' },
    ]);
    expect(await project.call('sql', '--engine', 'postgres', 'SELEC 1')).toMatchObject({
      status: 2,
      log: expect.stringContaining('syntax error'),
    });
  });

  test('end quietly when their reader has had enough', async () => {
    const project = await open();
    project.append(
      'in.jsonl',
      Array.from({ length: 20_000 }, (_, n) => add({ k: `key ${n}`, n })),
    );
    await project.demand('run', '--once');
    const { child, ended } = project.start('export', 'counts');
    child.stdout?.once('data', () => child.stdout?.destroy());
    expect(await ended).toMatchObject({ status: 0, log: '' });
  });

  test('stop at a new field under on_new_column: stop, and go on once it is a column', async () => {
    const project = (await open()).configure({ counts: { ...IN_POSTGRES, on_new_column: 'stop' } });
    project.append('in.jsonl', [add({ k: 'a', n: 1, note: 'new' })]);
    expect(await project.call('run', '--once')).toMatchObject({
      status: 2,
      log: expect.stringMatching(/"note".*Add it to columns/),
    });
    project.configure({ counts: { ...IN_POSTGRES, on_new_column: 'stop', columns: { ...IN_POSTGRES.columns, note: 'STRING' } } });
    await project.demand('run', '--once');
    expect(await project.json('export', 'counts')).toEqual([{ k: 'a', n: 1, note: 'new' }]);
  });
});

describe.skipIf(!HAS_DATABASES)('on servers', () => {
  test('run follows a file as it grows, and logs JSON', async () => {
    const project = (await Project.onServers()).configure({ counts: IN_POSTGRES });
    project.append('in.jsonl', []);
    const { child, log, ended } = project.start('run');
    let stderr = '';
    child.stderr?.on('data', (text) => (stderr += text));
    await until('it follows', () => log().includes('Following'));
    project.append('in.jsonl', [add({ k: 'a', n: 1 })]);
    await until('the row is there', async () => (await project.query('postgres', 'SELECT * FROM counts_live')).length === 1);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ status: 0, stdout: '' });
    expect(jsonLines(stderr).at(-1)).toMatchObject({
      level: 'info',
      pipeline: 'counts',
      records: 1,
      time: expect.stringMatching(/Z$/),
    });
  });
});
