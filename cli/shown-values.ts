/** Values for the eye, so that two that differ do not look the same. */

const WIDEST = 40;
/** Code units that hold more than WIDEST characters. */
const REACH = 2 * WIDEST + 2;
const BEFORE_DIFFERENCE = 10;
/** Control and formatting characters, and every space but the plain one. */
const UNSEEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const NOT_ASCII = /[^ -~]/gu;
const MIXED_SCRIPTS = /\p{sc=Latin}[\p{sc=Cyrillic}\p{sc=Greek}]|[\p{sc=Cyrillic}\p{sc=Greek}]\p{sc=Latin}/u;
const LARGE_SCRIPT = /[\p{sc=Han}\p{sc=Hangul}]/u;

/** Text is in quotes, so that NULL, "NULL", "" and "a " are told apart. Numbers and times are not. */
export function spell(value: unknown, isText: boolean): string {
  if (value === null || value === undefined) return 'NULL';
  if (typeof value === 'string' && !isText) return value;
  if (typeof value !== 'object') return Object.is(value, -0) ? '-0' : JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((it) => spell(it, true)).join(', ')}]`;
  const members = Object.entries(value).map(([name, it]) => `${JSON.stringify(name)}: ${spell(it, true)}`);
  return `{${members.join(', ')}}`;
}

const escape = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** Where the two begin to differ, and how much they then share at their ends. Neither falls inside a surrogate pair. */
function sharedEnds(a: string, b: string): [head: number, tail: number] {
  const most = Math.min(a.length, b.length);
  const isLow = (at: number): boolean => (a.charCodeAt(at) & 0xfc00) === 0xdc00;
  let [head, tail] = [0, 0];
  while (head < most && a[head] === b[head]) head++;
  if (isLow(head)) head--;
  while (head + tail < most && a[a.length - 1 - tail] === b[b.length - 1 - tail]) tail++;
  return [head, isLow(a.length - tail) ? tail - 1 : tail];
}

/** Each pair of characters is the same, or is from two alphabets, as a Latin and a Cyrillic "a" are. */
function mayLookAlike(a: string, b: string): boolean {
  const [left, right] = [a, b].map((it) => [...it.normalize('NFKD')]);
  const block = (character: string): number => (LARGE_SCRIPT.test(character) ? -1 : character.charCodeAt(0) >> 7);
  return left.length === right.length && left.every((it, i) => it === right[i] || block(it) !== block(right[i]));
}

/** A long value is cut around its first difference from `other`. Characters that could pass for others are given by number. */
export function show(text: string, other = text): string {
  const [head, tail] = text === other ? [0, 0] : sharedEnds(text, other);
  const [end, otherEnd] = [text, other].map(({ length }) => Math.min(length - tail, head + REACH));
  const middle = text.slice(head, end);
  const isDeceptive =
    MIXED_SCRIPTS.test(text.slice(Math.max(head - REACH, 0), end + REACH)) ||
    (text === other ? middle !== middle.normalize() : mayLookAlike(middle, other.slice(head, otherEnd)));
  const pieces = (part: string, escaped = UNSEEN): string[] => [...part].map((it) => it.replace(escaped, escape));
  const before = pieces(text.slice(Math.max(head - REACH, 0), head));
  const after = [...pieces(middle, isDeceptive ? NOT_ASCII : UNSEEN), ...pieces(text.slice(end, end + REACH))];
  if (before.length + after.length <= WIDEST) return [...before, ...after].join('');
  const start = before.length > 2 * BEFORE_DIFFERENCE ? ['…', ...before.slice(-BEFORE_DIFFERENCE)] : before;
  const room = WIDEST - start.length;
  return [...start, ...after.slice(0, room), after.length > room ? '…' : ''].join('');
}
