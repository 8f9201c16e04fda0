import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ENCODINGS, FITS, type Encoding, type Reading } from '../../changelog/reading/reading.js';
import { CLICKHOUSE } from './decoding.js';
import { columnOf, expectRead, outcomeOf, reasonOf } from './reading.js';
import { seed } from './seed.js';

const RUNS = { seed, numRuns: 200 };
const quoted = JSON.stringify;
const anyMoment = fc.date({ min: new Date('0001-01-01Z'), max: new Date('9999-12-31Z'), noInvalidDate: true });

describe('as', () => {
  test.each<[Encoding, string, string, string]>([
    ['epoch-days', 'DATE', '18460', '"2020-07-17"'],
    ['epoch-days', 'DATE', '"-1"', '"1969-12-31"'],
    ['epoch-days', 'DATE', '"2020-07-17"', '"2020-07-17"'],
    ['epoch-days', 'TIMESTAMP(0)', '1', '"1970-01-02 00:00:00"'],
    ['common-era-days', 'DATE', '719163', '"1970-01-01"'],
    ['epoch-seconds', 'TIMESTAMP_LTZ(3)', '1.595008822123E9', '"2020-07-17 18:00:22.123Z"'],
    ['epoch-seconds', 'DATE', '86400', '"1970-01-02"'],
    ['epoch-millis', 'TIMESTAMP(6)', '"1595008822123.456"', '"2020-07-17 18:00:22.123456"'],
    ['epoch-millis', 'TIMESTAMP(6)', '-0.001', '"1969-12-31 23:59:59.999999"'],
    ['epoch-millis', 'TIME(3)', '44000500', '"12:13:20.5"'],
    ['epoch-micros', 'TIMESTAMP(0)', '0', '"1970-01-01 00:00:00"'],
    ['epoch-nanos', 'TIME(6)', '86399999999000', '"23:59:59.999999"'],
    ['day-first', 'DATE', '"31.01.2026"', '"2026-01-31"'],
    ['day-first', 'DATE', '"1/2/2026"', '"2026-02-01"'],
    ['day-first', 'DATE', '"29-Feb-2024 00:00"', '"2024-02-29"'],
    ['day-first', 'TIMESTAMP(3)', '"31.01.2026, 9:05:07,25"', '"2026-01-31 09:05:07.25"'],
    ['month-first', 'DATE', '"1\\/2\\/2026"', '"2026-01-02"'],
    ['month-first', 'DATE', '"January 31, 2026"', '"2026-01-31"'],
    ['month-first', 'TIMESTAMP(0)', '"1/31/2026 10:00 PM"', '"2026-01-31 22:00:00"'],
    ['month-first', 'TIMESTAMP(0)', '"1/31/2026 12:30 am"', '"2026-01-31 00:30:00"'],
    ['month-first', 'TIMESTAMP_LTZ(0)', '"1/31/2026 12:30 PM +01:00"', '"2026-01-31 11:30:00Z"'],
    ['year-first', 'DATE', '20260131', '"2026-01-31"'],
    ['year-first', 'TIMESTAMP_LTZ(0)', '"2026/1/31 10:00:00 UTC"', '"2026-01-31 10:00:00Z"'],
    ['isostring', 'DATE', '"2023-11-21Z"', '"2023-11-21"'],
    ['isostring', 'TIME(3)', '"10:13:23.5Z"', '"10:13:23.5"'],
    ['isostring', 'TIMESTAMP(3)', '"2023-11-21T10:13:23Z"', '"2023-11-21 10:13:23"'],
    ['decimal-comma', 'DECIMAL(10,2)', '"-1.234,56"', '-1234.56'],
    ['decimal-comma', 'DECIMAL(10,3)', '"1.234"', '1234'],
    ['decimal-comma', 'DECIMAL(10,3)', '1.234', '1.234'],
    ['decimal-comma', 'DOUBLE', '"1\u00a0234,5E+2"', '123450'],
    ['decimal-comma', 'INT', '"1.234.567"', '1234567'],
    ['decimal-point', 'DECIMAL(10,2)', '"1,234.56"', '1234.56'],
    ['decimal-point', 'DOUBLE', '"NAN"', '"NaN"'],
    ['base64-decimal', 'DECIMAL(8,4)', '"EtaH"', '123.4567'],
    ['base64-decimal', 'DECIMAL(12,2)', '"1234"', '-26588.24'],
    ['base64-decimal', 'DECIMAL(12,2)', '1234', '1234'],
    ['base64-decimal', 'DECIMAL(12,2)', '{"scale":1,"value":"/w=="}', '-0.1'],
    ['base64-decimal', 'BIGINT', '"AVo="', '346'],
    ['base64-bits', 'BIGINT', '"xwcAAAAAAAA="', '1991'],
    ['base64', 'BYTES', '"-_8"', '"+/8="'],
    ['base64', 'BYTES', '"+/8"', '"+/8="'],
    ['year-first', 'TIMESTAMP(0)', '"2020-05-13:15:40:06"', '"2020-05-13 15:40:06"'],
    ['latin-1', 'BYTES', '"\\u0000ÿa"', '"AP9h"'],
    ['hex', 'BYTES', '"\\\\x00Ff61"', '"AP9h"'],
    ['hex', 'BYTES', '""', '""'],
    ['hex', 'BIGINT', '"0x7fffffffffffffff"', '9223372036854775807'],
    ['byte-array', 'BYTES', '[0, 255, 97]', '"AP9h"'],
    ['epoch-days', 'ARRAY<ARRAY<DATE>>', '[[1,null],[],null]', '[["1970-01-02",null],[],null]'],
    ['latin-1', 'ARRAY<BYTES>', '["ÿ",""]', '["/w==",""]'],
    ['hex', 'MAP<INT, INT>', '{"10":"10"}', '{"10":16}'],
    ['epoch-days', 'ROW<d DATE, n INT>', '{"n":1,"d":1}', '{"d":"1970-01-02","n":1}'],
  ])('%s in a %s reads %s as %s', (as, type, json, standard) => expectRead(columnOf(type, { as }), json, standard));

  test.each<[Encoding, string, string, string]>([
    ['epoch-days', 'DATE', '1.5', 'is not a whole number of days'],
    ['epoch-days', 'TIMESTAMP_LTZ(0)', '1', 'has no zone'],
    ['epoch-millis', 'DATE', '1595008822123', 'whose time of day DATE would lose. Declare the column TIMESTAMP'],
    ['epoch-millis', 'TIME(3)', '86400000', 'is not within one day'],
    ['epoch-millis', 'TIME(3)', '-1', 'is not within one day'],
    ['epoch-millis', 'TIMESTAMP(3)', '1e999999999', 'outside the years'],
    ['epoch-millis', 'TIMESTAMP(3)', '1e-999999999', 'digits after the point'],
    ['epoch-micros', 'TIMESTAMP(3)', '1', 'has more digits of a second'],
    ['day-first', 'DATE', '"31.01.26"', 'with a year of four digits'],
    ['day-first', 'DATE', '"29.02.2026"', 'is not a date like 31.01.2026'],
    ['day-first', 'DATE', '"31.01/2026"', 'is not a date like'],
    ['day-first', 'DATE', '"1/31/2026"', 'is not a date like'],
    ['month-first', 'TIMESTAMP(0)', '"1/31/2026 13:00 PM"', 'is not a date like'],
    ['decimal-comma', 'DECIMAL(10,2)', '"1.5"', 'is not a number like 1.234,56'],
    ['decimal-comma', 'DECIMAL(10,2)', '"0.123"', 'is not a number like'],
    ['decimal-comma', 'DECIMAL(10,2)', '"1.234 567"', 'is not a number like'],
    ['decimal-comma', 'DECIMAL(10,2)', '""', 'is not a number like'],
    ['decimal-point', 'DECIMAL(10,2)', '"12,34.5"', 'is not a number like 1,234.56'],
    ['base64-decimal', 'DECIMAL(10,2)', '"12.5"', 'is not base64'],
    ['base64-decimal', 'DECIMAL(10,2)', '"123"', 'is not base64'],
    ['base64-decimal', 'DECIMAL(10,2)', '""', 'has no bytes'],
    ['base64-decimal', 'DECIMAL(10,2)', '{"scale":1e9,"value":"AQ=="}', 'no valid scale'],
    ['base64-decimal', 'DOUBLE', '"AQ=="', 'no valid scale'],
    ['latin-1', 'BYTES', '"€"', 'has a character beyond Latin-1'],
    ['hex', 'BYTES', '"abc"', 'is not hexadecimal'],
    ['hex', 'INT', '"0x"', 'is not hexadecimal'],
    ['byte-array', 'BYTES', '[256]', 'from 0 to 255'],
  ])('%s in a %s refuses %s', (as, type, json, reason) => expect(reasonOf(columnOf(type, { as }), json)).toContain(reason));

  test('a decimal of very many bytes is refused before it is spelled', () => {
    expect(reasonOf(columnOf('STRING', { as: 'base64-decimal', scale: 0 }), quoted('AQEB'.repeat(400)))).toContain('1024 bytes');
  });

  test('a cell may be far longer than its value', () => {
    expectRead(columnOf('STRING', { as: 'base64-decimal', scale: 900 }), '"AQ=="', `"0.${'0'.repeat(899)}1"`);
    expectRead(columnOf('BYTES', { as: 'latin-1' }), quoted('a'.repeat(300_000)), quoted('YWFh'.repeat(100_000)));
  });

  test('counts agree with Date, in every unit', () => {
    const units = fc.constantFrom<[Encoding, number]>(
      ['epoch-seconds', -3],
      ['epoch-millis', 0],
      ['epoch-micros', 3],
      ['epoch-nanos', 6],
    );
    const property = fc.property(anyMoment, units, (moment, [as, exponent]) => {
      const count = exponent < 0 ? `${moment.getTime()}e-3` : String(BigInt(moment.getTime()) * 10n ** BigInt(exponent));
      expectRead(columnOf('TIMESTAMP_LTZ(3)', { as }), count, quoted(moment));
    });
    fc.assert(property, RUNS);
  });

  test('dates and numbers are read as Intl writes them', () => {
    const moments = fc.date({ min: new Date('1000-01-01Z'), max: new Date('9999-12-31Z'), noInvalidDate: true });
    const locales = (
      [
        ['de-DE', 'day-first', 'decimal-comma'],
        ['fr-FR', 'day-first', 'decimal-comma'],
        ['de-CH', 'day-first', 'decimal-point'],
        ['en-US', 'month-first', 'decimal-point'],
        ['ja-JP', 'year-first', 'decimal-point'],
      ] as const
    ).map(([locale, order, mark]) => {
      const parts = ['year', 'month', 'day', 'hour', 'minute', 'second'].map((part) => [part, 'numeric']);
      const dates = new Intl.DateTimeFormat(locale, { ...Object.fromEntries(parts), timeZone: 'UTC' });
      return { order, mark, dates, numbers: new Intl.NumberFormat(locale) };
    });
    const property = fc.property(fc.constantFrom(...locales), moments, fc.integer(), (locale, moment, cents) => {
      const date = quoted(locale.dates.format(moment));
      expectRead(columnOf('TIMESTAMP(0)', { as: locale.order }), date, quoted(moment.toISOString().slice(0, 19)));
      expectRead(columnOf('DECIMAL(12,2)', { as: locale.mark }), quoted(locale.numbers.format(cents / 100)), `${cents}e-2`);
    });
    fc.assert(property, RUNS);
  });

  test("a base64 decimal is its bytes in two's complement", () => {
    const property = fc.property(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.nat(19), (unscaled, scale) => {
      const bytes = Buffer.alloc(8);
      bytes.writeBigInt64BE(unscaled);
      expectRead(
        columnOf('DECIMAL(38,19)', { as: 'base64-decimal', scale }),
        quoted(bytes.toString('base64')),
        `${unscaled}e-${scale}`,
      );
    });
    fc.assert(property, RUNS);
  });
});

