import { queryPostgres } from '../../test/servers/postgres.js';
import { putAtRest, spoil, timed, trueupAudit, withAudited, type Audited, type Timed } from '../audited.js';
import { TABLE } from '../contenders/contender.js';
import { installReladiff, reladiff } from '../contenders/reladiff.js';
import { atLeast, atMost, failed, MEGABYTE, WORKER_MEGABYTES, type Goal } from '../goals.js';
import { KEY, namesOf, SIX_COLUMNS, WITH_TEXT_KEY } from '../input/columns.js';
import { inserts } from '../input/workloads.js';
import type { Options } from '../options.js';
import { formatFigure, printTable, progress } from '../report.js';
import { median } from '../trial.js';
import type { Part } from './part.js';

const ROWS = 5_000_000;
const LEAST_RATIO = 2;
const ONE_PERCENT = 'quantity % 100 = 0';

interface Result {
  readonly engine: string;
  readonly what: string;
  readonly wrong: number;
  readonly trueup: readonly Timed[];
  readonly reladiff: readonly Timed[];
}

type Measure = (what: string, wrong: number, runs: Partial<Pick<Result, 'trueup' | 'reladiff'>>) => void;

const middle = (runs: readonly Timed[], figure: 'seconds' | 'cpuSeconds') => median(runs.map((run) => run[figure]));
const ratioOf = (result: Result) => middle(result.reladiff, 'seconds') / middle(result.trueup, 'seconds');
const peakOf = ({ trueup }: Result) => Math.max(...trueup.map(({ peakBytes }) => peakBytes)) / MEGABYTE;

function goalsOf(result: Result, { textKey }: Options): Goal[] {
  const title = `audit of ${result.engine}, ${result.what}`;
  const faults = (['trueup', 'reladiff'] as const).flatMap((tool) => {
    const run = result[tool].find(({ wrong }) => wrong !== result.wrong);
    return run ? [failed(title, `${tool} found ${run.wrong} wrong rows instead of ${result.wrong}`)] : [];
  });
  const speed =
    result.reladiff.length > 0 && !textKey ? [atLeast(`${title}, beside reladiff`, ratioOf(result), LEAST_RATIO)] : [];
  return [...faults, ...speed, atMost(`${title}, peak memory`, peakOf(result), WORKER_MEGABYTES, ' MB')];
}

function auditPart(scenes: (it: Audited, measure: Measure, options: Options) => Promise<void>): Part {
  return async (options, getRig) => {
    const { size = ROWS, textKey } = options;
    const workload = textKey ? inserts('text key', size, WITH_TEXT_KEY) : inserts('distinct', size, SIX_COLUMNS);
    const results: Result[] = [];
    await withAudited(await getRig(), options.engine, workload, async (it) => {
      const measure: Measure = (what, wrong, { trueup = [], reladiff = [] }) => {
        results.push({ engine: it.engine, what, wrong, trueup, reladiff });
        const times = [trueup, reladiff].map((runs) => formatFigure(middle(runs, 'seconds')));
        progress(`${it.engine}, ${what}: trueup ${times[0]} s, reladiff ${times[1]} s`);
      };
      await putAtRest(it);
      measure('the first', 0, { trueup: [await timed(it, () => trueupAudit(it))] });
      await scenes(it, measure, options);
    });
    printTable(
      `Audits of ${formatFigure(size)} rows against Postgres`,
      results.map((result) => ({
        target: result.engine,
        audit: result.what,
        seconds: middle(result.trueup, 'seconds'),
        reladiff: middle(result.reladiff, 'seconds'),
        ratio: ratioOf(result),
        'CPU s': middle(result.trueup, 'cpuSeconds'),
        "reladiff's": middle(result.reladiff, 'cpuSeconds'),
        'peak MB': peakOf(result),
      })),
    );
    return { results, goals: results.flatMap((result) => goalsOf(result, options)) };
  };
}

/** Repeat audits beside reladiff, with none, ten and a hundredth of the target's rows wrong. */
export const audit = auditPart(async (it, measure, { runs }) => {
  await installReladiff();
  // Its manual asks for an index on all the columns that it compares.
  const index = `CREATE INDEX IF NOT EXISTS compared ON ${TABLE} (${namesOf(it.workload.columns)})`;
  await Promise.all(
    [it.source, ...(it.engine === 'postgres' ? [it.target.postgres] : [])].map((url) => queryPostgres(url, index)),
  );
  const ten = await queryPostgres<{ id: string }>(
    it.source,
    `SELECT ${KEY.name} AS id FROM ${TABLE} WHERE ${ONE_PERCENT} ORDER BY updated LIMIT 10`,
  );
  const scenes = {
    'none wrong': undefined,
    '10 wrong': `${KEY.name} IN (${ten.map(({ id }) => `'${id}'`).join()})`,
    '1% wrong': ONE_PERCENT,
  };
  for (const [what, where] of Object.entries(scenes)) {
    const wrong = where ? await spoil(it, where) : 0;
    await putAtRest(it);
    const all = { trueup: [] as Timed[], reladiff: [] as Timed[] };
    for (let run = 0; run < runs; run++) {
      all.trueup.push(await timed(it, () => trueupAudit(it)));
      all.reladiff.push(await timed(it, () => reladiff(it, where === ONE_PERCENT)));
    }
    measure(what, wrong, all);
  }
});

/** The auditor's memory when every row is wrong, first in the source and then in the table. */
export const drift = auditPart(async (it, measure) => {
  measure('all wrong in the source', it.workload.records, { trueup: [await timed(it, () => trueupAudit(it, 'job'))] });
  const wrong = await spoil(it, 'true');
  measure('all wrong in the table', wrong, { trueup: [await timed(it, () => trueupAudit(it))] });
});
