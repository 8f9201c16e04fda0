import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Changes } from '../../changelog/changes.js';
import { net, type Effect } from '../../changelog/net.js';
import type { Mode } from '../../changelog/pipeline.js';
import { inIndexOrder } from '../../store/postgres/index-order.js';
import { define } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';

function rowsOf({ changes, picks, hashes }: Effect) {
  return Array.from(picks, (i) => ({
    row: changes.rowText(i),
    key: changes.keyText(i),
    width: changes.widths[i],
    weight: changes.weights[i],
    hash: [...hashes.subarray(i * 4, i * 4 + 4)],
  }));
}

function order(type: string, keys: readonly string[], mode: Mode = 'upsert') {
  const changes = new Changes();
  keys.forEach((key, n) => changes.pushText(n % 2 ? key : `${key}\t${n % 3}`, 1, n % 5 ? 1 : -1));
  const effect = net(changes, 'retract');
  const definition = define({ k: type, n: 'INT' }, { key: ['k'], into: { engine: 'postgres', table: 't', mode } });
  return { before: rowsOf(effect), after: rowsOf(inIndexOrder(effect, definition)) };
}

test('sorting a batch keeps every row, with its weight and its hash', () => {
  const anyKey = fc.oneof(fc.bigInt().map(String), fc.nat(9).map(String), fc.constantFrom('\\N', '-0.5', '9'.repeat(38)));
  const property = fc.property(
    fc.constantFrom('DECIMAL(38,1)', 'STRING'),
    fc.array(anyKey),
    fc.constantFrom('sign', 'upsert'),
    (type, keys, mode) => {
      const { before, after } = order(type, keys, mode);
      expect(after.map((it) => JSON.stringify(it)).sort()).toEqual(before.map((it) => JSON.stringify(it)).sort());
    },
  );
  fc.assert(property, { seed });
});

test.each([
  ['BIGINT', ['-20', '-3', '0', '9', '10', '4000000000']],
  ['STRING', ['the same start', 'the same start 10', 'the same start 9', 'the same start a']],
])('a %s key goes in the order of its index', (type, keys) => {
  expect(order(type, keys.toReversed()).after.map(({ key }) => key)).toEqual(keys);
});

test("a sign table's rows go in the order of their hashes", () => {
  const words = order('STRING', [...'abcdefghij'], 'sign').after.map(({ hash }) => hash[0] >>> 0);
  expect(words).toEqual(words.toSorted((a, b) => a - b));
});
