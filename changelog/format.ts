/** The ways in which a message can be written, with their options. The ledger keeps them as they are here. */

export type Meaning = 'add' | 'retract';

/** How a flat row says what it does. It has at most one of them, and with none it adds. */
export interface Marks {
  readonly flag?: { readonly field: string; readonly trueMeans: Meaning };
  readonly op?: { readonly field: string } & Readonly<Record<Meaning, readonly string[]>>;
  readonly weight?: { readonly field: string };
}

export const CDC_TYPES = ['debezium-json', 'canal-json', 'maxwell-json', 'ogg-json', 'changelog-json'] as const;

export type JsonFormatOptions =
  | { readonly type: (typeof CDC_TYPES)[number]; readonly table?: string }
  | { readonly type: 'tuple-json'; readonly trueMeans: Meaning }
  | ({ readonly type: 'json' } & Marks);

/** `order` names the columns as the configuration lists them, which is how a message has them. */
export type TextFormatOptions = { readonly order: readonly string[] } & (
  { readonly type: 'flink-print' | 'action-csv' } | { readonly type: 'change-csv'; readonly retractMeans: 'update' | 'remove' }
);

export const SERDES = ['string', 'long', 'integer', 'short', 'double', 'float', 'boolean', 'uuid', 'bytes', 'json'] as const;
export type Serde = (typeof SERDES)[number];

/** The columns that take a windowed key's times. A time window's key has no end, which comes from its size. */
export interface KeyWindow {
  readonly kind: 'time' | 'session';
  readonly start: string;
  readonly end?: string;
  readonly sizeMs?: number;
}

export interface StreamsFormatOptions {
  readonly type: 'kafka-streams';
  readonly key: Serde;
  readonly value: Serde;
  readonly window?: KeyWindow;
}

export type AvroFormatOptions = ({ readonly type: 'avro' } & Marks) | { readonly type: 'debezium-avro'; readonly table?: string };

export type Format = JsonFormatOptions | TextFormatOptions | StreamsFormatOptions | AvroFormatOptions;

/** The boolean that marks retractions, in a format that has one. */
export function flagOf(format: Format): { readonly trueMeans: Meaning } | undefined {
  return format.type === 'tuple-json' ? format : 'flag' in format ? format.flag : undefined;
}

export function isAvro(format: Format): format is AvroFormatOptions {
  return format.type === 'avro' || format.type === 'debezium-avro';
}
