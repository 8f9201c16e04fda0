import fc from 'fast-check';
import type { ColumnType, Nested, Scalar, ScalarType } from '../../changelog/column-type.js';

// Types, and JSON texts for them that mostly fit, and otherwise miss narrowly.

const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''));
const oneOf = (...texts: string[]) => fc.constantFrom(...texts);
const quoted = (text: fc.Arbitrary<string>) => text.map((own) => `"${own}"`);
const digits = (minLength: number, maxLength: number) =>
  fc.string({ unit: oneOf(...'0001234567899'), minLength, maxLength, size: 'max' });

export function mostly<T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<T>, odds = 9): fc.Arbitrary<T> {
  return fc.oneof({ arbitrary: usual, weight: odds }, { arbitrary: rare, weight: 1 });
}

const scalar: fc.Arbitrary<Scalar> = fc.oneof(
  fc.record({ kind: fc.constantFrom('string', 'string', 'boolean', 'date') }),
  fc.record({ kind: fc.constant('integer'), bits: fc.constantFrom(8, 16, 32, 64) }),
  fc.record({ kind: fc.constant('float'), bits: fc.constantFrom(32, 64) }),
  fc
    .tuple(fc.integer({ min: 1, max: 38 }), fc.nat(38))
    .map(([precision, n]) => ({ kind: 'decimal' as const, precision, scale: n % (precision + 1) })),
  fc.record({ kind: fc.constant('timestamp'), precision: fc.nat(9), instant: fc.boolean() }),
  fc.oneof(
    fc.constant({ kind: 'bytes' as const }),
    fc.record({ kind: fc.constantFrom('string', 'bytes'), length: fc.integer({ min: 1, max: 20 }) }),
    fc.record({
      kind: fc.constantFrom('string', 'bytes'),
      length: fc.integer({ min: 1, max: 20 }),
      isFixed: fc.constant(true as const),
    }),
  ),
  fc.oneof(
    fc.record({ kind: fc.constant('time'), precision: fc.nat(9) }),
    fc.record({ kind: fc.constant('interval'), unit: fc.constantFrom('months', 'millis') }),
  ),
);

const orNull = <T extends Scalar | Nested>(type: fc.Arbitrary<T>) =>
  fc.tuple(type, fc.nat(3)).map(([own, choice]) => ({ ...own, nullable: choice > 0 }));

export const anyScalarType: fc.Arbitrary<ScalarType> = orNull(scalar);

const fieldName = oneOf('a', 'A', 'id', 'Select', 'NULL', '1', 'two. words', 'é`"\'\\,>', '__proto__');

/** Nested at most `depth` deep. */
export function anyNestedType(depth: number): fc.Arbitrary<ColumnType> {
  const part = depth > 1 ? mostly<ColumnType>(anyScalarType, anyNestedType(depth - 1), 2) : anyScalarType;
  const key = scalar.map((type) => ({ ...type, nullable: false }));
  const fields = fc.uniqueArray(fc.record({ name: fieldName, type: part }), {
    minLength: 1,
    maxLength: 3,
    selector: (it) => it.name,
  });
  const counts = { kind: 'map', value: { kind: 'integer', bits: 32, nullable: false }, isMultiset: true } as const;
  return orNull<Nested>(
    fc.oneof(
      fc.record({ kind: fc.constant('array'), item: part }),
      mostly<Nested>(
        fc.record({ kind: fc.constant('map'), key, value: part }),
        key.map((own) => ({ ...counts, key: own })),
        4,
      ),
      fc.record({ kind: fc.constant('row'), fields }),
    ),
  );
}

export const anyType: fc.Arbitrary<ColumnType> = mostly<ColumnType>(anyScalarType, anyNestedType(2), 6);

const exponent = joined(
  oneOf('e', 'E'),
  oneOf('', '+', '-'),
  mostly(fc.nat(45).map(String), oneOf('308', '324', '007', '9'.repeat(400))),
);
const anyNumber = joined(
  oneOf('', '', '-', '+'),
  digits(0, 20),
  oneOf('', '.', '.'),
  digits(0, 20),
  fc.oneof(oneOf(''), exponent),
);

