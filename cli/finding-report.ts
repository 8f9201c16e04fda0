/** One wrong key, in words and in JSON. */
import { grouped } from '../runtime/words.js';
import type { Finding } from '../store/ledger/audit-log.js';
import { aligned, harmless } from './output.js';
import { show, spell } from './shown-values.js';

type Row = Readonly<Record<string, unknown>>;
type Side = readonly { row: Row; count: number }[];

export function findingJson(run: number, { cause, kind, key, columns, corrected, expected, actual }: Finding): string {
  const head = JSON.stringify({ run, cause, kind, columns, corrected });
  return `${head.slice(0, -1)},"key":${key},"expected":${expected},"actual":${actual}}`;
}

/** `bare` are the columns whose values need no quotes. A long key is cut so that it is told from its `neighbours`. */
export function describeFinding(finding: Finding, bare: ReadonlySet<string>, neighbours: readonly Finding[] = []): string[] {
  const { cause, kind, columns, corrected, ...json } = finding;
  const key = JSON.parse(json.key) as Row;
  const [expected, actual] = [json.expected, json.actual].map((it) => JSON.parse(it) as Side);
  const spelt = (row: Row, name: string): string => spell(row[name], !bare.has(name));
  const pairs = Object.keys(key).map((name) => {
    const text = spelt(key, name);
    const others = neighbours.map((it) => spelt(JSON.parse(it.key) as Row, name));
    const twin = others.find((it) => it !== text && show(it) === show(text));
    return `${name}=${show(text, twin)}`;
  });
  const title = harmless(`  ${kind.replace('_', ' ')}: ${pairs.join(' ')}`);
  if (kind === 'dead_letter') return [title];

  const [left, right] = cause === 'sink' ? ['changelog', 'table'] : ['source', corrected ? 'correction' : 'changelog'];
  // These two are wrong whatever a source says, and there may be no source.
  const isAnomaly = kind === 'conflict' || kind === 'unmatched_retraction';
  const sideOf = (label: string, side: Side): { label: string; row?: Row; count: number }[] =>
    side.length > 0 ? side.map((it) => ({ label, ...it })) : [{ label, count: 0 }];
  const sides = [
    ...(isAnomaly && expected.length === 0 ? [] : sideOf(`expected (${left})`, expected)),
    ...sideOf(`actual (${right})`, actual),
  ];
  const rows = [...expected, ...actual].map(({ row }) => row);
  const values = Object.keys(rows.at(0) ?? {}).filter((name) => !Object.hasOwn(key, name));
  const differing = values.filter((name) => new Set(rows.map((row) => spelt(row, name))).size > 1);
  const names = columns.length > 0 ? columns : differing.length > 0 ? differing : values;

  function cell(name: string, row?: Row): string {
    if (!row) return '';
    const text = spelt(row, name);
    const other = rows.map((it) => spelt(it, name)).find((it) => it !== text);
    return show(text, other);
  }
  const counts = sides.some(({ count }) => count !== 1)
    ? [sides.map(({ count }) => (count === 0 ? 'no row' : grouped(count)))]
    : [];
  const labels = ['', ...counts.map(() => '(rows)'), ...names];
  const grid = [sides.map(({ label }) => label), ...counts, ...names.map((name) => sides.map(({ row }) => cell(name, row)))];
  const beside = grid.map((cells, line) => [labels[line], ...cells]);
  // More than three rows side by side are wider than a terminal.
  const table = sides.length > 3 ? beside[0].map((_, c) => beside.map((cells) => cells[c])) : beside;
  return [title, ...aligned(table).map((line) => `    ${line}`)];
}
