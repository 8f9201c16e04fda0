/** From a pipeline's `format` to a Format, with the checks that span its options. */
import type { z } from 'zod';
import type { Format } from '../../changelog/pipeline.js';
import type { Report } from './problems.js';
import type { PIPELINE } from './schema.js';

type Settings = z.output<typeof PIPELINE>;
type Options = Exclude<Settings['format'], string>;

function checkOpNames({ add, retract }: NonNullable<Options['op']>, report: Report): void {
  const both = retract.find((name) => add.some((other) => other.toLowerCase() === name.toLowerCase()));
  if (both === undefined) return;
  report(['format', 'op', 'retract'], `has ${JSON.stringify(both)}, which add has too, in some letter case. Keep it in one list`);
}

function flatFormat({ flag, op }: Options, { columns }: Settings, report: Report): Format {
  if (flag && op) report(['format'], 'has both flag and op. Keep the one that marks the retractions');
  for (const [option, given] of Object.entries({ flag, op })) {
    if (!given || !columns.has(given.field)) continue;
    report(['format', option, 'field'], 'is also a column, so no retraction would equal its row. Remove it from columns');
  }
  if (op) checkOpNames(op, report);
  return { type: 'json', ...(flag && { flag: { field: flag.field, trueMeans: flag.true_means } }), ...(op && { op }) };
}

export function formatOf(settings: Settings, report: Report): Format {
  const options = typeof settings.format === 'string' ? { type: settings.format } : settings.format;
  const { type, true_means: trueMeans } = options;
  const ownMarks = `Remove it: ${type} marks its own retractions`;
  if (trueMeans && type !== 'tuple-json') {
    report(
      ['format', 'true_means'],
      `is only for tuple-json. ${type === 'json' ? 'For json it belongs under format.flag' : ownMarks}`,
    );
  }
  if (type === 'json') return flatFormat(options, settings, report);
  for (const option of ['flag', 'op'] as const) if (options[option]) report(['format', option], `is only for json. ${ownMarks}`);
  if (type !== 'tuple-json') return { type };
  if (!trueMeans) {
    report(
      ['format'],
      'must say what true stands for, since producers differ. Write { type: tuple-json, true_means: add }, or retract',
    );
  }
  return { type, trueMeans: trueMeans ?? 'add' };
}