/** `units` times ten to the minus `scale`, with the point moved by `shift`, and with needless zeros. */
function spell(units: bigint, scale: number, shift: number, zeros: string): string {
  const after = scale + shift;
  const text = String(units < 0n ? -units : units).padStart(after + 1, '0');
  const point = text.length - after;
  return (
    `${units < 0n ? '-' : ''}${text.slice(0, point)}.${text.slice(point)}${zeros}`.replace(/\.$/, '') +
    (shift ? `E+${shift}` : '')
  );
}

function exact(limit: bigint, scale: number): fc.Arbitrary<string> {
  const edge = fc.constantFrom(limit - 1n, limit, -limit, 1n - limit, -limit - 1n);
  const units = mostly(fc.oneof(fc.bigInt(-limit, limit), fc.bigInt(-9n, 9n)), edge, 5);
  return fc
    .tuple(units, fc.constantFrom(0, 0, 0, 1, 5), oneOf('', '', '0', '000'))
    .map(([own, shift, zeros]) => spell(own, scale, shift, zeros));
}

/** Exactly halfway between two floats, or a hair to either side, which rounding first to a double would lose. */
const nearHalfway = fc
  .tuple(
    fc.oneof(fc.bigInt(0n, 2n ** 24n - 1n), fc.constantFrom(0n, 2n ** 24n - 1n)),
    mostly(fc.nat(253), fc.constantFrom(0, 253), 2),
    fc.bigInt(-1n, 1n),
  )
  .map(([float, power, hair]) => `${(((2n * float + 1n) * 5n ** 150n) << BigInt(power)) * 10n + hair}e-151`);

const float = fc.oneof(
  fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), fc.float({ noNaN: true, noDefaultInfinity: true })).map(String),
  joined(oneOf('', '-'), fc.nat(99_999_999).map(String), oneOf('.'), digits(1, 9)),
  nearHalfway,
  oneOf('0', '-0', '-0.0', '"NaN"', '"Infinity"', '"-Infinity"'),
);

const textPiece = mostly(
  oneOf(...'abN :,{]?é日😀\x7f', 'a longer piece', '\\"', '\\\\', '\\/', '\\t', '\\n', '\\r', '\\b', '\\u00E9', '\\ud83d\\ude00'),
  oneOf(
    '\\u0000',
    '\\ud83d',
    '\\ude00',
    '\ufffd',
    'x'.repeat(300),
    '__debezium_unavailable_value',
    'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==',
  ),
  20,
);
const text = quoted(fc.string({ unit: textPiece, maxLength: 4 }));

const two = (max: number, ...wrong: string[]) =>
  mostly(
    fc.integer({ min: 1, max }).map((n) => String(n).padStart(2, '0')),
    oneOf(...wrong),
    15,
  );
const year = mostly(
  oneOf('1970', '2000', '2024', '2026', '2100'),
  oneOf('0000', '0001', '0099', '1899', '1900', '2261', '2262', '2299', '2300', '9999'),
  3,
);
const date = joined(
  year,
  mostly(
    joined(oneOf('-'), two(12, '00', '13'), oneOf('-'), two(28, '00', '29', '30', '31', '32')),
    oneOf('-01-01', '-12-31', '-02-29'),
    3,
  ),
);
const zone = fc.oneof(
  oneOf('Z'),
  joined(oneOf('+', '-', '\\u002b'), two(14, '00', '19', '20'), oneOf('', ':00', ':30', '45', ':53:28')),
);

function timeOfDay(precision: number): fc.Arbitrary<string> {
  const fraction = fc.oneof(oneOf(''), joined(oneOf('.'), mostly(digits(0, precision), digits(1, 10)), oneOf('', '0', '0')));
  const seconds = mostly(joined(oneOf(':'), two(59, '00', '60'), fraction), oneOf(''));
  return joined(two(23, '00', '24'), oneOf(':'), two(59, '00', '60'), seconds);
}

function timestamp(precision: number, instant: boolean): fc.Arbitrary<string> {
  const suffix = instant ? mostly(zone, oneOf('')) : mostly(oneOf(''), zone);
  return joined(date, oneOf(' ', 'T'), timeOfDay(precision), suffix);
}

