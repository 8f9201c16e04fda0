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

/** Holds the decoder to its twin on every case, and counts the messages, those that were accepted, and some kinds of those. */
function compare(cases: fc.Arbitrary<readonly [Definition, Message[]]>, numRuns: number) {
  const counts = { all: 0, accepted: 0, partial: 0, truncate: 0, wrapped: 0, byPath: 0, byTable: 0, weighted: 0 };
  function check([definition, messages]: readonly [Definition, Message[]], limits: Limits, filler: string): void {
    const { results } = decodeAll(definition, pack(messages, filler), limits);
    for (const [i, { changes, letter }] of results.entries()) {
      const input = `key ${messages[i].key?.toString('latin1')}, value ${messages[i].value?.toString('latin1')}`;
      const outcome = letter?.surprise ? { changes, surprise: letter.surprise } : { changes, column: letter?.column };
      expect(outcome, input).toEqual(decodePlainly(messages[i], definition, limits));
      counts.all++;
      if (letter?.surprise) counts[letter.surprise]++;
      if (!letter) counts.accepted++;
      if (changes.length === 0) continue;
      if (messages[i].value?.includes('{"schema":{"type"')) counts.wrapped++;
      if (definition.columns.some(({ read }) => read?.path?.[1])) counts.byPath++;
      if ('table' in definition.format) counts.byTable++;
      if (Math.abs(changes[0].weight) > 1) counts.weighted++;
    }
  }
  fc.assert(fc.property(cases, anyLimits, anyFiller, check), { seed, numRuns, unbiased: true });
  return { ...counts, share: counts.accepted / counts.all };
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
    expect(compare(cases, 700).share).toBeGreaterThan(0.4);
  });

  test('on messages of every format, whatever came before them', () => {
    const cases = anyDefinition.chain((definition) =>
      fc.tuple(fc.constant(definition), fc.array(messageFor(definition), MESSAGES)),
    );
    const { share, ...counts } = compare(cases, 700);
    expect(share).toBeGreaterThan(0.2);
    for (const [kind, count] of Object.entries(counts)) expect(count, kind).toBeGreaterThan(10);
  });

  test('on messages whose key or value is damaged', () => {
    const cases = anyDefinition.chain((definition) => {
      const damaged = fc.tuple(messageFor(definition), anyDamage, fc.nat(3)).map(([{ key, value }, damage, part]) => ({
        key: key && part === 0 ? damage(key) : key,
        value: value && part > 0 ? damage(value) : value,
      }));
      return fc.tuple(fc.constant(definition), fc.array(damaged, MESSAGES));
    });
    expect(compare(cases, 700).share).toBeGreaterThan(0.05);
  });
});
