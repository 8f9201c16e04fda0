/** Takes apart the cell of an ARRAY, a MAP or a ROW, which row.ts describes. */

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPEN = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE = 0x5d;

/** The list's items, each as it stands there. */
export function itemsOf(list: string): string[] {
  const items: string[] = [];
  const last = list.length - 1;
  if (last < 2) return items;
  let [start, depth, isQuoted] = [1, 0, false];
  for (let at = 1; at < last; at++) {
    const code = list.charCodeAt(at);
    if (code === BACKSLASH) at++;
    else if (code === QUOTE) isQuoted = !isQuoted;
    else if (isQuoted) continue;
    else if (code === OPEN) depth++;
    else if (code === CLOSE) depth--;
    else if (code === COMMA && depth === 0) {
      items.push(list.slice(start, at));
      start = at + 1;
    }
  }
  items.push(list.slice(start, last));
  return items;
}

/** An item that is a scalar, as a cell of its own. Its quotes stay escaped, which every reader of a STRING's cell allows. */
export function unquoted(item: string): string {
  return item.charCodeAt(0) === QUOTE ? item.slice(1, -1) : item;
}