const base64 = mostly(
  fc
    .tuple(fc.uint8Array({ maxLength: 12 }), fc.constantFrom(1, 1, 1, 20), fc.constantFrom('base64', 'base64', 'base64url'))
    .map(([bytes, copies, spelling]) => Buffer.concat(Array(copies).fill(bytes)).toString(spelling)),
  oneOf('A', 'AB==', 'AA=', 'AA==AA==', '\\/w==', 'AA\\nAA', '=', 'é'),
);

const few = <T>(item: fc.Arbitrary<T>) => fc.array(item, { maxLength: 3 });
const inObject = (members: string[]) => `{${members.join()}}`;

function entries(key: ColumnType, value: ColumnType): fc.Arbitrary<string> {
  const pairs = few(
    fc.tuple(
      fitting(key).filter((own) => !own.includes('\ufffd')),
      valueFor(value),
    ),
  );
  return mostly(
    pairs.map((all) => inObject(all.map(([k, v]) => `${k.startsWith('"') ? k : `"${k}"`} : ${v}`))),
    pairs.map((all) => `[${all.map((pair) => `[${pair.join()}]`).join()}]`),
  );
}

function members({ fields }: Nested & { kind: 'row' }): fc.Arbitrary<string> {
  const own = fields.map(({ name, type }) => valueFor(type).map((text) => `${JSON.stringify(name)}:${text}`));
  const more = mostly(oneOf(''), fc.oneof(oneOf('"other":null', '"other":1'), own[0]));
  return fc
    .tuple(fc.tuple(more, ...own.map((member) => mostly(member, oneOf('')))), fc.boolean())
    .map(([all, isReversed]) => inObject((isReversed ? all.toReversed() : all).filter(Boolean)));
}

/** Now and then inside a string. */
const asJson = (json: fc.Arbitrary<string>) =>
  mostly(
    json,
    json.map((own) => JSON.stringify(own)),
    20,
  );

export const anyJson = fc.oneof(
  text,
  quoted(anyNumber),
  oneOf('null', 'true', '0', '-1.5e3', '[]', '{}', '[1, [{"a": null}], "]"]', '{ "id" : {"id":1} , "id":[ ] }'),
);

function fitting(type: ColumnType): fc.Arbitrary<string> {
  const numeric = (number: fc.Arbitrary<string>) => mostly(number, quoted(fc.oneof(number, anyNumber)), 4);
  switch (type.kind) {
    case 'string':
      return text;
    case 'boolean':
      return oneOf('true', 'false', '1', '0', '"true"', '"FALSE"', '"1"', '"\\u0030"');
    case 'integer':
      return numeric(exact(2n ** BigInt(type.bits - 1), 0));
    case 'decimal':
      return numeric(exact(10n ** BigInt(type.precision), type.scale));
    case 'float':
      return numeric(float);
    case 'bytes':
      return quoted(base64);
    case 'interval':
      return numeric(exact(type.unit === 'months' ? 2n ** 31n : 10n ** 15n, 0));
    case 'time':
      return quoted(timeOfDay(type.precision));
    case 'array':
      return asJson(few(valueFor(type.item)).map((items) => `[${items.join(', ')}]`));
    case 'map':
      return asJson(entries(type.key, type.value));
    case 'row':
      return asJson(members(type));
    case 'date':
      return quoted(date);
    case 'timestamp':
      return quoted(timestamp(type.precision, type.instant));
  }
}

export const valueFor = (type: ColumnType): fc.Arbitrary<string> => mostly(mostly(fitting(type), oneOf('null')), anyJson, 25);

const strayBytes = fc.oneof(
  oneOf('', '', ...'"\\{}[],: \t\n\0\x1f\x7f\x80\xc3\xff0-+.eEZu/', '\xed\xa0\x80', '\xef\xbb\xbf', 'null'),
  fc.nat(255).map((byte) => String.fromCharCode(byte)),
);

/** A change of a few bytes somewhere, or a cut. */
export const anyDamage: fc.Arbitrary<(bytes: Buffer) => Buffer> = fc
  .tuple(fc.nat(), fc.constantFrom(0, 0, 1, 1, 1, 2, Infinity), strayBytes)
  .map(([place, removed, added]) => (bytes) => {
    const at = place % (bytes.length + 1);
    return Buffer.concat([bytes.subarray(0, at), Buffer.from(added, 'latin1'), bytes.subarray(at + removed)]);
  });
