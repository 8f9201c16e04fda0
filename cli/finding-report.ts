/** One wrong key, in words and in JSON. */
import type { Finding } from '../store/ledger/audit-log.js';
import { countsOf, diffOf } from './finding-diff.js';
import { aligned, harmless } from './output.js';

export function findingJson(run: number, { cause, kind, key, columns, corrected, expected, actual }: Finding): string {
  const head = JSON.stringify({ run, cause, kind, columns, corrected });
  return `${head.slice(0, -1)},"key":${key},"expected":${expected},"actual":${actual}}`;
}

export function describeFinding(finding: Finding, bare: ReadonlySet<string>, neighbours: readonly Finding[] = []): string[] {
  const { key, sides, values, differing, cell } = diffOf(finding, bare, neighbours);
  const title = harmless(`  ${finding.kind.replace('_', ' ')}: ${key.map((pair) => pair.join('=')).join(' ')}`);
  if (sides.length === 0) return [title];

  const names = differing.length > 0 ? differing : values;
  const counts = countsOf(sides);
  const beside = [
    ['', ...sides.map(({ role, origin }) => `${role} (${origin})`)],
    ...(counts ? [['(rows)', ...counts]] : []),
    ...names.map((name) => [name, ...sides.map(({ row }) => cell(name, row))]),
  ];
  // More than three rows side by side are wider than a terminal.
  const table = sides.length > 3 ? beside[0].map((_, c) => beside.map((cells) => cells[c])) : beside;
  return [title, ...aligned(table).map((line) => `    ${line}`)];
}