describe('zone', () => {
  afterEach(() => void vi.unstubAllEnvs());
  const inZone = (zone: string, more: Reading = {}) => columnOf('TIMESTAMP_LTZ(3)', { zone, ...more });

  test.each([
    ['Europe/Berlin', '2026-01-31 10:00:00.5', '2026-01-31 09:00:00.5Z'],
    ['Europe/Berlin', '2026-07-31T10:00', '2026-07-31 08:00:00Z'],
    ['Europe/Berlin', '2026-03-29 01:59:59.999', '2026-03-29 00:59:59.999Z'],
    ['Europe/Berlin', '2026-03-29 03:00:00', '2026-03-29 01:00:00Z'],
    ['Europe/Berlin', '2026-10-25 02:30:00+01:00', '2026-10-25 01:30:00Z'],
    ['Europe/Berlin', '2026-01-31 10:00:00Z', '2026-01-31 10:00:00Z'],
    ['Africa/Monrovia', '1970-01-01 00:00:00', '1970-01-01 00:44:30Z'],
    ['Europe/London', '2026-01-31 10:00:00', '2026-01-31 10:00:00Z'],
    ['-03:30', '2026-01-31 10:00:00', '2026-01-31 13:30:00Z'],
  ])('in %s, %s is %s, whatever the zone of the process', (zone, written, instant) => {
    vi.stubEnv('TZ', 'Pacific/Chatham');
    expectRead(inZone(zone), quoted(written), quoted(instant));
  });

  test.each([
    ['Europe/Berlin', '2026-03-29 02:00:00', 'was skipped by the clocks of Europe/Berlin'],
    ['Europe/Berlin', '2026-10-25 02:59:59.9', 'came twice in Europe/Berlin, at +02:00 and at +01:00'],
    ['Pacific/Apia', '2011-12-30 12:00:00', 'was skipped'],
    ['Australia/Lord_Howe', '2026-04-05 01:45:00', 'came twice'],
    ['Europe/Berlin', '2026-02-30 10:00:00', 'is not a time'],
  ])('in %s, %s is no one instant', (zone, written, reason) => expect(reasonOf(inZone(zone), quoted(written))).toContain(reason));

  test("a count is taken off the zone's clock", () => {
    expectRead(inZone('Asia/Tokyo', { as: 'epoch-millis' }), '0', '"1969-12-31 15:00:00Z"');
  });

  test('an instant comes back from the time that its clocks showed, unless they showed it twice', () => {
    const clocks = ['America/New_York', 'Australia/Lord_Howe', 'Asia/Kathmandu', 'Africa/Casablanca', 'Pacific/Kiritimati'].map(
      (timeZone) => new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'medium' }),
    );
    const anySecond = fc.integer({ min: -2e9, max: 2 ** 31 - 1 });
    // The hours around New York's changes of 2026.
    const nearChange = fc
      .tuple(fc.constantFrom(1772953200, 1793512800), fc.integer({ min: -7200, max: 7200 }))
      .map(([a, b]) => a + b);
    const property = fc.property(fc.constantFrom(...clocks), fc.oneof(anySecond, nearChange), (clock, seconds) => {
      const [column, shown] = [inZone(clock.resolvedOptions().timeZone), clock.format(seconds * 1000)];
      const isRepeated = [-3600, -1800, 1800, 3600].some((step) => clock.format((seconds + step) * 1000) === shown);
      if (isRepeated) expect(reasonOf(column, quoted(shown))).toContain('came twice');
      else expectRead(column, quoted(shown), quoted(new Date(seconds * 1000)));
    });
    fc.assert(property, RUNS);
  });
});

