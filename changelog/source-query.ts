/** Reads just enough of an audit's query to tell its code from its strings, quoted names and comments. */
import type { Period } from './bounds.js';
import type { Engine } from './pipeline.js';

const quoted = (mark: string, hasEscapes: boolean): string =>
  hasEscapes ? String.raw`${mark}(?:[^${mark}\\]|\\.|${mark}${mark})*${mark}` : `${mark}[^${mark}]*${mark}`;

function tokenPattern(comment: string, ...quotes: string[]): RegExp {
  const letter = String.raw`\w\u0080-\uffff`;
  const dollars = String.raw`(?<tag>\$(?!\d)[${letter}]*\$).*?\k<tag>`;
  const code = [...quotes, dollars, `[${letter}][${letter}$]*`, '::', `:(?:from|to)(?![${letter}$])`, '.'];
  return new RegExp(String.raw`(?<blank>\s+|${comment})|/\*|${code.join('|')}`, 'isy');
}

const TOKENS: Record<Engine, RegExp> = {
  postgres: tokenPattern(String.raw`--[^\r\n]*`, `e${quoted("'", true)}`, quoted("'", false), quoted('"', false)),
  clickhouse: tokenPattern(String.raw`(?:--|//|#[ !])[^\n]*`, ...["'", '"', '`'].map((mark) => quoted(mark, true))),
};

/** Comments nest in both engines. */
function commentEnd(query: string, start: number): number | undefined {
  let depth = 0;
  for (const { 0: mark, index } of query.slice(start).matchAll(/\/\*|\*\//g)) {
    depth += mark === '/*' ? 1 : -1;
    if (depth === 0) return start + index + 2;
  }
  return undefined;
}

interface Token {
  readonly text: string;
  readonly isCode: boolean;
}

/** Up to the last one that is neither a comment nor a semicolon. What opens a quote or a comment that never ends is one by itself. */
function tokensOf(query: string, engine: Engine): Token[] {
  const pattern = new RegExp(TOKENS[engine]);
  const tokens: Token[] = [];
  for (let match = pattern.exec(query); match; match = pattern.exec(query)) {
    const end = match[0] === '/*' ? commentEnd(query, match.index) : undefined;
    pattern.lastIndex = end ?? pattern.lastIndex;
    tokens.push({ text: query.slice(match.index, pattern.lastIndex), isCode: end === undefined && !match.groups?.blank });
  }
  return tokens.slice(0, tokens.findLastIndex(({ text, isCode }) => isCode && text !== ';') + 1);
}

const edgeOf = ({ text }: Token): keyof Period | undefined =>
  /^:from$/i.test(text) ? 'fromMs' : /^:to$/i.test(text) ? 'toMs' : undefined;

export function usesPeriod(query: string, engine: Engine): boolean {
  return tokensOf(query, engine).some((token) => edgeOf(token) !== undefined);
}

/** Why the query cannot stand between parentheses in another, with the fix. */
export function queryObstacle(query: string, engine: Engine): string | undefined {
  const code = tokensOf(query, engine).flatMap(({ text, isCode }) => (isCode ? [text] : []));
  const open = code.find((text) => ["'", '"', '/*'].includes(text) || (text === '`' && engine === 'clickhouse'));
  if (open) return `has a ${open} that is never closed. Close it`;
  if (code.length === 0) return 'has no statement. Write a SELECT';
  if (code.includes(';')) return 'has more than one statement. Write one SELECT';
  let depth = 0;
  for (const text of code) if (depth >= 0) depth += text === '(' ? 1 : text === ')' ? -1 : 0;
  return depth === 0 ? undefined : `has a ${depth > 0 ? '(' : ')'} with no partner. Add one, or remove it`;
}

function instant(ms: number, engine: Engine): string {
  // ClickHouse has no earlier time.
  const first = Date.parse(engine === 'postgres' ? '0001-01-01T00:00Z' : '1900-01-01T00:00Z');
  const time = new Date(Math.max(ms, first)).toISOString().replace('T', ' ').slice(0, -1);
  return engine === 'postgres' ? `('${time}+00'::timestamptz)` : `(toDateTime64('${time}', 3, 'UTC'))`;
}

/** The query as one that can stand between parentheses, with the period's edges for `:from` and `:to`. */
export function bindQuery(query: string, engine: Engine, period: Period | undefined): string {
  const texts = tokensOf(query, engine).map((token) => {
    const edge = edgeOf(token);
    return edge && period ? instant(period[edge], engine) : token.text;
  });
  return texts.join('');
}
