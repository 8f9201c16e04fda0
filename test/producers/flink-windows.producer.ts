import { expect, test } from 'vitest';
import { jsonLines, POSTGRES } from '../product/project.js';
import { scratchPostgres } from '../servers/index.js';
import {
  byMinute,
  byVisit,
  delayOf,
  expectRepair,
  GAP,
  MINUTE,
  outputOf,
  rowsOf,
  sendClicks,
  wrongKeys,
  type Click,
} from './clicks.js';
import { buildExample } from './example.js';

const TOO_LATE = 41;
const MINUTES = { group: 'page', count: 298, batch: byMinute, endOf: ({ time }: Click) => time - (time % MINUTE) + MINUTE };
const VISITS = {
  group: 'visitor',
  count: 729,
  batch: (clicks: Click[]) => byVisit(clicks, GAP),
  endOf: ({ time }: Click) => time,
};
const OUTPUTS = [
  { pipeline: 'minutes', engine: 'postgres', ...MINUTES },
  { pipeline: 'deltas', engine: 'clickhouse', ...MINUTES },
  { pipeline: 'visits', engine: 'postgres', ...VISITS },
] as const;

test("the clicks in a Flink job's side outputs are blamed as late, and repair gives the batch answer over all clicks", async () => {
  const shop = await scratchPostgres(POSTGRES);
  const example = await buildExample('flink-windows', shop);
  const topics = OUTPUTS.flatMap(({ pipeline }) => [pipeline, `${pipeline}-late`]);
  const clicks = await sendClicks(example, shop, topics);
  await example.javac('Windows.java');
  const job = await example.java(['Windows'], 'Completed checkpoint');
  const read = async (topic: string, count: number) =>
    (await outputOf(example, topic, count)).map(({ value }) => JSON.parse(String(value)));
  const written = await Promise.all(
    OUTPUTS.map(({ pipeline, count }) => Promise.all([read(pipeline, count), read(`${pipeline}-late`, TOO_LATE)])),
  );
  await job.stop();
  await example.demand('run', '--once');

  for (const [o, { pipeline, engine, group, batch, endOf }] of OUTPUTS.entries()) {
    const [rows, sideOutput] = written[o];
    const dropped = clicks.filter(({ id }) => sideOutput.some((it) => it.id === id));
    // No watermark has passed the last click's window, so the job has yet to fire it, and the audit must leave it alone.
    const fired = clicks.slice(0, -1);
    const firings = rows.map((row) => ({
      group: row[group],
      start: Date.parse(row.window_start),
      end: Date.parse(row.window_end),
    }));
    const kept = batch(fired.filter((click) => !dropped.includes(click)));
    const story = { pipeline, engine, table: pipeline, group, firings, kept, all: batch(fired) };
    expect(await rowsOf(example, story, 'live')).toEqual(kept);

    const { status, stdout } = await example.call('audit', pipeline, '--json');
    const causes = { late: wrongKeys(story), job: 0, sink: 0, rejected: 0 };
    expect([status, ...jsonLines(stdout)]).toMatchObject([1, { pipeline, verdict: 'drift', causes, open_keys: 1 }]);
    await expectRepair(example, story, clicks);

    const [lateness] = jsonLines(await example.demand('lateness', pipeline, '--json'));
    const revisions = firings.length - kept.length;
    expect(lateness).toMatchObject({
      events: clicks.length,
      side_output: TOO_LATE,
      too_late: TOO_LATE,
      no_estimate: 0,
      revisions,
    });
    expect(lateness.longer.at(-1)).toMatchObject({ share: 1 });
    for (const longer of lateness.longer)
      expect(longer.kept).toBe(dropped.filter((click) => delayOf(clicks, click, endOf) < longer.lateness_ms).length);
  }
});
