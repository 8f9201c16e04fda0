import { BadRecord } from '../bad-record.js';
import type { Bytes } from '../bytes.js';
import { Scanner } from '../json/scanner.js';
import { Shape } from '../json/shape.js';
import { ABSENT, OBJECT, PLAIN, Tokens } from '../json/tokens.js';
import type { Part } from './serdes.js';

/** For each name, where its field's value is written, quotes and all. Undefined if the text is JSON but no object. */
export type FindFields = (bytes: Bytes, start: number, end: number) => ({ start: number; end: number } | undefined)[] | undefined;

/** It checks the whole text, which can then be put inside other JSON without changing what that means. */
export function jsonFields(part: Part, names: readonly string[], onUnknown?: (name: string) => void): FindFields {
  const root = names.length;
  const tokens = new Tokens(root + 1);
  const scanner = new Scanner(tokens);
  const shape = names.reduce((own, name, slot) => own.add(name, slot), new Shape(onUnknown));
  const { kinds, starts, ends } = tokens;

  return (bytes, start, end) => {
    tokens.clear();
    try {
      scanner.scan(bytes, start, end, root, shape);
    } catch (error) {
      if (!(error instanceof BadRecord)) throw error;
      throw new BadRecord(`has a ${part} that ${error.message}. If the job writes no JSON there, correct format.${part}`);
    }
    if (kinds[root] !== OBJECT) return undefined;
    return names.map((_, slot) => {
      const quotes = kinds[slot] >= PLAIN ? 1 : 0;
      return kinds[slot] === ABSENT ? undefined : { start: starts[slot] - quotes, end: ends[slot] + quotes };
    });
  };
}
