/** A DataStream job's windows fire again for late events, with no retraction. */
import { guessed, type Draft, type DraftColumn } from './draft.js';
import { isIdName, keyAt, type History, type Places } from './keys.js';

const START = /(?:^w|win|window|session)_?(?:start|begin)/i;
const END = /(?:^w|win|window|session)_?end/i;
const MEASURE = /count|cnt|sum|total|min|max|avg/i;

/** Whether a key's next firing has a smaller count, as when each holds only what is new. */
function arePurged({ cells }: History, key: Places, count: number): boolean {
  const last = new Map<string, number>();
  return cells.some((row) => {
    const earlier = last.get(keyAt(row, key)) ?? 0;
    last.set(keyAt(row, key), Number(row[count]));
    return Number(row[count]) < earlier;
  });
}

/** Whether a window comes again with the same start and another end. */
function doGrow({ cells }: History, key: Places, end: number): boolean {
  const count = (places: Places): number => new Set(cells.map((row) => keyAt(row, places))).size;
  return count(key) > count(key.filter((c) => c !== end));
}

export function asFirings(
  history: History,
  columns: readonly DraftColumn[],
): Pick<Draft, 'key' | 'changelog' | 'notes'> | undefined {
  const [start, end] = [START, END].map((edge) =>
    columns.findIndex(({ name, type }) => edge.test(name) && /^(TIMESTAMP|BIGINT)/.test(type)),
  );
  if (start < 0) return undefined;
  const isWhole = ({ type }: DraftColumn): boolean => /^\w*INT\b/.test(type);
  const others = columns.flatMap((_, c) => (c === start || c === end ? [] : [c]));
  const named = others.filter((c) => /^(STRING|\w*CHAR|BOOLEAN|DATE)/.test(columns[c].type) || isIdName(columns[c].name));
  const leading = others.filter(
    (c) => c < start && (named.includes(c) || (isWhole(columns[c]) && !MEASURE.test(columns[c].name))),
  );
  const key = [...(leading.length > 0 ? leading : named), start, ...(end < 0 ? [] : [end])];
  const count = others.find((c) => !key.includes(c) && isWhole(columns[c]) && /count|cnt|^n$/i.test(columns[c].name));

  const notes: string[] = [];
  if (count !== undefined && arePurged(history, key, count)) {
    notes.push(
      `WARNING: a later firing can have a smaller ${columns[count].name}, so it seems to hold only what is new. ` +
        'That needs changelog: delta, which is not built yet. Under upsert a window shows its last firing, not its sum.',
    );
  }
  if (doGrow(history, key, end)) {
    notes.push(
      'WARNING: these windows grow, as sessions do. That needs window.merging, which is not built yet. ' +
        'Under upsert a session stays beside the one that it was merged into.',
    );
  }
  return {
    key: guessed(
      key.map((c) => columns[c].name),
      'A window, and the columns that seem to group it.',
    ),
    changelog: guessed(
      'upsert',
      'The rows are windows and nothing is retracted, so a late firing is taken to replace the earlier one.',
    ),
    notes,
  };
}
