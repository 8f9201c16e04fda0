import { previewRepair, type Example, type Preview } from '../../auditor/repair-preview.js';
import { allKeys, describeSkipped, keysOf, MENDABLE, repairPipeline } from '../../auditor/repair.js';
import { rowColumns, type Definition, type Pipeline } from '../../changelog/pipeline.js';
import { cellJson } from '../../changelog/row-json.js';
import { explainInputFault } from '../../connector/partitions.js';
import { counted, grouped } from '../../runtime/words.js';
import { showAddress } from '../../store/table.js';
import { auditAndTell } from '../auditing.js';
import { inTurn, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { harmless, print } from '../output.js';
import { describeRun, runJson } from '../reports.js';

const LONGEST_LINE = 200;
const MOST_ROWS = 3;

export interface RepairOptions {
  readonly apply?: boolean;
  readonly json?: boolean;
}

function describeExample(definition: Definition, { key, rows }: Example): string {
  const [columns, keyWidth] = [rowColumns(definition), key.split('\t').length];
  const pairs = (row: string, first: number): string =>
    row
      .split('\t')
      .flatMap((cell, c) => (c < first ? [] : `${columns[c].name}=${cellJson(cell, columns[c].type)}`))
      .join(' ');
  const shown = [...(rows ?? [])]
    .slice(0, MOST_ROWS)
    .map(([row, count]) => (pairs(row, keyWidth) || 'this row') + (count === 1 ? '' : ` (count ${grouped(count)})`));
  const outcome = !rows ? 'no correction' : shown.join(' and ') + (rows.size > MOST_ROWS ? ' and more' : '') || 'no row';
  const line = `    ${pairs(key, 0)}  ->  ${outcome}`;
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

function describePlan({ entry, mendable, examples }: Preview): string[] {
  const table = showAddress(entry.address);
  const heads = {
    sink: `set ${counted(mendable.sink, 'key')} of ${table} to what the changelog has`,
    job: `correct ${counted(mendable.job, 'key')} in ${table}_corrected to what the source had`,
    late: `correct ${keysOf('late', mendable.late)} in ${table}_corrected to what the source had`,
  };
  return MENDABLE.filter((cause) => mendable[cause] > 0).flatMap((cause) => {
    const own = examples.filter((it) => it.cause === cause).map((it) => describeExample(entry.definition, it));
    const more = mendable[cause] - own.length;
    return [`  ${heads[cause]}:`, ...own.sort(), ...(more > 0 ? [`    and ${grouped(more)} more`] : [])];
  });
}

/** What no repair would mend. */
function describeRest({ entry: { name }, audit, skipped, unlisted }: Preview): string[] {
  return [
    ...skipped.map(describeSkipped),
    unlisted > 0 &&
      `${counted(unlisted, 'key')} of the job's cannot be corrected, since no audit.source says which one row is right. ` +
        `See "trueup findings ${name}".`,
    audit.deadLetters > 0 &&
      `A repair does not mend dead letters, and there ${audit.deadLetters === 1 ? 'is' : 'are'} ${grouped(audit.deadLetters)}. ` +
        `Run "trueup dead-letters ${name}" with --replay or --discard.`,
  ].filter((it) => it !== false);
}

async function show(context: Context, pipeline: Pipeline, isJson: boolean): Promise<Exit> {
  const { name } = pipeline;
  const preview = await previewRepair(context, pipeline, auditAndTell);
  const { audit, mendable, skipped } = preview;
  const json = { pipeline: name, applied: false, run: audit.run, keys: mendable, skipped };
  const head = `${name}: run ${audit.run}, at ${audit.finishedAt}, said ${audit.verdict}.`;
  const lines = [
    `${head} ${allKeys(mendable) > 0 ? 'A repair would:' : 'There is nothing that a repair could mend.'}`,
    ...describePlan(preview),
    ...(audit.verdict === 'inconclusive' && audit.reason ? [audit.reason] : []),
    ...describeRest(preview),
    ...(allKeys(mendable) > 0 ? [`Nothing was changed. Run "trueup repair ${name} --apply" to do it.`] : []),
  ];
  await print(isJson ? JSON.stringify(json) : lines.map(harmless));
  return EXIT.done;
}

async function apply(context: Context, pipeline: Pipeline, isJson: boolean): Promise<Exit> {
  const { name } = pipeline;
  const { run, mended, skipped } = await repairPipeline(context, pipeline, { causes: MENDABLE, trigger: 'manual' }, auditAndTell);
  const deeds = [
    mended.sink > 0 && `mended ${counted(mended.sink, 'key')} of the table`,
    ...(['job', 'late'] as const).map((cause) => mended[cause] > 0 && `corrected ${keysOf(cause, mended[cause])}`),
  ].filter(Boolean);
  const done = `${name}: ${deeds.join(', and ') || 'mended nothing'}, from run ${run}.`;
  // Before the verification, which may fail.
  if (!isJson) await print([done, ...skipped.map(describeSkipped)].map(harmless));

  await auditAndTell(context, pipeline);
  const after = await previewRepair(context, pipeline, auditAndTell);
  const left = allKeys(after.mendable);
  const json = {
    pipeline: name,
    applied: true,
    run,
    keys: mended,
    skipped,
    remaining: after.mendable,
    audit: runJson(after.audit),
  };
  const again = left > 0 ? [`${counted(left, 'key')} can still be mended. Run "trueup repair ${name} --apply" again.`] : [];
  await print(isJson ? JSON.stringify(json) : [...describeRun(after.audit), ...[...describeRest(after), ...again].map(harmless)]);
  return left > 0 ? EXIT.drift : after.audit.verdict === 'inconclusive' ? EXIT.inconclusive : EXIT.done;
}

export function repair(context: Context, name: string, options: RepairOptions): Promise<Exit> {
  return inTurn(context, [name], (pipeline) =>
    (options.apply ? apply : show)(context, pipeline, options.json ?? false).catch(async (error: unknown) => {
      throw explainInputFault(error, pipeline, await context.source(pipeline));
    }),
  );
}
