/** One wrong key as rows side by side, for the terminal and the status page. */
import { isNested } from '../changelog/column-type.js';
import type { Definition } from '../changelog/pipeline.js';
import { grouped } from '../runtime/words.js';
import type { Finding } from '../store/ledger/audit-log.js';
import { show, spell } from './shown-values.js';

type Row = Readonly<Record<string, unknown>>;
type Rows = readonly { row: Row; count: number }[];

export interface Side {
  readonly role: 'expected' | 'actual';
  /** Such as "changelog" or "table". */
  readonly origin: string;
  /** Unset if that side has none. */
  readonly row?: Row;
  readonly count: number;
}

export interface Diff {
  readonly key: readonly (readonly [name: string, shown: string])[];
  /** None for a dead letter. */
  readonly sides: readonly Side[];
  /** The columns outside the key, and those of them that differ. */
  readonly values: readonly string[];
  readonly differing: readonly string[];
  readonly cell: (name: string, row?: Row) => string;
}

/** Those whose values need no quotes. */
export function bareColumns({ columns }: Definition): Set<string> {
  const bare = columns.filter(({ type }) => !isNested(type) && type.kind !== 'string' && type.kind !== 'bytes');
  return new Set(bare.map(({ name }) => name));
}

/** How many copies each side has, unless each has one. */
export function countsOf(sides: readonly Side[]): string[] | undefined {
  return sides.every(({ count }) => count === 1)
    ? undefined
    : sides.map(({ count }) => (count === 0 ? 'no row' : grouped(count)));
}

/** A long key is cut so that it is told from its `neighbours`. */
export function diffOf(finding: Finding, bare: ReadonlySet<string>, neighbours: readonly Finding[]): Diff {
  const { cause, kind, columns, corrected, ...json } = finding;
  const [key, ...otherKeys] = [finding, ...neighbours].map((it) => JSON.parse(it.key) as Row);
  const [expected, actual] = [json.expected, json.actual].map((it) => JSON.parse(it) as Rows);
  const spelt = (row: Row, name: string): string => spell(row[name], !bare.has(name));
  const pairs = Object.keys(key).map((name) => {
    const text = spelt(key, name);
    const twin = otherKeys.map((it) => spelt(it, name)).find((it) => it !== text && show(it) === show(text));
    return [name, show(text, twin)] as const;
  });

  const [left, right] = cause === 'sink' ? ['changelog', 'table'] : ['source', corrected ? 'correction' : 'changelog'];
  // These two are wrong whatever a source says, and there may be no source.
  const isAnomaly = kind === 'conflict' || kind === 'unmatched_retraction';
  const sidesOf = (role: Side['role'], origin: string, rows: Rows): Side[] =>
    rows.length > 0 ? rows.map((it) => ({ role, origin, ...it })) : [{ role, origin, count: 0 }];
  const sides = [
    ...(isAnomaly && expected.length === 0 ? [] : sidesOf('expected', left, expected)),
    ...sidesOf('actual', right, actual),
  ];
  const rows = [...expected, ...actual].map(({ row }) => row);
  const values = Object.keys(rows.at(0) ?? {}).filter((name) => !Object.hasOwn(key, name));

  return {
    key: pairs,
    sides: kind === 'dead_letter' ? [] : sides,
    values,
    differing: columns.length > 0 ? columns : values.filter((name) => new Set(rows.map((row) => spelt(row, name))).size > 1),
    cell(name, row) {
      if (!row) return '';
      const text = spelt(row, name);
      const other = rows.map((it) => spelt(it, name)).find((it) => it !== text);
      return show(text, other);
    },
  };
}
