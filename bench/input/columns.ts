import type { Engine } from '../../changelog/pipeline.js';

/** A type of column, with all that the benchmark needs to make its values and to read them back. */
export interface Kind {
  /** As trueup's configuration spells it. */
  readonly type: string;
  /** The value for 32 random bits, as text that needs no escaping in JSON or TSV. */
  text(bits: number): string | null;
  readonly isQuoted?: boolean;
  /** SQL that prints a stored value as `text` does, where a plain cast does not. */
  readonly print?: Partial<Record<Engine, (column: string) => string>>;
  /** Its Kafka Connect schema. */
  readonly schema: { type: string; name?: string; optional?: boolean; parameters?: Record<string, string> };
  /** Its JSON under that schema, where that differs. */
  connectJson?(text: string): string;
}

export interface Column extends Kind {
  readonly name: string;
}

const DAY_MS = 86_400_000;
const digits = (width: number, count: number) => Array.from({ length: count }, (_, n) => String(n).padStart(width, '0'));
const TWO_DIGITS = digits(2, 100);
const THREE_DIGITS = digits(3, 1000);
const DAYS = Array.from({ length: 365 }, (_, day) => new Date(Date.UTC(2026, 0, 1 + day)).toISOString().slice(0, 10));
const STATUSES = ['placed', 'paid', 'packed', 'shipped', 'delivered', 'returned', 'Zürich depot', null];
const WORDS = 'account balance courier delivery estimate fragile gateway handling invoice journal keyboard logistics'.split(' ');

function timeOfDay(ms: number): string {
  const part = (unitMs: number) => TWO_DIGITS[Math.floor(ms / unitMs) % 60];
  return `${part(3_600_000)}:${part(60_000)}:${part(1000)}.${THREE_DIGITS[ms % 1000]}`;
}

function sentence(bits: number): string {
  let text = bits.toString(36);
  for (let word = 0; word < 10; word++) text += ` ${WORDS[(bits >>> (word * 2)) % WORDS.length]}`;
  return text;
}

// The only time that Debezium 3.6 can write by UNNEST, its fastest path. It hands Postgres the others as bare epoch numbers.
const ZONED = { type: 'string', name: 'io.debezium.time.ZonedTimestamp' };

// Every value survives JSON.parse, so that a peer can be right as well as fast.
const KINDS = {
  bigint: { type: 'BIGINT NOT NULL', text: String, schema: { type: 'int64' } },
  int: { type: 'INT NOT NULL', text: (bits) => String(bits % 1000), schema: { type: 'int32' } },
  double: { type: 'DOUBLE NOT NULL', text: (bits) => String((bits % 10_000_000) / 1000), schema: { type: 'double' } },
  boolean: { type: 'BOOLEAN NOT NULL', text: (bits) => String(bits % 2 === 0), schema: { type: 'boolean' } },
  name: { type: 'STRING NOT NULL', text: (bits) => `customer-${bits % 100_000}`, isQuoted: true, schema: { type: 'string' } },
  sentence: { type: 'STRING NOT NULL', text: sentence, isQuoted: true, schema: { type: 'string' } },
  status: {
    type: 'STRING',
    text: (bits) => STATUSES[bits % STATUSES.length],
    isQuoted: true,
    schema: { type: 'string', optional: true },
  },
  decimal: {
    type: 'DECIMAL(18,2) NOT NULL',
    text: (bits) => `${(bits >>> 8) % 100_000}.${TWO_DIGITS[bits % 100]}`,
    print: { clickhouse: (column) => `toDecimalString(${column}, 2)` },
    schema: { type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } },
  },
  date: {
    type: 'DATE NOT NULL',
    text: (bits) => DAYS[bits % DAYS.length],
    isQuoted: true,
    schema: ZONED,
    connectJson: (text) => `"${text}T00:00:00Z"`,
  },
  timestamp: {
    type: 'TIMESTAMP(3) NOT NULL',
    text: (bits) => `${DAYS[bits % DAYS.length]} ${timeOfDay(bits % DAY_MS)}`,
    isQuoted: true,
    print: { postgres: (column) => `to_char(${column}, 'YYYY-MM-DD HH24:MI:SS.MS')` },
    schema: ZONED,
    connectJson: (text) => `"${text.replace(' ', 'T')}Z"`,
  },
} satisfies Record<string, Kind>;

const column = (name: string, kind: keyof typeof KINDS): Column => ({ name, ...KINDS[kind] });

/** The first column of every table. */
export const KEY = column('id', 'bigint');

export const SIX_COLUMNS: readonly Column[] = [
  KEY,
  column('customer', 'name'),
  column('status', 'status'),
  column('quantity', 'int'),
  column('total', 'decimal'),
  column('updated', 'timestamp'),
];

const hex = (bits: number, times: number) => (Math.imul(bits, times) >>> 0).toString(16).padStart(8, '0');
const uuid = (bits: number) =>
  [1, 0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f]
    .map((times) => hex(bits, times))
    .join('')
    .replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');

export const WITH_TEXT_KEY: readonly Column[] = [{ ...KINDS.name, name: KEY.name, text: uuid }, ...SIX_COLUMNS.slice(1)];

const CYCLE = ['sentence', 'bigint', 'double', 'status', 'decimal', 'sentence', 'boolean', 'date', 'timestamp', 'int'] as const;

export const FIFTY_COLUMNS: readonly Column[] = [
  KEY,
  ...Array.from({ length: 49 }, (_, n) => column(`${CYCLE[n % CYCLE.length]}_${n + 1}`, CYCLE[n % CYCLE.length])),
];

export const namesOf = (columns: readonly Column[]) => columns.map(({ name }) => name).join(', ');
