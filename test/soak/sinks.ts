/** One pipeline of the soak. Its name is also its topic's and its table's. */
export interface Sink {
  name: string;
  engine: 'postgres' | 'clickhouse';
  mode: 'sign' | 'upsert';
  changelog: 'retract' | 'upsert' | 'delta';
  keyed: boolean;
  window?: 'tumbling' | 'merging';
  partitionBy?: string;
}

const THIRDS = 'positiveModulo(id, 3)';

export const SINKS: Sink[] = [
  { name: 'pg_keyed', engine: 'postgres', mode: 'upsert', changelog: 'retract', keyed: true },
  { name: 'pg_upsert', engine: 'postgres', mode: 'upsert', changelog: 'upsert', keyed: true },
  { name: 'pg_sign', engine: 'postgres', mode: 'sign', changelog: 'retract', keyed: false },
  { name: 'ch_sign', engine: 'clickhouse', mode: 'sign', changelog: 'retract', keyed: true },
  { name: 'ch_upsert', engine: 'clickhouse', mode: 'upsert', changelog: 'upsert', keyed: true },
  { name: 'ch_parts_upsert', engine: 'clickhouse', mode: 'upsert', changelog: 'retract', keyed: true, partitionBy: THIRDS },
  { name: 'ch_parts_sign', engine: 'clickhouse', mode: 'sign', changelog: 'upsert', keyed: true, partitionBy: THIRDS },
  { name: 'pg_merged_sums', engine: 'postgres', mode: 'upsert', changelog: 'delta', keyed: true, window: 'merging' },
  { name: 'ch_delta', engine: 'clickhouse', mode: 'sign', changelog: 'delta', keyed: true, window: 'tumbling' },
  { name: 'ch_sessions', engine: 'clickhouse', mode: 'upsert', changelog: 'upsert', keyed: true, window: 'merging' },
];

export interface Row {
  id: number;
  region: string | null;
  label: string | null;
  amount: number | null;
  starts?: number;
  ends?: number;
}

export const WINDOW_MS = 30_000;

/** The settings that describe its rows. */
export function shapeOf({ changelog, keyed, window }: Sink) {
  const columns = { id: 'BIGINT NOT NULL', region: 'STRING', label: 'STRING', amount: 'DECIMAL(12,2)' };
  if (!window) return { changelog, key: keyed ? ['id', 'region'] : undefined, columns };
  const length = window === 'merging' ? { merging: true } : { size: `${WINDOW_MS}ms` };
  return {
    changelog,
    sum: changelog === 'delta' ? ['amount'] : undefined,
    key: ['id', 'region', 'starts', 'ends'],
    columns: { ...columns, starts: 'BIGINT', ends: 'BIGINT' },
    window: { start: 'starts', end: 'ends', lateness: '5m', ...length },
  };
}
