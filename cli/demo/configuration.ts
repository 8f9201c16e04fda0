import type { Engine } from '../../changelog/pipeline.js';
import { ALLOWED_MINUTES } from './sales.js';

export const CHANGELOG_FILE = 'order-totals.jsonl';
export const EVENTS_FILE = 'orders.jsonl';
export const TABLE = 'order_totals';
export const FIRINGS_FILE = 'minute-sales.jsonl';
export const SALES_FILE = 'sales.jsonl';
export const SIDE_OUTPUT_FILE = 'too-late.jsonl';
export const WINDOWS_TABLE = 'minute_sales';
export const SERVED_EVERY = '30s';

const totals = (engine: Engine, isServed: boolean): string => `
  totals_${engine}:
    from: { file: ${CHANGELOG_FILE} } # or { topic: order-totals }
    format: debezium-json
    changelog: retract # rows are added and retracted whole, in any order
    key: [customer]
    columns:
      customer: STRING NOT NULL
      orders: BIGINT
      total: DECIMAL(12,2)
    into: { engine: ${engine}, table: ${TABLE} }
    audit:
      ${isServed ? `every: ${SERVED_EVERY}` : '# every: 15m'} # "trueup run" then audits on a schedule
      source: # how to recompute the job's result: from its input, or with postgres: URL from a database
        events:
          from: { file: ${EVENTS_FILE} }
          columns: { customer: STRING NOT NULL, amount: "DECIMAL(12,2)" }
        query: SELECT customer, count(*) AS orders, sum(amount) AS total FROM events GROUP BY customer
`;

const sales = (engine: Engine, isServed: boolean): string => `
  sales_${engine}:
    from: { file: ${FIRINGS_FILE} }
    format: json
    changelog: upsert # a late firing holds its window's whole result
    key: [window_start]
    window: { start: window_start, size: 1m, lateness: ${ALLOWED_MINUTES}m } # as in the job
    columns:
      window_start: TIMESTAMP(0) NOT NULL
      sales: BIGINT
      total: DECIMAL(12,2)
    into: { engine: ${engine}, table: ${WINDOWS_TABLE} }
    audit:${isServed ? `\n      every: ${SERVED_EVERY}` : ''}
      late: { file: ${SIDE_OUTPUT_FILE} } # the job's side output
      source:
        events:
          from: { file: ${SALES_FILE} }
          columns: { sold_at: TIMESTAMP(0) NOT NULL, amount: "DECIMAL(12,2)" }
        query: >
          SELECT date_trunc('minute', sold_at) AS window_start, count(*) AS sales, sum(amount) AS total
          FROM events GROUP BY 1
`;

export function configuration(engines: readonly Engine[], isServed: boolean): string {
  const pipelines = [totals, sales].flatMap((pipeline) => engines.map((engine) => pipeline(engine, isServed)));
  return `# With no URL an engine is embedded, and keeps its data in .trueup/ beside this file.
# postgres: \${DATABASE_URL}
# clickhouse: \${CLICKHOUSE_URL}
# kafka: { brokers: [localhost:9092] }
${isServed ? '' : '# '}http: {} # "trueup run" then serves the status page at http://127.0.0.1:9464

pipelines:${pipelines.join('')}`;
}
