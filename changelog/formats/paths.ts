/** Where a row has its columns' values: each under its name, or at the end of its `read.path`. */
import type { Bytes } from '../bytes.js';
import type { Scanner } from '../json/scanner.js';
import { Shape } from '../json/shape.js';
import { ABSENT, NULL, OBJECT, UNREACHABLE, type Tokens } from '../json/tokens.js';
import type { Column } from '../pipeline.js';
import { pathOf } from '../reading/reading.js';
import { isPlaceholder } from './placeholders.js';

/** A field that is not simply one column's value. It is scanned whole into a slot of its own, and then shared out. */
interface Fork extends Fields {
  readonly slot: number;
  /** The slots of the columns that take it as it is, and of those that lie inside it. */
  readonly whole: readonly number[];
  readonly inside: readonly number[];
}

/** What to look for in an object. */
export interface Fields {
  readonly shape: Shape;
  readonly forks: readonly Fork[];
}

/** The fields of a row that its columns read. */
export const rowFieldNames = (columns: readonly Column[]): string[] => columns.map((column) => pathOf(column)[0]);

/** One for each column, and after those enough for the forks. */
export function slotCount(columns: readonly Column[]): number {
  return columns.reduce((count, { read }) => count + 1 + (read?.path?.length ?? 0), 0);
}

/** Adds a row's fields to `shape`, so that they fill `slotCount` slots from `image` on. */
export function rowFields(columns: readonly Column[], image: number, shape: Shape): Fields {
  let free = image + columns.length;

  function fieldsOf(targets: readonly { path: readonly string[]; slot: number }[], step: number, shape: Shape): Fields {
    const byName = new Map<string, typeof targets>();
    for (const target of targets) byName.set(target.path[step], [...(byName.get(target.path[step]) ?? []), target]);
    const forks: Fork[] = [];
    for (const [name, own] of byName) {
      const deeper = own.filter(({ path }) => path.length > step + 1);
      const isFork = own.length > 1 || deeper.length > 0;
      const slot = isFork ? free++ : own[0].slot;
      shape.add(name, slot);
      if (!isFork) continue;
      const whole = own.filter((target) => !deeper.includes(target)).map((target) => target.slot);
      forks.push({ slot, whole, inside: deeper.map((target) => target.slot), ...fieldsOf(deeper, step + 1, new Shape()) });
    }
    return { shape, forks };
  }
  const targets = columns.map((column, c) => ({ path: pathOf(column), slot: image + c }));
  return fieldsOf(targets, 0, shape);
}

/** Gives the columns their values from the forks that a scan found. With `absence` NULL, what a fork lacks is taken to be null. */
export function followPaths({ forks }: Fields, scanner: Scanner, tokens: Tokens, bytes: Bytes, absence = ABSENT): void {
  const { kinds, starts, ends } = tokens;
  for (const fork of forks) {
    const { slot, whole, inside } = fork;
    if (kinds[slot] === ABSENT) continue;
    for (const column of whole) tokens.copy(slot, column);
    if (inside.length === 0) continue;
    if (kinds[slot] === NULL || isPlaceholder(tokens, bytes, slot)) {
      for (const column of inside) tokens.copy(slot, column);
    } else if (kinds[slot] === OBJECT) {
      scanner.scan(bytes, starts[slot], ends[slot], slot, fork.shape);
      followPaths(fork, scanner, tokens, bytes);
      for (const column of inside) if (kinds[column] === ABSENT) kinds[column] = absence;
    } else {
      for (const column of inside) tokens.set(column, UNREACHABLE, starts[slot], ends[slot]);
    }
  }
}
