import { isUtf8 } from 'node:buffer';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Scanner } from '../../changelog/json/scanner.js';
import type { Definition } from '../../changelog/pipeline.js';
import { anyDefinition, messageFor } from './any-messages.js';
import { anyDamage } from './any-values.js';
import { CLICKHOUSE, decodeAll, define, message, pack, POSTGRES, type Message } from './decoding.js';
import { seed } from './seed.js';

const ORDERS = define(
  {
    t: 'TIMESTAMP(3)',
    id: 'SMALLINT NOT NULL',
    name: 'STRING',
    total: 'DECIMAL(5,2)',
    paid: 'TIMESTAMP_LTZ(9)',
    day: 'DATE',
    ok: 'BOOLEAN',
    note: 'STRING',
  },
  { format: { type: 'debezium-json' }, key: ['t', 'name'] },
);
const ROW =
  '{"id":-1209,"name":"Tom and Tim","total":"109.50","t":"1900-02-28T23:59:09.120","paid":"2261-10-30 20:00:50.000001Z","day":"1999-11-30","ok":false,"note":null}';
const ORDER = `{"before":null,"after":${ROW},"source":{"a":[1]},"op":"c"}`;

/** What the last message comes to, with its dead letter in full. */
function lastOf(definition: Definition, messages: Message[], limits = CLICKHOUSE) {
  const { changes, letter } = decodeAll(definition, pack(messages), limits).results.at(-1)!;
  return { changes, letter: letter && { ...letter, offset: 0, timestamp: 0 } };
}

describe('a message with a known skeleton', () => {
  test('does not go to the scanner, even among others', () => {
    const scan = vi.spyOn(Scanner.prototype, 'scan');
    onTestFinished(() => scan.mockRestore());
    const kinds = [ORDER, `{"before":${ROW},"after":null,"op":"d"}`, `{"before":${ROW},"after":${ROW},"op":"u"}`];
    const others = kinds.map((text) => text.replaceAll('"Tom and Tim"', 'null').replaceAll('"109.50"', '1e2'));
    const { results } = decodeAll(ORDERS, pack([...kinds, ...kinds, ...others].map((text) => message(text))));
    expect(results.map(({ changes }) => changes.length)).toEqual([1, 1, 2, 1, 1, 2, 1, 1, 2]);
    expect(scan).toHaveBeenCalledTimes(kinds.length);
  });

  test.each([
    [{ type: 'canal-json' }, `{"data":[${ROW}],"old":[{"id":1}],"pkNames":["id"],"type":"UPDATE"}`],
    [{ type: 'tuple-json', trueMeans: 'add' }, `[true,${ROW}]`],
  ] as const)('does not go to the scanner when its row is in an array, in %j', (format, text) => {
    const scan = vi.spyOn(Scanner.prototype, 'scan');
    onTestFinished(() => scan.mockRestore());
    const [first, second] = decodeAll({ ...ORDERS, format }, pack([message(text), message(text)])).results;
    expect([second, second.letter]).toEqual([first, undefined]);
    expect(scan).toHaveBeenCalledTimes(1);
  });

  test("does not go to the scanner for any of Canal's rows, however many it has", () => {
    const scanPart = vi.spyOn(Scanner.prototype, 'scanPart');
    onTestFinished(() => scanPart.mockRestore());
    const update = (rows: number) =>
      `{"data":[${Array(rows).fill(ROW)}],"old":[${Array(rows).fill('{"id":1}')}],"type":"UPDATE"}`;
    const { results } = decodeAll(
      { ...ORDERS, format: { type: 'canal-json' } },
      pack([2, 50, 3].map((rows) => message(update(rows)))),
    );
    expect(results.map(({ changes }) => changes.length)).toEqual([4, 100, 6]);
    // The first message, and the second item of each of its arrays.
    expect(scanPart).toHaveBeenCalledTimes(3);
  });

  test('still reports an unknown field that was null before', () => {
    const messages = ['null', 'null', '1'].map((value) => message(`{"id":1,"note":${value}}`));
    expect(decodeAll(define({ id: 'INT' }), pack(messages)).unknownFields).toEqual(['note']);
  });

  test.each([
    ['ClickHouse', CLICKHOUSE],
    ['Postgres', POSTGRES],
  ])('comes to what it would on its own for %s, whichever byte is changed or left out', (_, limits) => {
    const [whole, known] = [Buffer.from(ORDER), message(ORDER)];
    const replacements = [...Buffer.from('0123456789 "+,-./:;?@ETZ\\en{}\0\x80', 'latin1')].map((byte) => [byte]);
    for (let at = 0; at < whole.length; at++) {
      for (const replacement of [[], ...replacements]) {
        const changed = message(Buffer.concat([whole.subarray(0, at), Buffer.from(replacement), whole.subarray(at + 1)]));
        expect(lastOf(ORDERS, [known, changed], limits), String(changed.value)).toEqual(lastOf(ORDERS, [changed], limits));
      }
    }
  });

  test('takes just the bytes for text that are valid UTF-8', () => {
    const edges = [0x22, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc0];
    const leads = Array.from({ length: 128 }, (_, n) => 0x80 + n);
    const tails = edges.flatMap((a) => [
      [a],
      ...[0x7f, 0x80, 0xbf, 0xc0].flatMap((b) => [
        [a, b],
        [a, b, 0x80],
        [a, 0xbf, b],
      ]),
    ]);
    const texts = leads.flatMap((lead) => [[], ...tails].map((tail) => Buffer.from([lead, ...tail])));
    const messages = texts.map((text) => message(Buffer.concat([Buffer.from('{"v":"'), text, Buffer.from('"}')])));
    const { results } = decodeAll(define({ v: 'STRING' }), pack([message('{"v":""}'), ...messages]));
    expect(results.slice(1).map(({ changes }) => changes[0]?.row)).toEqual(
      texts.map((text) => (isUtf8(text) && !text.includes(0x22) ? String(text) : undefined)),
    );
  });

  test('comes to what it would on its own in any format, whole or damaged', () => {
    const cases = anyDefinition.chain((definition) =>
      fc.tuple(fc.constant(definition), fc.array(fc.tuple(messageFor(definition), anyDamage), { minLength: 10 })),
    );
    const property = fc.property(cases, ([definition, pairs]) => {
      for (const [known, damage] of pairs) {
        for (const next of [known, { ...known, value: known.value && damage(known.value) }]) {
          expect(lastOf(definition, [known, next]), String(next.value)).toEqual(lastOf(definition, [next]));
        }
      }
    });
    fc.assert(property, { seed, numRuns: 120, unbiased: true });
  });
});
