/** A DataStream job's windows fire again for late events, with no retraction. */
import { counted } from '../../runtime/words.js';
import type { Definition } from '../pipeline.js';
import { guessed, type Draft, type DraftColumn } from './draft.js';
import { isIdName } from './keys.js';
import { maySum, panesOf, type Refiring } from './panes.js';
import { HINTS } from './sample.js';
import { yamlList } from './settings.js';

const START = /(?:^w|win|window|session)_?(?:start|begin)/i;
const END = /(?:^w|win|window|session)_?end/i;
const MEASURE = /count|cnt|sum|total|min|max|avg/i;

/** The columns that are named as a window's edges are. */
export function edgesOf(columns: readonly DraftColumn[]): { start: string; end?: string } | undefined {
  const [start, end] = [START, END].map((edge) =>
    columns.find(({ name, type }) => edge.test(name) && /^(TIMESTAMP|BIGINT|DATE)/.test(type)),
  );
  return start && { start: start.name, ...(end && end !== start && { end: end.name }) };
}

/** `given` is the messages' key. It may hold less than a row's key does, since it only has to choose a partition. */
export function asFirings(
  columns: readonly DraftColumn[],
  given: readonly string[] = [],
): Pick<Draft, 'key' | 'changelog'> | undefined {
  const edges = edgesOf(columns);
  if (!edges || given.includes(edges.start)) return undefined;
  const times = Object.values(edges);
  const others = columns.filter(({ name }) => !times.includes(name));
  const named = others.filter(({ name, type }) => /^(STRING|\w*CHAR|BOOLEAN|DATE)/.test(type) || isIdName(name));
  const leading = others
    .slice(
      0,
      columns.findIndex(({ name }) => name === edges.start),
    )
    .filter((it) => named.includes(it) || (/^\w*INT\b/.test(it.type) && !MEASURE.test(it.name)));
  const group = (leading.length > 0 ? leading : named).map(({ name }) => name);
  return {
    key: guessed([...new Set([...given, ...group, ...times])], 'A window, and the columns that seem to group it.'),
    changelog: guessed('upsert', 'The rows are windows, and nothing is retracted.'),
  };
}

/** Chooses between upsert and delta for a draft that has upsert, and says what the choice rests on. */
export function withPanes(draft: Draft, refirings: readonly Refiring[], definition: Definition): Draft {
  const values = draft.columns.filter(({ name }) => !draft.key.value.includes(name));
  const sum = values
    .filter(({ name, type }) => /^(?:(?:TINY|SMALL|BIG)?INT|DECIMAL)\b/.test(type) && maySum(name) && !isIdName(name))
    .map(({ name }) => name);
  const panes = panesOf(refirings, definition);
  const warning = (text: string): string[] => [...draft.notes, `WARNING: ${text}`];
  if (!draft.changelog.isGuess) {
    if (panes?.kind !== 'discarding') return draft;
    const loss =
      'Under upsert a window shows its last firing. For their sum, use changelog: delta on a topic that keeps them all.';
    return { ...draft, notes: warning(`${panes.sign}, so they seem to hold only what is new. ${loss}`) };
  }

  if (panes?.kind === 'discarding' && sum.length > 0) {
    const rest = values.filter(({ name }) => !sum.includes(name));
    const sentences = [
      `${panes.sign}, so they seem to hold only what is new, and are added up. Unless the job's trigger purges, use upsert with no sum.`,
      rest.length > 0 &&
        `These columns are not added, and show a window's last firing: ${rest.map(({ name }) => name).join(', ')}.`,
      rest.some(({ type }) => /^(?:DOUBLE|FLOAT)/.test(type)) && 'To add a float, declare it a DECIMAL and list it in sum.',
    ];
    return {
      ...draft,
      changelog: guessed('delta', "A later firing is taken to add to its window's row."),
      sum: guessed(sum, 'Keep only counts and sums: a minimum or an average does not add up.'),
      notes: warning(sentences.filter(Boolean).join(' ')),
    };
  }

  const otherwise = `If the job's trigger purges, or its panes discard, use changelog: delta with sum: ${sum.length > 0 ? yamlList(sum) : '[...]'}.`;
  const taken = "A later firing is taken to replace its window's row";
  if (panes?.kind === 'accumulating' && panes.firings >= HINTS)
    return { ...draft, changelog: guessed('upsert', `${taken}, since ${panes.sign}. ${otherwise}`) };
  const doubt = `the sample, with ${counted(refirings.length, 'later firing')}, does not show whether one holds a window's whole result`;
  return { ...draft, changelog: guessed('upsert', `${taken}.`), notes: warning(`${doubt} or only what is new. ${otherwise}`) };
}
