import { closest, distance } from 'fastest-levenshtein';
import { Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';

/** Names, and indexes into lists. */
export type Path = readonly PropertyKey[];

/** `predicate` ends the sentence that the path begins, and has no final full stop. */
export type Report = (path: Path, predicate: string) => void;

export interface Problem {
  readonly line: number;
  readonly sentence: string;
}

export function showPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return `.${/^[\p{L}\p{N}_-]+$/u.test(String(step)) ? String(step) : JSON.stringify(step)}`;
  });
  return steps.join('').slice(1) || 'The configuration';
}

/** "a, b or c". */
export function listed(words: readonly string[], conjunction: 'and' | 'or'): string {
  return words.length > 1 ? `${words.slice(0, -1).join(', ')} ${conjunction} ${words.at(-1)}` : words.join('');
}

/** The known name that was probably meant, if one is close. */
export function nearest(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0) return undefined;
  const best = closest(name.toLowerCase(), known);
  return distance(name.toLowerCase(), best) <= Math.max(2, best.length / 3) ? best : undefined;
}

export function refusalOf(file: string, problems: readonly Problem[]): Refusal {
  const inOrder = problems.toSorted((a, b) => a.line - b.line);
  const lines = [
    ...new Set(inOrder.map(({ line, sentence }) => `${file}:${line}: ${sentence}${sentence.endsWith('?') ? '' : '.'}`)),
  ];
  return new Refusal(lines.length === 1 ? lines[0] : [`${file} has ${counted(lines.length, 'problem')}:`, ...lines].join('\n'));
}

/** The predicate for a name that is none of these columns. */
export function notAColumn(name: string, columns: ReadonlyMap<string, unknown>): string {
  const meant = nearest(name, [...columns.keys()]);
  return `is not a column. ${meant === undefined ? 'Add it to columns' : `Did you mean ${JSON.stringify(meant)}?`}`;
}

/** A report that takes paths from this setting down. */
export function under(report: Report, ...setting: string[]): Report {
  return (path, predicate) => report([...setting, ...path], predicate);
}
