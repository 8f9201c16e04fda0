import type { Format } from '../../changelog/format.js';
import fc from 'fast-check';
import type { Column, Definition } from '../../changelog/pipeline.js';
import { anyJson, anyType, mostly, valueFor } from './any-values.js';
import { define, message, type Message } from './decoding.js';
import { pathOf, PLACEHOLDERS } from './plain-fields.js';

type Field = fc.Arbitrary<string[]>;

/** Some begin alike, some need escapes, and some are an envelope's own. */
const NAMES = ['id', 'i', 'id2', 'naïve', 'a"b', '', 'op', 'after', 'data', 'payload', 'schema', '__proto__'];
/** Some share a beginning, and some begin at a column's name. */
const PATHS = [['id'], ['at'], ['at', 'id'], ['at', 'i'], ['at', 'in', 'id'], ['at', 'in', 'i'], ['payload', 'id']];
const FLAG = 'is_new';

const anyPath = mostly<Column['read']>(fc.constant(undefined), fc.record({ path: fc.constantFrom(...PATHS) }), 3);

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
      { type: 'json', weight: { field: FLAG } },
      { type: 'debezium-json', table: 'shop.t' },
      { type: 'canal-json', table: 't' },
      { type: 'ogg-json', table: 'eu.t' },
      { type: 'maxwell-json' },
      { type: 'ogg-json' },
      { type: 'changelog-json' },
      { type: 'tuple-json', trueMeans: 'retract' },
    ),
    changelog: fc.constantFrom('retract', 'upsert'),
    columns: fc.uniqueArray(fc.record({ name: fc.constantFrom(...NAMES), type: anyType, read: anyPath }), {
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

/** The fields that the paths name at this step. */
function fieldsFor(columns: readonly Column[], step: number): Field[] {
  return [...new Set(columns.map((column) => pathOf(column)[step]))].map((name) => {
    const own = columns.filter((column) => pathOf(column)[step] === name);
    const deeper = own.filter((column) => pathOf(column).length > step + 1);
    const value = valueFor(own[0].type);
    return field(
      name,
      mostly(
        deeper.length > 0 ? mostly(object(fieldsFor(deeper, step + 1)), value) : value,
        fc.constantFrom(...PLACEHOLDERS),
        25,
      ),
    );
  });
}

const row = (columns: readonly Column[], ...more: Field[]) => object([...fieldsFor(columns, 0), ...more]);

const LOGICALS = [
  { type: 'int32', name: 'io.debezium.time.Date' },
  { type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
];
const anyScalarSchema = mostly<object>(fc.constant({ type: 'int32' }), fc.constantFrom(...LOGICALS), 2);
const struct = (fields: object[]) => ({ type: 'struct', fields });

function structFor(columns: readonly Column[]): fc.Arbitrary<object> {
  const nest = (path: readonly string[], own: object): object => ({
    field: path[0],
    ...(path.length > 1 ? struct([nest(path.slice(1), own)]) : own),
  });
  return fc.tuple(...columns.map((column) => anyScalarSchema.map((own) => nest(pathOf(column), own)))).map(struct);
}

function schemaFor({ format, columns }: Definition): fc.Arbitrary<object> {
  return fc.tuple(structFor(columns), fc.constantFrom('after', 'after', 'before')).map(([own, image]) => {
    if (format.type === 'json') return own;
    const data = format.type === 'canal-json' ? { type: 'array', items: own } : own;
    return struct([
      { field: image, ...own },
      format.type === 'tuple-json' ? { field: 'f1', ...own } : { field: 'data', ...data },
    ]);
  });
}

/** Now and then in Connect's wrapper, or in what only looks like it. */
function perhapsWrapped(payload: fc.Arbitrary<string>, schema: fc.Arbitrary<object>): fc.Arbitrary<string> {
  const stated = mostly(
    schema.map((own) => JSON.stringify(own)),
    fc.constantFrom('null', 'null', '"public"', '{}'),
    4,
  );
  return mostly(payload, object([field('schema', stated), field('payload', mostly(payload, fc.constant('null')))]), 2);
}

const texts = (...names: string[]) => fc.constantFrom(...names.map((name) => `"${name}"`));
const opOf = (usual: string[], rare: string[]) => mostly(texts(...usual), fc.oneof(texts(...rare), fc.constantFrom('1', 'null')));

function array(items: fc.Arbitrary<string[]>): fc.Arbitrary<string> {
  const spacing = mostly(fc.constant(''), fc.constant(' '));
  return fc.tuple(items, spacing).map(([all, space]) => `[${space}${all.join(`${space},${space}`)}${space}]`);
}

const database = texts('shop', 'shop', 'shop', 'eu', '');
const table = opOf(['t', 't', 't', 'u'], ['\\u0074', '', 'T', 'x.t']);
const SOURCE = field(
  'source',
  mostly(object([field('db', database), field('schema', database), field('table', table)]), anyJson),
);
const ORIGIN = [field('database', database), field('table', table)];
const DOTTED = field('table', opOf(['eu.t', 'shop.eu.t', 't', 'eu.u'], ['shop.t', 'eu.shop.t', '']));
const WEIGHT = mostly(
  fc.constantFrom('1', '-1', '0', '12', '"-3"', '-1000000'),
  fc.oneof(fc.constantFrom('1000001', '2.0', '2.5', '"+4"', '"-"', '-0'), anyJson),
);

function valueOf({ format, columns }: Definition): fc.Arbitrary<string> {
  const flag = valueFor({ kind: 'boolean', nullable: false });
  const orOdd = (usual: fc.Arbitrary<string>, odds = 6) => mostly(usual, fc.oneof(fc.constant('null'), anyJson), odds);
  const image = orOdd(row(columns));
  const partial = orOdd(
    fc.subarray([...columns]).chain((some) => row(some)),
    12,
  );

  function beforeAndAfter(...others: Field[]): fc.Arbitrary<string> {
    const change = (before: fc.Arbitrary<string>, after: fc.Arbitrary<string>) =>
      object([field('before', before), field('after', after), ...others]);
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
      if (format.weight) return row(columns, field(FLAG, WEIGHT));
      return format.flag ? row(columns, field(FLAG, flag)) : row(columns);
    case 'debezium-json':
      return beforeAndAfter(field('op', opOf(['c', 'r', 'u', 'u', 'd'], ['m', 't', 'U', '\\u0064', 'cc'])), SOURCE);
    case 'ogg-json':
      return beforeAndAfter(field('op_type', opOf(['I', 'U', 'D'], ['T', 'u', 'c'])), DOTTED);
    case 'changelog-json':
      return object([field('data', image), field('op', opOf(['+I', '+U', '-U', '-D'], ['+i', '+D', '-']))]);
    case 'maxwell-json':
      return object([
        field('type', opOf(['insert', 'update', 'update', 'delete'], ['table-alter', 'UPDATE', 'replace'])),
        field('data', image),
        field('old', partial),
        ...ORIGIN,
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
            ...ORIGIN,
          ]),
        );
    }
    case 'tuple-json':
      return fc.oneof(
        object([field('f0', flag), field('f1', image)]),
        array(mostly<string[]>(fc.tuple(flag, image), fc.array(fc.oneof(flag, image), { maxLength: 3 }))),
      );
    default:
      throw new Error(`${format.type} is no JSON format`);
  }
}

export function messageFor(definition: Definition): fc.Arbitrary<Message> {
  const keyColumns = definition.columns.filter(({ name }) => definition.key.includes(name));
  const single = valueFor((keyColumns[0] ?? definition.columns[0]).type);
  const bare = single.map((text) => text.replace(/^"|"$/g, ''));
  const fields = perhapsWrapped(row(keyColumns), structFor(keyColumns));
  const key = fc.oneof(fc.constant(null), fields, fields, perhapsWrapped(single, anyScalarSchema), bare);
  const value = mostly<string | null>(
    perhapsWrapped(valueOf(definition), schemaFor(definition)),
    fc.oneof(fc.constant(null), fc.constant(null), object([]), anyJson),
    6,
  );
  return fc.tuple(value, key).map(([value, key]) => message(value, key));
}
