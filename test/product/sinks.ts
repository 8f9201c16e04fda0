import { ENGINES } from './project.js';

export const SINKS = ENGINES.flatMap((engine) => (['upsert', 'sign'] as const).map((mode) => ({ engine, mode })));

export const UNSENT = '__debezium_unavailable_value';
export const TRUNCATE = JSON.stringify({ before: null, after: null, op: 't' });

/** Pages of a wiki, as Debezium writes them. */
export const PAGES = {
  format: 'debezium-json',
  changelog: 'upsert',
  key: ['id'],
  columns: { id: 'INT', views: 'INT', body: 'STRING' },
};

export const page = (id: number | null, views: number | string | null, body: string | null = null) => ({ id, views, body });
export const put = (...row: Parameters<typeof page>) => JSON.stringify({ before: null, after: page(...row), op: 'u' });
export const lines = (...rows: object[]) => rows.map((row) => JSON.stringify(row)).sort();
