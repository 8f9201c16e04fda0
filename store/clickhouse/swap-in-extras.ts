/** What a user may have added to a table, beyond what trueup would make. */
import { listItems, masked, namesIn } from '../../changelog/expressions.js';
import type { Layout } from '../../changelog/layout.js';
import type { Description } from './catalog.js';
import { identifier } from './quote.js';

/** The columns, indexes, projections and constraints of a CREATE TABLE. */
export function elementsOf({ statement }: Description): string[] {
  const list = /\(.*?\)(?= ENGINE = )/s.exec(masked(statement));
  return list ? listItems(statement.slice(list.index, list.index + list[0].length)) : [];
}

function clause(text: string, pattern: RegExp): string | undefined {
  const found = pattern.exec(masked(text));
  return found ? text.slice(found.index, found.index + found[0].length) : undefined;
}

/** Each as the clause of an ALTER TABLE that adds it. Columns of any of the `layouts` are trueup's. */
export function extrasOf(table: Description, layouts: readonly Layout[], kept: Layout): string[] {
  const has = ({ columns, roles, internal }: Layout, name: string): boolean =>
    columns.some((it) => it.name === name) || roles.some((role) => internal[role] === name);
  const elements = elementsOf(table).flatMap((element) => {
    if (/^(INDEX|PROJECTION|CONSTRAINT) /.test(element)) return [`ADD ${element}`];
    const [name] = namesIn(element).columns;
    if (!layouts.some((layout) => has(layout, name))) return [`ADD COLUMN ${element}`];
    const codec = has(kept, name) && clause(element, /\bCODEC\(.*\)/s);
    return codec ? [`MODIFY COLUMN ${identifier(name)} ${codec}`] : [];
  });
  const ttl = clause(table.engineFull, /(?<= )TTL .*?(?= SETTINGS |$)/s);
  const settings = listItems(clause(table.engineFull, /(?<= SETTINGS ).*/s) ?? '');
  return [...elements, ...settings.map((it) => `MODIFY SETTING ${it}`), ...(ttl ? [`MODIFY ${ttl}`] : [])];
}
