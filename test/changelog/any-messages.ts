import type { Format } from '../../changelog/format.js';
import fc from 'fast-check';
import type { Column, Definition } from '../../changelog/pipeline.js';
import { anyJson, anyType, mostly, valueFor } from './any-values.js';
import { define, message, type Message } from './decoding.js';

type Field = fc.Arbitrary<string[]>;

/** Some begin alike, some need escapes, and some are an envelope's own. */
const NAMES = ['id', 'i', 'id2', 'naïve', 'a"b', '', 'op', 'after', 'data', 'payload', '__proto__'];
const FLAG = 'is_new';

export const anyDefinition: fc.Arbitrary<Definition> = fc
  .record({
    format: fc.constantFrom<Format>(
      { type: 'debezium-json' },
      { type: 'debezium-json' },
      { type: 'json' },
      { type: 'json', flag: { field: FLAG, trueMeans: 'add' } },
      { type: 'json', flag: { field: FLAG, trueMeans: 'retract' } },
      { type: 'json', op: { field: FLAG, add: ['Put', '1'], retract: ['Take', '-1'] } },
      { type: 'canal-json' },
      { type: 'canal-json' },
      { type: 'maxwell-json' },
      { type: 'ogg-json' },
      { type: 'changelog-json' },
      { type: 'tuple-json', trueMeans: 'retract' },
    ),
    changelog: fc.constantFrom('retract', 'upsert'),
    columns: fc.uniqueArray(fc.record({ name: fc.constantFrom(...NAMES), type: anyType }), {
      selector: ({ name }) => name,
      minLength: 1,
      maxLength: 4,
    }),
    keyWidth: fc.nat(2),
  })
  .map(({ keyWidth, ...parts }) => {
    const names = parts.columns.map(({ name }) => name).reverse();
    return define({}, { ...parts, key: names.slice(0, parts.changelog === 'upsert' ? keyWidth || 1 : keyWidth) });
  });

/** Mostly there once, and otherwise absent, repeated or oddly spelled. */
function field(name: string, value: fc.Arbitrary<string>): Field {
  const plain = JSON.stringify(name);
  const spelling = mostly(fc.constant(`${plain}:`), fc.constantFrom(`${plain} :\t`, `${plain.replace('i', '\\u0069')}:`));
  const times = mostly(mostly(fc.constant(1), fc.constant(0), 7), fc.constant(2), 100);
  return fc.tuple(spelling, value, times).map(([before, text, count]) => Array<string>(count).fill(before + text));
}

function object(fields: Field[]): fc.Arbitrary<string> {
  const strays = mostly(
    fc.constant<string[]>([]),
    fc.constantFrom('other', 'payload', 'schema').chain((name) => field(name, anyJson)),
    3,
  );
  return fc
    .tuple(fc.tuple(...fields, strays), fc.nat(15), mostly(fc.constant(''), fc.constantFrom(' ', '\r\n')))
    .map(([all, turn, space]) => {
      const members = all.flat();
      members.push(...members.splice(0, turn < 4 ? turn : 0));
      return `${space}{${space}${members.join(`${space},${space}`)}${space}}${space}`;
    });
}

const row = (columns: readonly Column[], ...more: Field[]) =>
  object([...columns.map(({ name, type }) => field(name, valueFor(type))), ...more]);

const texts = (...names: string[]) => fc.constantFrom(...names.map((name) => `"${name}"`));
const opOf = (usual: string[], rare: string[]) => mostly(texts(...usual), fc.oneof(texts(...rare), fc.constantFrom('1', 'null')));

function array(items: fc.Arbitrary<string[]>): fc.Arbitrary<string> {
  const spacing = mostly(fc.constant(''), fc.constant(' '));
  return fc.tuple(items, spacing).map(([all, space]) => `[${space}${all.join(`${space},${space}`)}${space}]`);
}

function valueOf({ format, columns }: Definition): fc.Arbitrary<string> {
  const flag = valueFor({ kind: 'boolean', nullable: false });
  const orOdd = (usual: fc.Arbitrary<string>, odds = 6) => mostly(usual, fc.oneof(fc.constant('null'), anyJson), odds);
  const image = orOdd(row(columns));
  const partial = orOdd(
    fc.subarray([...columns]).chain((some) => row(some)),
    12,
  );

  function beforeAndAfter(op: Field): fc.Arbitrary<string> {
    const change = (before: fc.Arbitrary<string>, after: fc.Arbitrary<string>) =>
      object([field('before', before), field('after', after), op]);
    // Two rows drawn apart would seldom have the same key.
    return mostly(
      change(image, image),
      image.chain((same) => change(fc.constant(same), fc.constant(same))),
      3,
    );
  }

  switch (format.type) {
    case 'json':
      if (format.op) return row(columns, field(FLAG, opOf(['Put', 'Take', '-1'], ['TAKE', 'Pu', '\\u0031'])));
      return format.flag ? row(columns, field(FLAG, flag)) : row(columns);
    case 'debezium-json':
      return beforeAndAfter(field('op', opOf(['c', 'r', 'u', 'u', 'd'], ['m', 't', 'U', '\\u0064', 'cc'])));
    case 'ogg-json':
      return beforeAndAfter(field('op_type', opOf(['I', 'U', 'D'], ['T', 'u', 'c'])));
    case 'changelog-json':
      return object([field('data', image), field('op', opOf(['+I', '+U', '-U', '-D'], ['+i', '+D', '-']))]);
    case 'maxwell-json':
      return object([
        field('type', opOf(['insert', 'update', 'update', 'delete'], ['table-alter', 'UPDATE', 'replace'])),
        field('data', image),
        field('old', partial),
      ]);
    case 'canal-json': {
      const type = opOf(['INSERT', 'UPDATE', 'UPDATE', 'DELETE'], ['ALTER', 'TRUNCATE', 'delete']);
      const list = (item: fc.Arbitrary<string>, length: number) =>
        orOdd(array(mostly(fc.array(item, { minLength: length, maxLength: length }), fc.array(item, { maxLength: 3 }))), 12);
      return fc
        .constantFrom(1, 1, 2, 3)
        .chain((length) =>
          object([
            field('data', list(orOdd(row(columns), 20), length)),
            field('old', list(partial, length)),
            field('type', type),
          ]),
        );
    }
    case 'tuple-json':
      return fc.oneof(
        object([field('f0', flag), field('f1', image)]),
        array(mostly<string[]>(fc.tuple(flag, image), fc.array(fc.oneof(flag, image), { maxLength: 3 }))),
      );
  }
}

export function messageFor(definition: Definition): fc.Arbitrary<Message> {
  const keyColumns = definition.columns.filter(({ name }) => definition.key.includes(name));
  const single = valueFor((keyColumns[0] ?? definition.columns[0]).type);
  const bare = single.map((text) => text.replace(/^"|"$/g, ''));
  const key = fc.oneof(fc.constant(null), row(keyColumns), row(keyColumns), single, bare);
  const value = mostly<string | null>(
    valueOf(definition),
    fc.oneof(fc.constant(null), fc.constant(null), object([]), anyJson),
    6,
  );
  return fc.tuple(value, key).map(([value, key]) => message(value, key));
}
