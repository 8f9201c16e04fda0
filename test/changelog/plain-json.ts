// The plain twin of changelog/json/: a JSON parser that keeps every number as it was written.

export type Json =
  | { kind: 'null' }
  /** A number, true or false. */
  | { kind: 'word'; text: string }
  /** `bytes` lie between the quotes, and have not been checked as UTF-8. */
  | { kind: 'string'; text: string; bytes: Buffer }
  /** `size` is in bytes. */
  | { kind: 'array'; items: Json[]; size: number }
  /** `names` are the fields' names as strings, for their bytes. */
  | { kind: 'object'; fields: [name: string, value: Json][]; names: Json[]; size: number };

export class Rejected extends Error {
  constructor(readonly column: string | null = null) {
    super('rejected');
  }
}

export function reject(column?: string): never {
  throw new Rejected(column);
}

const MAX_DEPTH = 200;
const STRING = /^"(?:[ !#-[\]-\xff]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"/;
const WORD = /^(?:true|false|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?)/;

export function parseJson(bytes: Buffer): Json {
  let rest = bytes.toString('latin1');

  function take(pattern: RegExp): string | undefined {
    rest = rest.replace(/^[ \t\r\n]*/, '');
    const token = pattern.exec(rest)?.[0];
    rest = rest.slice(token?.length);
    return token;
  }

  function listUpTo<T>(close: RegExp, item: () => T): T[] {
    if (take(close)) return [];
    const items = [item()];
    while (take(/^,/)) items.push(item());
    return take(close) ? items : reject();
  }

  function string(): Json & { kind: 'string' } {
    const quoted = Buffer.from(take(STRING) ?? reject(), 'latin1');
    return { kind: 'string', text: JSON.parse(quoted.toString()), bytes: quoted.subarray(1, -1) };
  }

  function value(depth: number): Json {
    const opening = take(/^[[{]/);
    const left = rest.length + 1;
    if (opening && depth > MAX_DEPTH) reject();
    if (opening === '{') {
      const pairs = listUpTo(/^}/, () => [string(), take(/^:/) ? value(depth + 1) : reject()] as const);
      return {
        kind: 'object',
        fields: pairs.map(([{ text }, own]) => [text, own]),
        names: pairs.map(([name]) => name),
        size: left - rest.length,
      };
    }
    if (opening === '[') return { kind: 'array', items: listUpTo(/^]/, () => value(depth + 1)), size: left - rest.length };
    if (take(/^null/)) return { kind: 'null' };
    const text = take(WORD);
    return text ? { kind: 'word', text } : string();
  }

  const whole = value(1);
  return take(/^$/) === undefined ? reject() : whole;
}
