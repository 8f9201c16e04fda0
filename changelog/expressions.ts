/** Just enough of ClickHouse's SQL to tell the parts of a table's key, and which columns they read. */

const QUOTED = /'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\])*"/gs;
const WORD = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const TOKEN = new RegExp(String.raw`(${QUOTED.source}|${WORD})(\s*\()?`, 'gsu');

/** The text with all that is in quotes blotted out, and every character in its place. */
export function masked(text: string): string {
  return text.replace(QUOTED, (quoted) => '#'.repeat(quoted.length));
}

/** The items of `a, f(b, c)` or of `(a, f(b, c))`. */
export function listItems(list: string): string[] {
  const text = list.trim();
  const plain = masked(text);
  const items: string[] = [];
  let [depth, start, firstClose] = [0, 0, -1];
  for (let at = 0; at < plain.length; at++) {
    if ('(['.includes(plain[at])) depth++;
    else if (')]'.includes(plain[at]) && --depth === 0 && firstClose < 0) firstClose = at;
    else if (plain[at] === ',' && depth === 0) items.push(text.slice(start, (start = at + 1) - 1));
  }
  const opening = /^(tuple)?\(/.exec(plain)?.[0];
  if (opening && firstClose === plain.length - 1) return listItems(text.slice(opening.length, -1));
  return [...items, text.slice(start)].map((item) => item.trim()).filter(Boolean);
}

/** The name that the text is, with or without quotes, if it is no more than one. */
export function bareName(text: string): string | undefined {
  if (new RegExp(`^${WORD}$`, 'u').test(text)) return text;
  return /^[`"]/.test(text) && /^#+$/.test(masked(text)) ? text.slice(1, -1).replace(/\\(.)/gs, '$1') : undefined;
}

/** The names that may be columns, and those that are functions. */
export function namesIn(text: string): { columns: string[]; functions: string[] } {
  const tokens = [...text.matchAll(TOKEN)];
  const names = (isCall: boolean): string[] =>
    tokens.flatMap(([, token, call]) => (Boolean(call) === isCall ? (bareName(token) ?? []) : []));
  return { columns: names(false), functions: names(true) };
}
