import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { jsonWriter } from '../../changelog/row-json.js';
import { loadConfig } from '../../cli/config/load.js';
import { tryDecoding } from '../../changelog/sample/sample.js';
import { encode, frame, logical, record } from '../binary/writing.js';
import { POSTGRES } from '../changelog/decoding.js';
import { openTopics } from '../kafka/topics.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, HAS_SERVERS, KAFKA, Project } from '../product/project.js';
import { debezium, job, range, sampleOf } from '../sample/jobs.js';
import { fromMessages, initialise } from './initialising.js';

const steps = job(30, 200);

describe('the file that init writes', () => {
  test('keeps names from the data as text, and renames those that no column may have', async () => {
    const names = [
      '${HOME}',
      'a\nb: c',
      'null',
      '<<',
      '# x',
      '1e3',
      '\u2028',
      "it's",
      '__proto__',
      '_sign',
      'xmin',
      'n'.repeat(70),
    ];
    const row = `{${names.map((name, n) => `${JSON.stringify(name)}:${n}`).join()},"r":{"\${a}: #":1}}`;
    const project = new Project();
    await fromMessages([{ key: '{"${HOME}":0}', value: row }], {}, project);
    const [{ definition }] = loadConfig(join(project.folder, 'trueup.yaml'), {}).pipelines;
    expect(definition.key).toEqual(['${HOME}']);
    expect(definition.columns.map(({ name }) => name)).toEqual([...names, 'r']);
    expect(tryDecoding(sampleOf([row]).records, definition, POSTGRES)).toMatchObject({ letters: [], unknownFields: [] });
  });

  const other =
    '{ from: { file: x }, format: json, changelog: retract, columns: { a: INT }, into: { engine: postgres, table: x } }';
  test.each([
    [`\ufeff# mine\r\npipelines:\r\n    x: ${other} # kept\r\n`, '\r\n# below\r\ntimeouts: { request: 1m }'],
    [
      'pipelines:\n  x:\n    from: { file: x }\n    format: json\n    changelog: retract\n    into: { engine: postgres, table: x }\n    columns:\n      a: INT\n',
      'timeouts: { request: 1m }\n',
    ],
    ['pipelines: # none yet\n', 'timeouts: { request: 1m }\n'],
    ['timeouts: { request: 1m }', ''],
    ['# empty\n', ''],
  ])('is added to and otherwise left as it is: %j', async (above, below) => {
    const project = new Project();
    project.write('trueup.yaml', above + below);
    const { text, pipeline } = await fromMessages(steps.map(debezium), {}, project);
    expect(pipeline.key).toEqual(['k']);
    expect([text.slice(0, above.length), text.slice(text.length - below.length)]).toEqual([above, below]);
    await expect(fromMessages([], {}, project)).rejects.toThrow('already has a pipeline in');
    expect(readFileSync(join(project.folder, 'trueup.yaml'), 'utf8')).toBe(text);
  });
});

test.skipIf(!HAS_SERVERS)("what init writes for a topic runs, by the file's own brokers", async () => {
  const [project, topics] = await Promise.all([Project.onServers({ kafka: { brokers: [KAFKA] } }), openTopics([KAFKA])]);
  onTestFinished(() => topics.close());
  const topic = await topics.create({ partitions: 3 });
  for (const p of [0, 1, 2]) await topics.send(topic, p, steps.filter((_, i) => (i >> 4) % 3 === p).map(debezium));
  project.write('trueup.yaml', stringify(project.settings));
  await expect(initialise(project, { topic, brokers: `${KAFKA}0` })).rejects.toThrow('has other brokers');
  expect((await initialise(project, { topic }, 'p')).pipeline).toMatchObject({ changelog: 'retract', key: ['k'] });
  const last = new Map(steps.map(({ row }) => [row.k, JSON.stringify({ k: row.k, n: String(row.n) })]));
  expect(await inProcess(project, async (trueup) => (await trueup.run('p'), trueup.rows('p')))).toEqual(
    [...last.values()].sort(),
  );

  const compacted = await topics.create({ config: { 'cleanup.policy': 'compact' } });
  await topics.send(compacted, 0, [{ key: 'a', value: '{"n":1}' }]);
  const { settings, pipeline } = await initialise(new Project(), { topic: compacted, brokers: KAFKA });
  expect([settings.kafka, pipeline.changelog, pipeline.key]).toEqual([{ brokers: [KAFKA] }, 'upsert', ['key']]);
});

