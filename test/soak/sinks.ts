/** One pipeline of the soak. Its name is also its topic's and its table's. */
export interface Sink {
  name: string;
  engine: 'postgres' | 'clickhouse';
  mode: 'sign' | 'upsert';
  changelog: 'retract' | 'upsert';
  keyed: boolean;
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
];

export interface Row {
  id: number;
  region: string | null;
  label: string | null;
  amount: number | null;
}

export const COLUMNS = { id: 'BIGINT NOT NULL', region: 'STRING', label: 'STRING', amount: 'DECIMAL(12,2)' };
export const KEY = ['id', 'region'];