describe('fit', () => {
  test.each<[Reading['fit'], string, string, string]>([
    [['round'], 'DECIMAL(5,2)', '1.235', '1.24'],
    [['round'], 'DECIMAL(5,2)', '"-1.235"', '-1.24'],
    [['round'], 'DECIMAL(5,2)', '0.005', '0.01'],
    [['round'], 'DECIMAL(5,2)', '-1e-999999999', '0'],
    [['round'], 'INT', '2.5', '3'],
    [['round'], 'TIMESTAMP(3)', '"2026-12-31T23:59:59.9995"', '"2027-01-01 00:00:00"'],
    [['round'], 'TIMESTAMP_LTZ(0)', '"2026-01-31 10:00:00.4999999999+01"', '"2026-01-31 09:00:00Z"'],
    [['round'], 'TIME(2)', '"10:00:00.005"', '"10:00:00.01"'],
    [['round'], 'TIME(2)', '"23:59:59.999"', '"23:59:59.99"'],
    [['round'], 'TIME(0)', '"23:59:59.9"', '"23:59:59"'],
    [['clamp'], 'TINYINT', '-129', '-128'],
    [['clamp'], 'TINYINT', '127.5', '127'],
    [['clamp'], 'BIGINT', '1e999999999', '9223372036854775807'],
    [['clamp'], 'DECIMAL(2,2)', '"-Infinity"', '-0.99'],
    [['clamp'], 'FLOAT', '1e39', '3.4028235e38'],
    [['clamp'], 'DOUBLE', '"Infinity"', '"Infinity"'],
    [['clamp'], 'VARCHAR(2)', '"😀\\té"', '"😀\\t"'],
    [['clamp'], 'DATE', '"-infinity"', '"0001-01-01"'],
    [['clamp'], 'TIMESTAMP_LTZ(3)', '"+12000-01-01T00:00:00Z"', '"9999-12-31 23:59:59.999Z"'],
    [['clamp'], 'TIMESTAMP_LTZ(0)', '"9999-12-31 23:00:00-05:00"', '"9999-12-31 23:59:59Z"'],
    [['round', 'clamp'], 'DECIMAL(5,2)', '999.995', '999.99'],
    [['round', 'clamp'], 'TIMESTAMP(6)', '"9999-12-31 23:59:59.9999999"', '"9999-12-31 23:59:59.999999"'],
    [['strip-nul'], 'STRING', '"a\\u0000b\\\\u0000"', '"ab\\\\u0000"'],
    [['strip-nul', 'clamp'], 'VARCHAR(2)', '"\\u0000abc"', '"ab"'],
    [['round', 'strip-nul'], 'ROW<s STRING, n ARRAY<INT>>', '{"s":"\\u0000","n":[0.5]}', '{"s":"","n":[1]}'],
  ])('%s in a %s takes %s as %s', (fit, type, json, standard) => expectRead(columnOf(type, { fit }), json, standard));

  test("years are clamped to the engine's", () => {
    expectRead(columnOf('DATE', { fit: ['clamp'] }), '"9999-12-31"', '"2299-12-31"', CLICKHOUSE);
    expectRead(columnOf('TIMESTAMP(0)', { fit: ['clamp'] }), '"1899-12-31 23:59:59"', '"1900-01-01 00:00:00"', CLICKHOUSE);
    expectRead(columnOf('TIMESTAMP(9)', { fit: ['clamp'] }), '"infinity"', '"2261-12-31 23:59:59.999999999"', CLICKHOUSE);
  });

  test.each<[Reading['fit'], string, string | Buffer, string]>([
    [['round'], 'DECIMAL(5,2)', '999.995', 'out of range'],
    [['clamp'], 'DECIMAL(5,2)', '1.235', 'more digits'],
    [['clamp'], 'DECIMAL(5,2)', '"NaN"', 'is not a number'],
    [['clamp'], 'DATE', '"0000-00-00"', 'is not a date'],
    [['round'], 'TIMESTAMP(0)', '"2026-02-30 10:00:00.5"', 'is not a time'],
    [['strip-nul'], 'STRING', Buffer.from('"\\u0000\xff"', 'latin1'), 'is not valid UTF-8'],
    [['strip-nul'], 'STRING', '"\\u0000\\ud800"', 'half of a surrogate pair'],
  ])('%s in a %s is no leave for %s', (fit, type, json, reason) =>
    expect(reasonOf(columnOf(type, { fit }), json)).toContain(reason),
  );

  test('rounding and clamping agree with integer arithmetic', () => {
    const property = fc.property(fc.bigInt(-2_000_000n, 2_000_000n), fc.integer({ min: 2, max: 8 }), (unscaled, scale) => {
      const unit = 10n ** BigInt(scale - 2);
      const cents = (2n * (unscaled < 0n ? -unscaled : unscaled) + unit) / (2n * unit);
      const expected = `${unscaled < 0n ? '-' : ''}${cents > 9999n ? 9999n : cents}e-2`;
      expectRead(columnOf('DECIMAL(4,2)', { fit: ['round', 'clamp'] }), `${unscaled}e-${scale}`, expected);
    });
    fc.assert(property, RUNS);
  });
});

