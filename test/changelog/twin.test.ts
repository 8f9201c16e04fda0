import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Definition, Limits } from '../../changelog/pipeline.js';
import { anyDefinition, messageFor } from './any-messages.js';
import { anyDamage, anyType, mostly, valueFor } from './any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack, POSTGRES, type Message } from './decoding.js';
import { decodePlainly } from './plain-decoder.js';
import { seed } from './seed.js';

const anyLimits = fc.constantFrom(POSTGRES, CLICKHOUSE, { ...POSTGRES, keyBytes: 20 });
const anyFiller = fc.constantFrom('', '0"}', '"}}', 'e5}', 'll}', '1]', ' ');
const MESSAGES = { minLength: 1, maxLength: 60, size: 'max' } as const;

/** Holds the decoder to its twin on every case, and returns the share of the messages that were accepted. */
function compare(cases: fc.Arbitrary<readonly [Definition, Message[]]>, numRuns: number): number {
  let [accepted, all] = [0, 0];
  function check([definition, messages]: readonly [Definition, Message[]], limits: Limits, filler: string): void {
    const { results } = decodeAll(definition, pack(messages, filler), limits);
    for (const [i, { changes, letter }] of results.entries()) {
      const input = `key ${messages[i].key?.toString('latin1')}, value ${messages[i].value?.toString('latin1')}`;
      const outcome = letter?.surprise ? { changes, surprise: letter.surprise } : { changes, column: letter?.column };
      expect(outcome, input).toEqual(decodePlainly(messages[i], definition, limits));
      accepted += Number(!letter || letter.surprise !== undefined);
      all++;
    }
  }
  fc.assert(fc.property(cases, anyLimits, anyFiller, check), { seed, numRuns, unbiased: true });
  return accepted / all;
}

describe('the decoder agrees with its plain twin', () => {
  test('on values of every type, whole or damaged', () => {
    const cases = fc.tuple(anyType, fc.boolean()).chain(([type, isKey]) => {
      const definition = define({}, { columns: [{ name: 'v', type }], key: isKey ? ['v'] : [] });
      const damage = mostly(
        fc.constant((bytes: Buffer) => bytes),
        anyDamage,
        3,
      );
      const inRow = (value: Buffer) => message(Buffer.concat([Buffer.from('{"v":'), value, Buffer.from('}')]));
      const messages = fc.tuple(valueFor(type), damage).map(([value, change]) => inRow(change(Buffer.from(value))));
      return fc.tuple(fc.constant(definition), fc.array(messages, MESSAGES));
    });
    expect(compare(cases, 700)).toBeGreaterThan(0.4);
  });

  test('on messages of every format, whatever came before them', () => {
    const cases = anyDefinition.chain((definition) =>
      fc.tuple(fc.constant(definition), fc.array(messageFor(definition), MESSAGES)),
    );
    expect(compare(cases, 700)).toBeGreaterThan(0.25);
  });

  test('on messages whose key or value is damaged', () => {
    const cases = anyDefinition.chain((definition) => {
      const damaged = fc.tuple(messageFor(definition), anyDamage, fc.nat(3)).map(([{ key, value }, damage, part]) => ({
        key: key && part === 0 ? damage(key) : key,
        value: value && part > 0 ? damage(value) : value,
      }));
      return fc.tuple(fc.constant(definition), fc.array(damaged, MESSAGES));
    });
    expect(compare(cases, 700)).toBeGreaterThan(0.05);
  });
});