test.skipIf(!HAS_SERVERS)("Avro's types and key come from the registry, whose password is not written", async () => {
  const row = record('Row', { id: 'long', day: ['null', logical('int', 'date')], tags: { type: 'array', items: 'string' } });
  const schemas = [
    record('Key', { id: 'long' }),
    record('Envelope', { before: ['null', row], after: ['null', 'Row'], op: 'string' }),
  ];
  const registry = createServer(({ url = '', headers }, response) => {
    response.statusCode = headers.authorization === `Basic ${btoa('me:hunter2')}` ? 200 : 401;
    response.end(JSON.stringify({ schema: JSON.stringify(schemas[Number(/ids\/(\d)/.exec(url)?.[1]) - 1]) }));
  }).listen(0, '127.0.0.1');
  const [topics] = await Promise.all([openTopics([KAFKA]), once(registry, 'listening')]);
  onTestFinished(() => (registry.close(), topics.close()));
  const topic = await topics.create();
  const messages = range(30).map((id) => ({
    key: frame(1, encode(schemas[0], { id })),
    value: frame(2, encode(schemas[1], { before: null, after: { id, day: id, tags: ['a'] }, op: 'c' })),
  }));
  await topics.send(topic, 0, messages);

  await expect(initialise(new Project(), { topic, brokers: KAFKA })).rejects.toThrow('--registry URL');
  const url = `http://me:hunter2@127.0.0.1:${(registry.address() as AddressInfo).port}`;
  const { text, said, pipeline } = await initialise(new Project(), { topic, brokers: KAFKA, registry: url });
  expect(pipeline).toMatchObject({
    format: 'debezium-avro',
    key: ['id'],
    columns: { id: 'BIGINT', day: 'DATE', tags: 'ARRAY<STRING>' },
  });
  expect(text + said).not.toMatch(/hunter2|rejected/);
});

// The output of real Flink jobs, which is kept beside the project and not in it.
const CAPTURES = fileURLToPath(new URL('../../../shared/conformance/data/flink', import.meta.url));
const captures = HAS_DATABASES && existsSync(CAPTURES) ? readdirSync(CAPTURES, { recursive: true, encoding: 'utf8' }) : [];

for (const engine of captures.length > 0 ? ENGINES : []) {
  test(`what init writes for each Flink capture runs as it is on ${engine}, and gives Flink's own answer`, async () => {
    const project = await Project.onServers();
    project.write('trueup.yaml', stringify(project.settings));
    const files = captures.filter((file) => /^(changelog|firings)\./.test(basename(file)));
    const warned = new Set<string>();
    for (const [f, file] of files.entries()) {
      if (/WARNING/.test((await initialise(project, { file: join(CAPTURES, file), engine }, `p${f}`)).said)) warned.add(file);
    }
    expect([...warned].sort()).toEqual(['late-windows/firings.purging.jsonl']);

    await inProcess(project, async (trueup) => {
      for (const [f, { name, definition }] of loadConfig(join(project.folder, 'trueup.yaml'), {}).pipelines.entries()) {
        expect(await trueup.run(name), files[f]).toMatchObject({ deadLetters: 0 });
        const answer = /canal|maxwell|ogg|print/.test(files[f]) ? 'expected.first-500.jsonl' : 'expected.jsonl';
        const lines = readFileSync(join(CAPTURES, dirname(files[f]), answer), 'utf8')
          .trim()
          .split('\n');
        // Printed rows have no names, so their columns are matched by place.
        const fields = Object.keys(JSON.parse(lines[0]));
        const columns = definition.columns.map((column, c) => ({ ...column, name: fields[c] }));
        const flat = { ...definition, format: { type: 'json' }, changelog: 'retract', key: [], columns } as const;
        const limits = { ...POSTGRES, secondDigits: engine === 'postgres' ? 6 : 9 };
        const expected = tryDecoding(sampleOf(lines).records, flat, limits).changes.map(({ row }) =>
          jsonWriter(definition.columns)(row),
        );
        expect(expected).toHaveLength(lines.length);
        expect(await trueup.rows(name), files[f]).toEqual(expected.sort());
      }
    });
  });
}