test('under any reading, any value lands or is a dead letter', () => {
  const types =
    'STRING;VARCHAR(2);BYTES;BOOLEAN;INT;FLOAT;DECIMAL(5,2);DATE;TIME(0);TIMESTAMP(3);TIMESTAMP_LTZ(9);ARRAY<DATE>'.split(';');
  const pieces = fc.constantFrom(...'0 1 9999 - + . , : e / T Z = x AQ 2026-01-31 23:59:59 infinity é'.split(' '), ' ', '\0');
  const values = fc.oneof(
    fc.array(pieces, { maxLength: 6 }).map((parts) => quoted(parts.join(''))),
    fc.json({ maxDepth: 1 }),
    fc.bigInt().map(String),
  );
  const readings = fc.record(
    { as: fc.constantFrom(...ENCODINGS), zone: fc.constant('Europe/Berlin'), fit: fc.subarray([...FITS]), scale: fc.nat(5) },
    { requiredKeys: [] },
  );
  const property = fc.property(fc.constantFrom(...types), readings, values, (type, read, json) => {
    expect(Object.values(outcomeOf(columnOf(type, read), json))[0]).not.toContain('undefined');
  });
  fc.assert(property, { seed, numRuns: 1000 });
});

test.each(['{"a": [1.10,\t"é\\n"]}', '[]', '"1"', '"a\\u0041\\""', '1.0', 'true'])('as: json keeps the text of %s', (json) => {
  expectRead(columnOf('STRING', { as: 'json' }), json, JSON.stringify(json));
});

test('as: json takes only UTF-8 that fits', () => {
  expect(reasonOf(columnOf('STRING', { as: 'json' }), Buffer.from('["\xff"]', 'latin1'))).toContain('not valid UTF-8');
  expect(reasonOf(columnOf('VARCHAR(2)', { as: 'json' }), '[1]')).toContain('has 3 characters');
});
