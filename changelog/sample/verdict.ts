/** What a sample says against a pipeline's settings. */
import { counted, grouped } from '../../runtime/words.js';
import { flagOf, type Format } from '../format.js';
import type { Limits } from '../pipeline.js';
import { formatFault, type Fault, type Judged } from './format-fault.js';
import { fieldsOf, parseJson, textOf, unwrap } from './json.js';
import { retractSigns, upsertSigns } from './kind.js';
import { findMarking } from './marks.js';
import { paneWarning } from './pane-warning.js';
import { polarityOf, tally } from './polarity.js';
import { judgeRetractMeans } from './retract-means.js';
import {
  beginsLate,
  EVIDENCE,
  HINTS,
  needingUpsert,
  tryDecoding,
  valueBytes,
  type Sample,
  type Sampled,
  type Trial,
} from './sample.js';
import { spellFormat } from './settings.js';

export interface Verdict {
  /** The pipeline must not run. */
  readonly fault?: Fault;
  readonly warning?: string;
  /** How many records it would take to be sure, if the input has them. */
  readonly wanted?: number;
}

/** Each sample is this large, until one settles the matter. */
export const FIRST_LOOK = 500;
const SECOND_LOOK = 20_000;
const LAST_LOOK = 200_000;

/** What is flipped, and how to flip it, in a format whose polarity is a setting. */
function flipOf(format: Format, whereIs: Judged['whereIs']): readonly [what: string, fix: string] | undefined {
  const flag = flagOf(format);
  if (flag) {
    const path = format.type === 'tuple-json' ? ['format', 'true_means'] : ['format', 'flag', 'true_means'];
    const other = flag.trueMeans === 'add' ? 'retract' : 'add';
    return [
      'the flag were flipped',
      `If this producer uses true for "${other}", set ${path.join('.')}: ${other} (${whereIs(...path)})`,
    ];
  }
  if (!('op' in format)) return undefined;
  return ['the two lists of ops were swapped', `Swap format.op.add and format.op.retract (${whereIs('format', 'op')})`];
}

function judgePolarity({ records, isWhole }: Sample, trial: Trial, pipeline: Judged, isLate: boolean): Verdict | undefined {
  const flip = flipOf(pipeline.definition.format, pipeline.whereIs);
  if (!flip) return undefined;
  const signs = tally(trial.changes, pipeline.definition.changelog);
  const polarity = polarityOf(signs, isWhole);
  if (polarity === 'fine') return undefined;
  const [what, fix] = flip;
  const orphans = `${grouped(signs.orphans)} of the first ${counted(records.length, 'record')} retract a row that was never added`;
  const wanted = isWhole ? undefined : LAST_LOOK;
  if (polarity === 'inverted' && !isLate) {
    const problem = `${orphans}, and ${signs.above === 0 ? 'none' : `only ${grouped(signs.above)}`} would if ${what}.`;
    return { fault: { problem, fix }, wanted };
  }
  if (polarity === 'unclear') return { wanted };
  const doubt = isLate ? 'That may be because the pipeline joins the stream late' : 'That may be disorder';
  return { warning: `${orphans}. ${doubt}, or the signs may be the wrong way round. ${fix}, and reset the pipeline.`, wanted };
}

function judgeRetract({ changes, letters }: Trial, { definition, whereIs }: Judged, isLate: boolean): Verdict {
  const keyed = definition.key.length > 0 ? changes : [];
  const { surplus, partial, retractions } = upsertSigns(keyed);
  const lacking = needingUpsert(letters).length;
  const sign =
    (lacking >= HINTS && `${counted(lacking, 'record')} change or remove a row without saying what it was`) ||
    (!isLate &&
      partial >= HINTS &&
      partial * 2 > retractions &&
      `${counted(partial, 'retraction')} do not hold their whole row`) ||
    (surplus >= HINTS &&
      surplus > retractions &&
      `${counted(surplus, 'row')} are added to a key that has one, with no retraction`);
  if (!sign) return {};
  const fix = `If the latest record for a key should win, set changelog: upsert (${whereIs('changelog')}), and reset the pipeline`;
  return { warning: `This looks like an upsert stream: ${sign}. Under retract, old rows stay. ${fix}.`, wanted: LAST_LOOK };
}

