/** What change-csv's RETRACT does, as far as a sample shows. Either mistake leaves no dead letter. */
import { counted, grouped } from '../../runtime/words.js';
import { unlessBad } from '../bad-record.js';
import type { Definition } from '../pipeline.js';
import { headedLayout, plainLayouts } from '../text/csv-layout.js';
import { actionOf, beginsWithAction, textsOf } from '../text/csv-lines.js';
import { isNull, isZero } from '../text/csv-values.js';
import { separatorOf, splitCsv } from '../text/csv.js';
import type { Orders } from '../text/orders.js';
import type { Fault, Judged } from './format-fault.js';
import { EVIDENCE, keyBytes, RETRACTIONS, valueBytes, type Sampled } from './sample.js';

interface Step {
  readonly isRetract: boolean;
  readonly key: string;
  readonly old: string | null;
  readonly fresh: string | null;
}

function stepsOf(records: readonly Sampled[], format: Orders, definition: Definition): Step[] {
  const layouts = new Map([['', plainLayouts(format, definition)[0]]]);
  const stepOf = (record: Sampled): Step | undefined => {
    const text = valueBytes(record)?.toString().trimEnd() ?? '';
    const header = (definition.input === 'file' && keyBytes(record)?.toString()) || '';
    const layout = layouts.get(header) ?? headedLayout(textsOf(header), format, definition);
    layouts.set(header, layout);
    const fields = splitCsv(text, separatorOf(beginsWithAction(text) ? text : header));
    const [word, key, old, fresh] = [layout.action, layout.slots.findIndex((slot) => slot?.isKey), layout.old, layout.new].map(
      (place = -1) => (fields[place] && !isNull(fields[place], undefined) ? fields[place].text : null),
    );
    const action = actionOf(word ?? '');
    return action && { isRetract: action === 'retract', key: key ?? '', old, fresh };
  };
  return records.flatMap((record) => unlessBad(() => stepOf(record)) ?? []);
}

export const isNothing = (value: string | null): boolean => value === null || isZero(value);

/** The dialect whose retractions end in these new values. One that ends in null is the same in both. */
export function retractMeansOf(values: readonly (string | null)[]): 'update' | 'remove' {
  return values.every(isNothing) && values.some((value) => value !== null) ? 'remove' : 'update';
}

/** Each ADD, with the step that its key took last. */
function addsOf(steps: readonly Step[]): { old: string | null; last?: Step }[] {
  const lasts = new Map<string, Step>();
  return steps.flatMap((step) => {
    const last = lasts.get(step.key);
    lasts.set(step.key, step);
    return step.isRetract ? [] : [{ old: step.old, last }];
  });
}

/** `isOpen` says that there are too few retractions to tell. */
export function judgeRetractMeans(
  records: readonly Sampled[],
  { definition, whereIs }: Judged,
): { fault?: Fault; warning?: string; isOpen?: boolean } {
  const { format } = definition;
  if (format.type !== 'change-csv') return {};
  const steps = stepsOf(records, format, definition);
  const telling = steps.filter(({ isRetract, fresh }) => isRetract && fresh !== null);
  if (steps.length < EVIDENCE || telling.length < RETRACTIONS) return { isOpen: true };
  const adds = addsOf(steps);
  const those = (count: number): string => `${grouped(count)} of the first ${counted(records.length, 'record')}`;
  const setting = (means: string): string => `set format.retract_means: ${means} (${whereIs('format', 'retract_means')})`;

  if (format.retractMeans === 'remove') {
    // A removal may end in anything, such as its old value again. Its key then starts anew.
    const moves = telling.filter(({ old, fresh }) => !isNothing(fresh) && fresh !== old).length;
    const returns = adds.filter(({ last }) => last?.isRetract && !isNothing(last.fresh));
    const restarts = returns.filter(({ old }) => isNothing(old)).length;
    if (moves < RETRACTIONS || restarts * 2 > returns.length) return {};
    const problem = `${those(moves)} are a RETRACT with a new value, and would each remove their key.`;
    return { fault: { problem, fix: `If RETRACT,k,3,4 sets k to 4, ${setting('update')}` } };
  }

  if (retractMeansOf(telling.map(({ fresh }) => fresh)) !== 'remove') return {};
  const problem = `${those(telling.length)} are a RETRACT to 0, and none has another new value. Their keys would stay, with 0.`;
  const fix = `If RETRACT,k,3,0 removes k, ${setting('remove')}`;
  // A count may truly fall to 0. It shows as a removal where new keys start from 0 too, or where its key then starts from null.
  const isShown = adds.some(({ old, last }) =>
    last ? last.isRetract && last.fresh !== null && old === null : old !== null && isZero(old),
  );
  return isShown ? { fault: { problem, fix } } : { warning: `${problem} ${fix}, and reset the pipeline.` };
}
