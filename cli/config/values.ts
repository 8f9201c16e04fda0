/** The kinds of value that settings take. No message repeats a value that could be a secret. */
import * as z from 'zod';
import { parseType } from '../../changelog/type-parser.js';
import { Refusal } from '../../runtime/faults.js';
import { listed } from './problems.js';

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const DURATION = /^\d+(\.\d+)? ?(ms|s|m|h|d)$/;
// Well below the 24 days after which a timer fires at once.
const MAX_DURATION_MS = 24 * UNIT_MS.h;
const MAX_SPAN_MS = 36_500 * UNIT_MS.d;
const ADDRESS = /^(?:[\w.-]+|\[[\da-f:.]+\]):(\d{1,5})$/i;

export const text = z.string('must be text').min(1, 'is empty. Give it a value');

export const yesOrNo = z.boolean('must be true or false');

export const count = z.int('must be a whole number, such as 10000').min(1, 'must be at least 1');

export function oneOf<const T extends string>(choices: T[]): z.ZodEnum<{ [K in T]: K }> {
  return z.enum(choices, `must be ${listed(choices, 'or')}`);
}

function toMs(spelling: string): number {
  return Math.round(parseFloat(spelling) * UNIT_MS[spelling.replace(/^[\d. ]+/, '') as keyof typeof UNIT_MS]);
}

function lengthOfTime(examples: string, leastMs: number, mostMs: number, range: string): z.ZodType<number, string | 0> {
  const spelled = z
    .string(`must be a length of time, such as ${examples}`)
    .regex(DURATION, `must be a number with a unit, such as ${examples}`)
    .transform(toMs)
    .refine((ms) => ms >= leastMs && ms <= mostMs, `must be from ${range}`);
  // Zero needs no unit.
  return z.preprocess((given) => (given === 0 || given === '0' ? '0ms' : given), spelled);
}

export const duration = lengthOfTime('500ms, 30s or 2m', 1, MAX_DURATION_MS, '1ms to 24h');
export const durationOrZero = lengthOfTime('500ms, 30s or 2m', 0, MAX_DURATION_MS, '0 to 24h');

/** A length of time in the data, which no timer has to wait out. */
export const span = lengthOfTime('30s, 5m, 12h or 90d', 1, MAX_SPAN_MS, '1ms to 36500d');
export const spanOrZero = lengthOfTime('30s, 5m, 12h or 90d', 0, MAX_SPAN_MS, '0 to 36500d');

const START = 'must be earliest, latest, or a time with its zone, such as 2025-01-31T08:00:00Z';

export const start = z.union(
  [z.enum(['earliest', 'latest'], START), z.iso.datetime({ offset: true, error: START }).transform((time) => Date.parse(time))],
  START,
);

const POSTGRES_URL = 'must be a URL such as postgres://user:password@host:5432/database';
const CLICKHOUSE_URL =
  'must be a URL of the HTTP interface, such as http://user:password@host:8123/database, with the password percent-encoded';

// The driver judges the rest, since it takes forms that URL does not, such as postgres://user@/db?host=/run/postgresql.
export const postgresUrl = z
  .string(POSTGRES_URL)
  .trim()
  .regex(/^postgres(ql)?:\/\//, POSTGRES_URL);

const REDIS_URL = 'must be a URL such as redis://user:password@host:6379/0, or rediss:// for TLS';

function urlOf(scheme: RegExp, problem: string): z.ZodString {
  return z
    .string(problem)
    .trim()
    .regex(scheme, { error: problem, abort: true })
    .refine((url) => URL.canParse(url), problem);
}

export const redisUrl = urlOf(/^rediss?:\/\//, REDIS_URL);
export const clickhouseUrl = urlOf(/^https?:\/\//, CLICKHOUSE_URL);
export const httpUrl = urlOf(/^https?:\/\//, 'must be a URL such as http://localhost:8081');

function isAddress(address: string): boolean {
  const port = Number(ADDRESS.exec(address)?.[1]);
  return port >= 1 && port <= 65_535;
}

const BROKERS = 'must list host:port addresses with no scheme, such as [localhost:9092]';

export const brokers = z
  .union([z.array(text), text], BROKERS)
  .transform((given) => [given].flat().flatMap((entry) => entry.split(',').map((address) => address.trim())))
  .refine((addresses) => addresses.length > 0 && addresses.every(isAddress), BROKERS);

export const topic = z
  .string('must be the name of one topic')
  .regex(/^(?!\.\.?$)[\w.-]{1,249}$/, 'must be the name of one topic: at most 249 letters, digits, dots, dashes and underscores');

export const columnType = z.string('must be a type, such as STRING or BIGINT NOT NULL').transform((spelling, context) => {
  try {
    return parseType(spelling);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    context.addIssue({ code: 'custom', message: `has a bad type: ${error.message}` });
    return z.NEVER;
  }
});
