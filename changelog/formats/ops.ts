import { grouped } from '../../runtime/words.js';
import { BadRecord, excerpt } from '../bad-record.js';
import { Bytes, equalBytes } from '../bytes.js';
import { ESCAPED, PLAIN, tokenText } from '../json/tokens.js';
import type { Action, Envelope } from './envelopes.js';

export const MAX_WEIGHT = 1_000_000;

const MINUS = 0x2d;
const ZERO = 0x30;

/** Tells what a token of an op's field stands for, or throws BadRecord. */
export type OpReader = (kind: number, bytes: Bytes, start: number, end: number) => Action;

export function opReader({ field, actions }: NonNullable<Envelope['op']>): OpReader {
  const known = [...actions].map(([name, action]) => {
    const { u8, view } = new Bytes(Buffer.from(name));
    return { view, first: u8[0], length: u8.length, action };
  });
  const inAnyCase = new Map([...actions].map(([name, action]) => [name.toLowerCase(), action]));

  return (kind, { u8, view }, start, end) => {
    const first = u8[start];
    for (let o = 0; o < known.length && kind !== ESCAPED; o++) {
      const op = known[o];
      if (op.first === first && op.length === end - start && equalBytes(op.view, 1, view, start + 1, end - start - 1))
        return op.action;
    }
    const action = kind >= PLAIN ? inAnyCase.get(tokenText(u8, kind, start, end).toLowerCase()) : undefined;
    if (action) return action;
    throw new BadRecord(`has the unknown ${field} ${excerpt(u8, start, end)}`);
  };
}

/** How many copies a token of a weight's field adds, or below zero retracts. */
export function readWeight(field: string, kind: number, { u8 }: Bytes, start: number, end: number): number {
  const digit = u8[end - 1] - ZERO;
  if (digit >>> 0 < 10 && end - start === 1) return digit;
  if (digit >>> 0 < 10 && end - start === 2 && u8[start] === MINUS) return -digit;
  const text = tokenText(u8, kind, start, end);
  const isWhole = /^[+-]?\d+(?:\.0+)?$/.test(text);
  if (isWhole && Math.abs(Number(text)) <= MAX_WEIGHT) return Number(text);
  const fault = isWhole ? `more than ${grouped(MAX_WEIGHT)} copies` : 'not a whole number in plain digits';
  throw new BadRecord(`has the ${field} ${excerpt(u8, start, end)}, which is ${fault}`);
}
