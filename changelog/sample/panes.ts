/** What a key's later firings hold: its whole result, or only what is new. Nothing in a record says which. */
import { rowColumns, type Definition } from '../pipeline.js';
import { contains, type Span } from '../window.js';
import type { Change } from './sample.js';

const COUNT = /count|cnt|^(?:n|num)(?:_|$)/i;
const NOT_A_SUM =
  /(?:^|_)(?:min|max|avg|average|mean|median|first|last|distinct|unique|rat(?:e|io)|pct|p\d\d|pane|index|seq|version|ts|time|timestamp|at)(?:_|$)/;
/** How many of a group's firings a session is compared with. */
const RECENT = 64;

export const maySum = (name: string): boolean => !NOT_A_SUM.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, '_').toLowerCase());

/** A firing, and the last one that it replaces or adds to. */
export interface Refiring {
  readonly earlier: Change;
  readonly later: Change;
}

/** Within a partition, since there is no order between two. `sessionOf` gives a key's window, if windows merge. */
export function refiringsOf(changes: readonly Change[], sessionOf?: (key: string) => Span | undefined): Refiring[] {
  const groups = new Map<string, { change: Change; span?: Span }[]>();
  const rows = new Set<string>();
  return changes.flatMap((later) => {
    // A restarted job writes its earlier results again, whose counts would seem to fall.
    if (later.weight > 0 && rows.size === rows.add(later.row).size) return [];
    const span = sessionOf?.(later.key);
    const name = `${later.partition}\t${span?.group ?? later.key}`;
    const recent = groups.get(name) ?? [];
    const earlier = recent.find((it) => !span || (it.span && contains(span, it.span)))?.change;
    groups.set(name, [{ change: later, span }, ...recent.slice(0, span ? RECENT : 0)]);
    return earlier && earlier.weight > 0 && later.weight > 0 ? [{ earlier, later }] : [];
  });
}

export interface Panes {
  readonly kind: 'accumulating' | 'discarding';
  /** How many firings it goes by. */
  readonly firings: number;
  /** The evidence, as a clause. */
  readonly sign: string;
}

function panesBy(name: string, counts: readonly (readonly number[])[]): Panes | undefined {
  if (counts.length === 0 || !counts.flat().every((count) => count >= 1)) return undefined;
  const firings = counts.length;
  const grown = counts.filter(([earlier, later]) => later > earlier).length;
  const sign = (how: string, count: number): string => `${name} ${how} in ${count} of the ${firings} later firings`;
  if (grown >= firings * 0.9) return { kind: 'accumulating', firings, sign: sign('grows', grown) };
  // An average falls as often. Flink fires for each late event, so a count that has no telling name shows as 1.
  const isCount = COUNT.test(name) || counts.filter(([, later]) => later === 1).length * 2 >= firings;
  if (!isCount || grown > firings * 0.6 || counts.every(([earlier, later]) => later >= earlier)) return undefined;
  return { kind: 'discarding', firings, sign: sign('does not grow', firings - grown) };
}

/** Goes by the columns that may count events. Undefined if none shows it, or two disagree. */
export function panesOf(refirings: readonly Refiring[], definition: Definition): Panes | undefined {
  const pairs = refirings.map(({ earlier, later }) => [earlier.row.split('\t'), later.row.split('\t')]);
  const columns = rowColumns(definition)
    .map((column, c) => ({ ...column, c }))
    .filter(({ name, type, c }) => c >= definition.key.length && type.kind === 'integer' && maySum(name));
  const named = columns.filter(({ name }) => COUNT.test(name));
  const found = (named.length > 0 ? named : columns).flatMap(({ name, c }) => {
    const counts = pairs.map((pair) => pair.map((cells) => Number(cells[c])));
    return panesBy(name, counts) ?? [];
  });
  return found.every(({ kind }) => kind === found[0].kind) ? found.at(0) : undefined;
}
