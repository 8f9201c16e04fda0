import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { HAS_DATABASES, Project, type Row } from '../product/project.js';
import { asLines, edges, firings, MINUTE, NOON, WINDOWS } from '../sample/firings.js';
import { debezium, long, range } from '../sample/jobs.js';
import { fromDdl, fromMessages } from './initialising.js';

const EDGES = { start: 'window_start', end: 'window_end' };
const KEY = ['shop', 'window_start', 'window_end'];
const HOUR = 60 * MINUTE;

const fromRows = (rows: readonly Row[], project?: Project) => fromMessages(asLines(rows), {}, project);
const windows = (edgesOf: (w: number) => Row): Row[] => range(12).map((w) => ({ shop: 'a', ...edgesOf(w), cnt: 1 }));

describe('the kind of pane', () => {
  test.each(['cnt', 'clicks'])('goes by how %s changes, and is marked as a guess with its alternative', async (count) => {
    const whole = await fromRows(firings({ count }));
    expect(whole.pipeline).toMatchObject({ changelog: 'upsert', key: KEY, window: { ...EDGES, size: '1m', lateness: '2m' } });
    expect(whole.text.replace(/\n *# /g, ' ')).toMatch(/GUESS: A later firing .* delta with sum: \[\w+, total]\.\n *changelog/);
    expect(whole.said).not.toMatch(/WARNING|"level":40/);

    const fresh = await fromRows(firings({ count, purges: true }));
    expect(fresh.pipeline).toMatchObject({ changelog: 'delta', key: KEY, sum: [count, 'total'], window: whole.pipeline.window });
    expect(fresh.said).toMatch(/WARNING: .*only what is new.*use upsert/);
  });

  test.each<[string, Row[]]>([
    ['no window fires twice', windows((w) => edges(w * MINUTE, (w + 1) * MINUTE))],
    ['a few do', firings().slice(0, 8)],
    ['nothing is counted', firings({ purges: true }).map((row) => ({ ...row, cnt: undefined }))],
    ['a number falls that is no count', firings({ count: 'celsius' }).map((row, i) => ({ ...row, celsius: 90 - i }))],
  ])('is left to the user if %s', async (_, rows) => {
    const { pipeline, said } = await fromRows(rows);
    expect(pipeline.changelog).toBe('upsert');
    expect(said).toMatch(/WARNING: .*does not show whether.*changelog: delta with sum: \[\w/);
  });

  test('leaves floats and averages out of sum, and says so', async () => {
    const { pipeline, said } = await fromRows(
      firings({ purges: true }).map((row) => ({ ...row, avgPaid: 2.5, load: 0.1 + 0.2 })),
    );
    expect(pipeline.sum).toEqual(['cnt', 'total']);
    expect(said).toContain("show a window's last firing: avgPaid, load. To add a float");
  });

  test('stays upsert, with a warning, where tombstones say so', async () => {
    const written = firings({ purges: true }).map((row) => ({ key: JSON.stringify(row, KEY), value: JSON.stringify(row) }));
    const { pipeline, said } = await fromMessages([...written, { key: written[0].key, value: null }]);
    expect(pipeline).toMatchObject({ changelog: 'upsert', window: { size: '1m' } });
    expect(said).toMatch(/WARNING: .*only what is new/);
  });

  test.runIf(HAS_DATABASES).each([
    { purges: false, merges: false },
    { purges: true, merges: false },
    { purges: false, merges: true },
    { purges: true, merges: true },
  ])('gives each window all its events, for %o', async (job) => {
    const project = await Project.onServers();
    project.write('trueup.yaml', `postgres: ${project.settings.postgres}\n`);
    await fromRows(firings(job), project);
    const rows = await inProcess(project, async (trueup) => (await trueup.run('in'), trueup.rows('in')));
    const sorted = rows.map((row) => JSON.parse(row)).sort((a, b) => a.window_start.localeCompare(b.window_start));
    expect(sorted.map(({ cnt, total }) => [+cnt, +total])).toEqual(range(WINDOWS).map((w) => [4 + (w % 4), 6 + (w % 4) * 1.5]));
  });
});

describe('window', () => {
  const millis = (w: number, unit = 1) => ({
    window_start: (NOON + w * HOUR) / unit,
    window_end: (NOON + (w + 1) * HOUR) / unit,
  });

  test.each<[string, (w: number) => Row, Row]>([
    ['hopping', (w) => edges(w * 2 * MINUTE, (w * 2 + 5) * MINUTE), { ...EDGES, size: '5m', slide: '2m' }],
    ['tumbling, with gaps', (w) => edges(w * 3 * HOUR, (w * 3 + 1) * HOUR), { ...EDGES, size: '1h' }],
    ['ending in their last millisecond', (w) => edges(w * HOUR, (w + 1) * HOUR - 1), { ...EDGES, size: '1h' }],
    ['in epoch milliseconds', (w) => millis(w), { ...EDGES, size: '1h' }],
    ['with no end', (w) => ({ window_start: edges(w * w * HOUR, 0).window_start }), { start: EDGES.start, size: '1h' }],
    ['of sessions', (w) => edges(w * 61_001, w * 61_500 + 30_000), { ...EDGES, merging: true }],
  ])('is found for windows %s', async (_, edgesOf, window) => {
    expect((await fromRows(windows(edgesOf))).pipeline.window).toEqual({ ...window, lateness: '0s' });
  });

  test.each<[string, (w: number) => Row]>([
    ['that cumulate, which merging would remove', (w) => edges((w >> 2) * 4 * MINUTE, (w + 1) * MINUTE)],
    ['that cumulate from one start', (w) => edges(0, (w + 1) * MINUTE)],
    ['of a month', (w) => edges(Date.UTC(2026, w) - NOON, Date.UTC(2026, w + 1) - NOON)],
    ['in epoch seconds', (w) => millis(w, 1000)],
    ['whose edges are of two types', (w) => ({ ...edges(w * HOUR, 0), window_end: millis(w).window_end })],
    ['that end before they start', (w) => edges(w * HOUR, 0)],
    ['of sessions with no end', (w) => ({ session_start: edges(w * HOUR, 0).window_start })],
  ])('is left out, with the reason, for windows %s', async (_, edgesOf) => {
    const { pipeline, text } = await fromRows(windows(edgesOf));
    expect(pipeline.window).toBeUndefined();
    expect(text).toContain('# No window is set');
  });

  test('is left out for a DDL alone, with the reason', async () => {
    const options = "'topic' = 't', 'properties.bootstrap.servers' = 'localhost:9092', 'format' = 'json'";
    const { text } = await fromDdl(`CREATE TABLE t (window_start TIMESTAMP(3), n INT) WITH (${options})`);
    expect(text).toContain('# No window is set, so none is shown as final: only a sample');
  });

  test("joins a message's key that only chooses the partition", async () => {
    const { pipeline } = await fromMessages(firings().map((row) => ({ key: String(row.shop), value: JSON.stringify(row) })));
    expect(pipeline).toMatchObject({ changelog: 'upsert', key: KEY, window: { size: '1m' } });
  });

  test("renames a field that is named like a column of the windows' view", async () => {
    const { pipeline } = await fromRows(firings().map((row) => ({ ...row, _state: 'TX' })));
    expect(pipeline.into.rename).toEqual({ _state: 'field_state' });
  });

  test('is not for events that only name their session', async () => {
    const clicks = range(40).map((id) => ({ user: 'a', session_start: edges(0, 0).window_start, id }));
    const { pipeline } = await fromMessages(clicks.map((row) => ({ key: row.user, value: JSON.stringify(row) })));
    expect([pipeline.changelog, pipeline.key, pipeline.window]).toEqual(['retract', ['id'], undefined]);
  });

  test('has no merging where the job removes merged sessions itself', async () => {
    const rows = firings({ merges: true });
    const steps = [...rows.map((row) => ({ row, adds: true })), { row: rows[0], adds: false }];
    const { pipeline } = await fromMessages(steps.map(debezium));
    expect([pipeline.changelog, pipeline.window]).toEqual(['retract', { ...EDGES, lateness: '1m' }]);
  });

  test("is found in Kafka Streams' keys", async () => {
    // A dump is written as text here, so no byte of a time may be above 127.
    const times = [0, 0x7d00, 0x1_7700].map((ms) => 0x01_70_00_00_00_00 + ms);
    const windowOf = async (edgesOf: (ms: number) => Buffer) =>
      (await fromMessages(times.map((ms) => ({ key: Buffer.concat([Buffer.from('k'), edgesOf(ms)]), value: long(1) })))).pipeline
        .window;
    expect(await windowOf((ms) => long(ms))).toEqual({ start: EDGES.start, size: '32s', lateness: '0s' });
    expect(await windowOf((ms) => long(ms, ms))).toEqual({ ...EDGES, lateness: '0s' });
  });
});
