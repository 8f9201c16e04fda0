/** Splits Flink SQL into statements of tokens. No message repeats a string, which may be a password. */
import { Refusal } from '../../runtime/faults.js';

export interface Token {
  readonly kind: 'word' | 'name' | 'string' | 'sign';
  /** As it is written, and without its quotes. */
  readonly raw: string;
  readonly text: string;
  readonly line: number;
}

const TOKEN =
  /\s+|(?:--|\/\/)[^\n]*|\/\*.*?\*\/|('[^']*(?:''[^']*)*')|(`[^`]*(?:``[^`]*)*`|"[^"]*(?:""[^"]*)*")|([\p{L}\p{M}\p{N}_$]+)|(\/\*|.)/gsu;

export const is = (token: Token | undefined, text: string): boolean =>
  (token?.kind === 'word' || token?.kind === 'sign') && token.text.toUpperCase() === text;

export function statementsOf(sql: string, file: string): Token[][] {
  const statements: Token[][] = [[]];
  let line = 1;
  for (const [raw, string, name, word, sign] of sql.matchAll(TOKEN)) {
    if (sign === ';') statements.push([]);
    else if (sign && /^(?:['`"]|\/\*)$/.test(sign)) throw new Refusal(`${file}:${line}: This ${sign} is never closed.`);
    else if (sign && /[‘’“”]/.test(sign))
      throw new Refusal(`${file}:${line}: This line has a typographic quote. Type a plain one.`);
    else if (string ?? name ?? word ?? sign) {
      const text = (string ?? name) ? raw.slice(1, -1).replaceAll(raw[0].repeat(2), raw[0]) : raw;
      statements[statements.length - 1].push({
        kind: string ? 'string' : name ? 'name' : word ? 'word' : 'sign',
        raw,
        text,
        line,
      });
    }
    line += raw.split('\n').length - 1;
  }
  return statements.filter(({ length }) => length > 0);
}

/** The items of the list that opens at `start`, and the place after its end. Undefined if it has none. */
export function listAt(tokens: readonly Token[], start: number): { items: Token[][]; next: number } | undefined {
  const items: Token[][] = [[]];
  const closers: string[] = [];
  for (let at = start + 1; at < tokens.length; at++) {
    const token = tokens[at];
    if (closers.length === 0 && is(token, ')')) return { items: items.filter(({ length }) => length > 0), next: at + 1 };
    if (closers.length === 0 && is(token, ',')) {
      items.push([]);
      continue;
    }
    items[items.length - 1].push(token);
    // Anywhere else, < compares.
    const opensType = is(token, '<') && ['ARRAY', 'MAP', 'MULTISET', 'ROW'].some((word) => is(tokens[at - 1], word));
    if (opensType || is(token, '(') || is(token, '[')) closers.push(opensType ? '>' : token.text === '(' ? ')' : ']');
    else if (is(token, closers.at(-1) ?? '')) closers.pop();
  }
  return undefined;
}