function judgeUpsert(records: readonly Sampled[], { definition, whereIs }: Judged, limits: Limits): Verdict {
  if (definition.format.type === 'kafka-streams' || definition.format.type === 'change-csv') return {};
  const { harmful, pairs } = retractSigns(tryDecoding(records, { ...definition, changelog: 'retract' }, limits).changes);
  const fix = `set changelog: retract (${whereIs('changelog')}), and reset the pipeline`;
  if (harmful >= 3) {
    const sign = `${counted(harmful, 'retraction')} of a whole row come after their key's next row, or in another partition`;
    return { warning: `This looks like a retract stream: ${sign}. Under upsert they remove rows that should stay, so ${fix}.` };
  }
  if (pairs < EVIDENCE) return {};
  const sign = `${counted(pairs, 'update')} come as the retraction of a whole row and an add`;
  return { warning: `This may be a retract stream: ${sign}. Upsert is right only while they stay in order. To be safe, ${fix}.` };
}

function judgeDelta({ letters }: Trial, { whereIs }: Judged): Verdict {
  const count = letters.filter(({ reason }) => reason.includes('changelog: delta')).length;
  if (count < HINTS) return {};
  const fix = `If the job writes whole results, set changelog: retract or upsert (${whereIs('changelog')}), and reset the pipeline`;
  const sign = `${counted(count, 'record')} retract or replace a row`;
  return { warning: `This is no stream of deltas: ${sign}. They are rejected, and the others are added up. ${fix}.` };
}

/** Plain `json` adds every row, also one that is marked as a retraction. */
function judgeUnmarked(
  records: readonly Sampled[],
  { unknownFields }: Trial,
  { definition, whereIs }: Judged,
): Verdict | undefined {
  if (spellFormat(definition.format) !== 'json' || unknownFields.length === 0) return undefined;
  const names = [...unknownFields.slice(0, 32), ...definition.columns.map(({ name }) => name)];
  const trees = records.slice(0, FIRST_LOOK).flatMap((record) => parseJson(valueBytes(record)) ?? []);
  const rows = trees
    .map((tree) => fieldsOf(unwrap(tree).payload))
    .map((fields) => names.map((name) => textOf(fields.get(name)) ?? null));
  const marking = findMarking({ names, rows });
  if (!marking?.retractions || !unknownFields.includes(marking.field)) return undefined;
  const setting = `${spellFormat({ type: 'json', ...marking.marks })} (${whereIs('format')})`;
  const sign = `The field ${JSON.stringify(marking.field)} seems to mark retractions, which plain json adds like any row`;
  return { warning: `${sign}. If so, set format: ${setting}, and reset the pipeline.` };
}

/** `isLate` says that the input's beginning is not read, so that its first retractions have no rows. */
export function judge(sample: Sample, pipeline: Judged, limits: Limits, isLate: boolean): Verdict {
  const { records } = sample;
  const trial = tryDecoding(records, pipeline.definition, limits);
  const { changelog } = pipeline.definition;
  isLate ||= pipeline.from.kind === 'kcat' && beginsLate(records);
  // Under delta a retraction is a dead letter, so inverted signs would pass for another format.
  const signed = changelog === 'delta' ? tryDecoding(records, { ...pipeline.definition, changelog: 'retract' }, limits) : trial;
  const polarity = judgePolarity(sample, signed, pipeline, isLate);
  if (changelog === 'delta' && polarity?.fault) return polarity;
  const fault = formatFault(records, trial, pipeline, limits);
  if (fault) return { fault, wanted: SECOND_LOOK };
  const { isOpen, ...dialect } = judgeRetractMeans(records, pipeline);
  if (dialect.fault ?? dialect.warning) return { ...dialect, wanted: SECOND_LOOK };
  if (polarity?.fault ?? polarity?.warning) return polarity;
  const kind =
    judgeUnmarked(records, trial, pipeline) ??
    (changelog === 'retract'
      ? judgeRetract(trial, pipeline, isLate)
      : changelog === 'delta'
        ? judgeDelta(trial, pipeline)
        : judgeUpsert(records, pipeline, limits));
  const warning = kind.warning ?? paneWarning(records, trial, pipeline);
  return { warning, wanted: polarity?.wanted ?? kind.wanted ?? (isOpen ? SECOND_LOOK : undefined) };
}
