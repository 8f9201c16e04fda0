/** The settings `window` and `sum`, with the checks that span them and the columns. */
import { typeName } from '../../changelog/column-type.js';
import type { Format } from '../../changelog/format.js';
import type { Definition } from '../../changelog/pipeline.js';
import { isTimeType, type Window } from '../../changelog/window.js';
import { notAColumn, type Report } from './problems.js';
import type { PipelineSettings as Settings } from './schema.js';
import { section } from './sections.js';
import { duration, span, spanOrZero, text, yesOrNo } from './values.js';

export const WINDOW = section({
  start: text.describe("The column with the window's start"),
  end: text.optional().describe("The column with the window's end"),
  size: span.optional().describe("The window's length, such as 5m. Sessions have none"),
  slide: span.optional().describe('For hopping windows: how far apart they start'),
  lateness: spanOrZero.optional().describe("How long after a window's end the job takes late events. None by default"),
  idle: duration.optional().describe('How long a partition that is read to its end must be silent not to hold event time back'),
  merging: yesOrNo.default(false).describe('Whether a firing replaces the earlier ones whose window it contains'),
});

function checkEdges({ start, end, sizeMs }: Window, { columns, key }: Settings, report: Report): void {
  for (const [edge, name] of Object.entries({ start, end })) {
    if (name === undefined) continue;
    const type = columns.get(name);
    if (!type) report(['window', edge], `is ${JSON.stringify(name)}, which ${notAColumn(name, columns)}`);
    else if (!isTimeType(type)) report(['window', edge], 'must name a TIMESTAMP, a DATE, or a BIGINT of epoch milliseconds');
    else if (key.length > 0 && !key.includes(name) && (edge === 'start' || sizeMs === undefined))
      report(['key'], `lacks ${name}, so windows would overwrite each other. Add it`);
  }
  if (end === start) report(['window'], `has ${start} for both its start and its end. Give each a column`);
  if (end === undefined && sizeMs === undefined)
    report(['window'], 'does not say where a window ends. Set size, such as 5m, or for sessions end');
}

function checkLengths({ window, changelog, columns }: Settings, { start, end, sizeMs, slideMs }: Window, report: Report): void {
  const [first, last] = [start, end ?? start].map((name) => columns.get(name));
  if (first && last && isTimeType(first) && isTimeType(last) && first.kind !== last.kind)
    report(['window', 'end'], `is ${typeName(last)}, and the start is ${typeName(first)}. Declare them alike`);
  if (slideMs !== undefined && sizeMs === undefined) report(['window', 'slide'], 'is for windows of one length. Set window.size');
  if (!window?.merging) return;
  if (sizeMs !== undefined) report(['window', 'merging'], 'is for sessions, which have no size. Remove it, or window.size');
  if (changelog === 'retract')
    report(['window', 'merging'], 'is for a job that retracts nothing. Remove it, or use changelog: upsert');
}

/** The keys of kafka-streams bring their windows, and streams.ts has checked those columns. */
export function windowOf(settings: Settings, format: Format, report: Report): Window | undefined {
  const { window } = settings;
  const inKey = format.type === 'kafka-streams' ? format.window : undefined;
  const start = inKey?.start ?? window?.start;
  if (start === undefined) return undefined;
  const whole = {
    start,
    end: inKey?.end ?? window?.end,
    sizeMs: window?.size,
    slideMs: window?.slide,
    latenessMs: window?.lateness ?? 0,
    idleMs: window?.idle,
  };
  if (inKey?.kind === 'time' && whole.sizeMs === undefined) {
    if (window && (window.lateness !== undefined || window.slide !== undefined || window.merging))
      report(['window'], "needs the window's size, since a key has only its start. Set window.size");
    return undefined;
  }
  if (!inKey) checkEdges(whole, settings, report);
  checkLengths(settings, whole, report);
  return whole;
}

export function sumOf({ sum, changelog, columns, key }: Settings, report: Report): Pick<Definition, 'sum'> {
  if (changelog !== 'delta') {
    if (sum) report(['sum'], `is only for changelog: delta. Under ${changelog} a record holds the whole result. Remove it`);
    return {};
  }
  if (!sum) report(['changelog'], 'is delta, which needs the columns to add up. Write sum: [COLUMN, ...]');
  sum?.forEach((name, i) => {
    const [type, is] = [columns.get(name), `is ${JSON.stringify(name)}, which`];
    if (sum.indexOf(name) < i) report(['sum', i], `repeats ${JSON.stringify(name)}. List each column once`);
    else if (!type) report(['sum', i], `${is} ${notAColumn(name, columns)}`);
    else if (key.includes(name)) report(['sum', i], `${is} is in the key. Remove it from one of them`);
    else if (type.kind === 'float') {
      const fix = `Declare it a DECIMAL, with read.${name}.fit: round if the job writes more digits`;
      report(['sum', i], `${is} is ${typeName(type)}, whose sum would depend on the order of the records. ${fix}`);
    } else if (type.kind !== 'integer' && type.kind !== 'decimal')
      report(['sum', i], `${is} is ${typeName(type)}, not a number. Remove it`);
  });
  // Sorted, since the ledger compares definitions as text.
  return { sum: (sum ?? []).toSorted() };
}
