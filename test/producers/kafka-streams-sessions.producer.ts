import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ENGINES, jsonLines, POSTGRES } from '../product/project.js';
import { scratchPostgres } from '../servers/index.js';
import { byVisit, expectRepair, outputOf, rowsOf, sendClicks, wrongKeys } from './clicks.js';
import { buildExample } from './example.js';

const [RECORDS, TOO_LATE] = [1675, 41];

test('the clicks that Kafka Streams drops from its sessions are found, with no cause claimed, and repair gives the batch answer', async () => {
  const shop = await scratchPostgres(POSTGRES);
  const example = await buildExample('kafka-streams-sessions', shop);
  const clicks = await sendClicks(example, shop, ['sessions']);
  const application = await example.java(['Visits.java'], 'from REBALANCING to RUNNING');
  const written = await outputOf(example, 'sessions', RECORDS);
  await application.stop();
  await example.demand('run', '--once');

  // Only the application's log says which clicks it dropped.
  const skipped = readFileSync(application.logFile, 'utf8').matchAll(/Skipping record for expired window.* timestamp=\[(\d+)]/g);
  const dropped = [...skipped].flatMap(([, ms]) => clicks.filter(({ time }) => time === Number(ms)));
  expect(dropped).toHaveLength(TOO_LATE);
  // A key is the visitor, the end and the start.
  const firings = written
    .flatMap(({ key, value }) => (key && value ? [key] : []))
    .map((key) => ({
      group: String(key.subarray(0, -16)),
      start: Number(key.readBigInt64BE(key.length - 8)),
      end: Number(key.readBigInt64BE(key.length - 16)),
    }));
  const [kept, all] = [clicks.filter((click) => !dropped.includes(click)), clicks].map((some) =>
    byVisit(some, 0).map(({ group, start, end, clicks }) => ({ group, start, end, clicks })),
  );

  for (const engine of ENGINES) {
    const pipeline = `sessions_${engine}`;
    const story = { pipeline, engine, table: 'sessions', group: 'visitor', firings, kept, all };
    expect(await rowsOf(example, story, 'live')).toEqual(kept);

    const { status, stdout } = await example.call('audit', pipeline, '--json');
    const causes = { late: 0, job: wrongKeys(story), sink: 0, rejected: 0 };
    const reason = expect.stringContaining('late events cannot be told from faults of the job');
    expect([status, ...jsonLines(stdout)]).toMatchObject([1, { pipeline, verdict: 'drift', causes, reason }]);
    await expectRepair(example, story, clicks);

    const [lateness] = jsonLines(await example.demand('lateness', pipeline, '--json'));
    const revisions = firings.length - kept.length;
    expect(lateness).toMatchObject({ events: clicks.length, side_output: null, basis: 'events', too_late: TOO_LATE, revisions });
  }
});
