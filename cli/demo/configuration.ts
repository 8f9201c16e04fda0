export const CHANGELOG_FILE = 'order-totals.jsonl';
export const EVENTS_FILE = 'orders.jsonl';
export const TABLE = 'order_totals';

const pipeline = (engine: string): string => `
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
      # every: 15m # "trueup run" then audits on a schedule
      source: # how to recompute the job's result: from its input, or with postgres: URL from a database
        events:
          from: { file: ${EVENTS_FILE} }
          columns: { customer: STRING NOT NULL, amount: "DECIMAL(12,2)" }
        query: SELECT customer, count(*) AS orders, sum(amount) AS total FROM events GROUP BY customer
`;

export function configuration(hasClickHouse: boolean): string {
  return `# With no URL an engine is embedded, and keeps its data in .trueup/ beside this file.
# postgres: \${DATABASE_URL}
# clickhouse: \${CLICKHOUSE_URL}
# kafka: { brokers: [localhost:9092] }

pipelines:${pipeline('postgres')}${hasClickHouse ? pipeline('clickhouse') : ''}`;
}
