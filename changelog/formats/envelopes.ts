import type { JsonFormatOptions, Meaning } from '../format.js';

/** What a message does. An update retracts its old row and adds its new one. */
export type Action = Meaning | 'update' | 'skip' | 'truncate';

/** The fields that hold a message's rows. */
export interface Images {
  /** The new row, and without `before` or `changed` also the row that is retracted. */
  readonly after: string;
  /** The old row. */
  readonly before?: string;
  /** Or only those of its columns that an update changed. The rest are as in `after`. */
  readonly changed?: string;
  /** Each field holds an array of rows, and the two are paired by place. */
  readonly areListed?: boolean;
}

/** The fields that name the table which a message is from. */
export interface Origin {
  /** The object that has them, if the message itself does not. */
  readonly within?: string;
  readonly database?: string;
  readonly schema?: string;
  readonly table: string;
}

/** How a JSON format lays a change out. */
export interface Envelope {
  /** Without them, the message is the row. */
  readonly images?: Images;
  /** The field that says what the message does. Without one, it adds. */
  readonly op?: { readonly field: string; readonly actions: ReadonlyMap<string, Action> };
  /** Or a boolean that says so. */
  readonly flag?: { readonly field: string; readonly ifTrue: Action; readonly ifFalse: Action };
  /** Or a signed number of copies. */
  readonly weight?: { readonly field: string };
  readonly origin?: Origin;
  /** The message may also be an array of just these fields' values. */
  readonly places?: readonly string[];
  /** A message that has both images and no op does what they show. */
  readonly mayLackOp?: boolean;
  /** What any other message with no op does, given the text of its fields. Undefined if it is none that the producer writes. */
  readonly notice?: (field: (name: string) => string | undefined) => Action | undefined;
}

/** The field that says what a message does, in whichever way. */
export const markField = ({ op, flag, weight }: Envelope): string | undefined => (op ?? flag ?? weight)?.field;

const DATABASE_AND_TABLE: Origin = { database: 'database', table: 'table' };

/** Debezium's schema changes, and a transaction's beginning or end. Two fields each, so that no flat row passes for one. */
const NOTICES = [
  ['ddl', 'source'],
  ['ddl', 'databaseName'],
  ['status', 'data_collections'],
  ['status', 'event_count'],
];

function op(field: string, names: Partial<Record<Action, readonly string[]>>): Envelope['op'] {
  const named = (['add', 'retract', 'update', 'skip', 'truncate'] as const).flatMap((kind) =>
    (names[kind] ?? []).map((name): [string, Action] => [name, kind]),
  );
  return { field, actions: new Map(named) };
}

function flag(field: string, trueMeans: Meaning): Envelope['flag'] {
  return { field, ifTrue: trueMeans, ifFalse: trueMeans === 'add' ? 'retract' : 'add' };
}

const FIXED: Record<Exclude<JsonFormatOptions['type'], 'json' | 'tuple-json'>, Envelope> = {
  'debezium-json': {
    images: { before: 'before', after: 'after' },
    op: op('op', { add: ['c', 'r'], update: ['u'], retract: ['d'], skip: ['m'], truncate: ['t'] }),
    origin: { within: 'source', database: 'db', schema: 'schema', table: 'table' },
    // Materialize writes none.
    mayLackOp: true,
    notice(field) {
      if (/^(?:\s|\/\*[^*]*\*\/)*truncate\b/i.test(field('ddl') ?? '')) return 'truncate';
      const has = (...names: string[]): boolean => names.every((name) => field(name) !== undefined);
      return NOTICES.some((names) => has(...names)) ? 'skip' : undefined;
    },
  },
  'canal-json': {
    images: { changed: 'old', after: 'data', areListed: true },
    origin: DATABASE_AND_TABLE,
    op: op('type', {
      add: ['INSERT'],
      update: ['UPDATE'],
      retract: ['DELETE'],
      skip: [
        'CREATE',
        'ALTER',
        'ERASE',
        'RENAME',
        'CINDEX',
        'DINDEX',
        'QUERY',
        'DDL',
        'GTID',
        'XACOMMIT',
        'XAROLLBACK',
        'TIDB_WATERMARK',
      ],
      truncate: ['TRUNCATE'],
    }),
  },
  'maxwell-json': {
    images: { changed: 'old', after: 'data' },
    origin: DATABASE_AND_TABLE,
    op: op('type', {
      add: ['insert', 'bootstrap-insert'],
      update: ['update'],
      retract: ['delete'],
      skip: [
        'bootstrap-start',
        'bootstrap-complete',
        ...['database', 'table'].flatMap((it) => [`${it}-create`, `${it}-alter`, `${it}-drop`]),
      ],
    }),
  },
  'ogg-json': {
    images: { before: 'before', after: 'after' },
    origin: { table: 'table' },
    op: op('op_type', { add: ['I'], update: ['U'], retract: ['D'], truncate: ['T'] }),
  },
  'changelog-json': {
    images: { after: 'data' },
    origin: DATABASE_AND_TABLE,
    op: op('op', { add: ['+I', '+U'], retract: ['-U', '-D'] }),
  },
};

export function envelopeOf(format: JsonFormatOptions): Envelope {
  if (format.type === 'tuple-json') return { images: { after: 'f1' }, flag: flag('f0', format.trueMeans), places: ['f0', 'f1'] };
  if (format.type !== 'json') return FIXED[format.type];
  if (format.op) return { op: op(format.op.field, format.op) };
  return format.flag ? { flag: flag(format.flag.field, format.flag.trueMeans) } : { weight: format.weight };
}
