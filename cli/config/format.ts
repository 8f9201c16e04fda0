/** From a pipeline's `format` to a Format, with the checks that span its options. */
import { CDC_TYPES, type Format, type Marks } from '../../changelog/format.js';
import { listed, type Report } from './problems.js';
import type { FormatOptions as Options, PipelineSettings as Settings } from './schema.js';
import { streamsFormatOf } from './streams.js';

function checkOpNames({ add, retract }: NonNullable<Options['op']>, report: Report): void {
  const both = retract.find((name) => add.some((other) => other.toLowerCase() === name.toLowerCase()));
  if (both === undefined) return;
  report(['format', 'op', 'retract'], `has ${JSON.stringify(both)}, which add has too, in some letter case. Keep it in one list`);
}

const FLAT = ['json', 'avro'];
const MARKS = ['flag', 'op', 'weight'] as const;

/** The formats that take each option. */
const TAKERS: Record<Exclude<keyof Options, 'type'>, readonly string[]> = {
  table: [...CDC_TYPES, 'debezium-avro'],
  flag: FLAT,
  op: FLAT,
  weight: FLAT,
  true_means: ['tuple-json'],
  retract_means: ['change-csv'],
  key: ['kafka-streams'],
  value: ['kafka-streams'],
  windowed: ['kafka-streams'],
};

function checkOptions(options: Options, report: Report): void {
  const { type } = options;
  for (const [option, takers] of Object.entries(TAKERS)) {
    if (!(option in options) || takers.includes(type)) continue;
    const isPolarity = option === 'true_means' || MARKS.some((mark) => mark === option);
    const fix = FLAT.includes(type) ? `For ${type} it belongs under format.flag` : `Remove it: ${type} marks its own retractions`;
    report(['format', option], `is only for ${listed(takers, 'and')}. ${isPolarity ? fix : 'Remove it'}`);
  }
}

function marksOf(options: Options, { columns, changelog }: Settings, report: Report): Marks {
  const { flag, op, weight } = options;
  const given = MARKS.filter((mark) => options[mark]);
  if (given.length > 1) report(['format'], `has both ${given[0]} and ${given[1]}. Keep the one that marks the retractions`);
  for (const mark of given) {
    if (!columns.has(options[mark]?.field ?? '')) continue;
    report(['format', mark, 'field'], 'is also a column, so no retraction would equal its row. Remove it from columns');
  }
  if (op) checkOpNames(op, report);
  if (weight && changelog !== 'retract') report(['format', 'weight'], 'counts copies of whole rows. Use changelog: retract');
  return {
    ...(flag && { flag: { field: flag.field, trueMeans: flag.true_means } }),
    ...(op && { op }),
    ...(weight && { weight }),
  };
}

function changeCsv({ retract_means: retractMeans }: Options, { columns, key }: Settings, report: Report): Format {
  if (!retractMeans) {
    report(
      ['format'],
      'must say what RETRACT,key,old,new does, since producers differ. ' +
        'Write { type: change-csv, retract_means: update } if it sets the new value, or remove if it removes the key',
    );
  }
  if (key.length !== 1 || columns.size !== 2) {
    report(['columns'], 'must be two for change-csv, whose lines have a key and a value. Name the one for the key in key');
  }
  return { type: 'change-csv', order: [...columns.keys()], retractMeans: retractMeans ?? 'update' };
}

export function formatOf(settings: Settings, report: Report): Format {
  const options = typeof settings.format === 'string' ? { type: settings.format } : settings.format;
  const { type, table, true_means: trueMeans } = options;
  checkOptions(options, report);
  switch (type) {
    case 'json':
    case 'avro':
      return { type, ...marksOf(options, settings, report) };
    case 'flink-print':
    case 'action-csv':
      return { type, order: [...settings.columns.keys()] };
    case 'change-csv':
      return changeCsv(options, settings, report);
    case 'kafka-streams':
      return streamsFormatOf(options, settings, report);
    case 'tuple-json':
      if (trueMeans) return { type, trueMeans };
      report(
        ['format'],
        'must say what true stands for, since producers differ. Write { type: tuple-json, true_means: add }, or retract',
      );
      return { type, trueMeans: 'add' };
    default:
      return { type, ...(table !== undefined && { table }) };
  }
}
