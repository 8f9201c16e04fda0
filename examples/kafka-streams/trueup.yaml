postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ['${KAFKA}']
  group: ${PREFIX}.trueup-streams

pipelines:
  balances_postgres: &balances
    from:
      topic: ${PREFIX}.balances
    # The serdes that the application gives to Produced.with.
    format: { type: kafka-streams, key: string, value: long }
    changelog: upsert
    key: [customer]
    columns:
      customer: STRING NOT NULL
      cents: BIGINT NOT NULL
    into: { engine: postgres, table: balances }
    audit:
      source:
        postgres: ${SHOP_DB}
        query: SELECT customer, (sum(amount) * 100)::bigint AS cents FROM orders GROUP BY 1 HAVING sum(amount) > 0

  balances_clickhouse:
    <<: *balances
    into: { engine: clickhouse, table: balances }

  hourly_postgres: &hourly
    from:
      topic: ${PREFIX}.hourly
    format: { type: kafka-streams, key: string, value: long, windowed: time }
    changelog: upsert
    # A windowed key holds only the start, so the end comes from the size.
    window: { start: starts, end: ends, size: 1h }
    key: [category, starts]
    columns:
      category: STRING NOT NULL
      starts: TIMESTAMP_LTZ(3) NOT NULL
      ends: TIMESTAMP_LTZ(3) NOT NULL
      cnt: BIGINT NOT NULL
    into: { engine: postgres, table: hourly }
    audit:
      source:
        postgres: ${SHOP_DB}
        query: >
          SELECT category, starts, starts + interval '1 hour' AS ends, count(*) AS cnt
          FROM orders, date_trunc('hour', placed, 'UTC') AS starts
          WHERE category IS NOT NULL GROUP BY 1, 2

  hourly_clickhouse:
    <<: *hourly
    into: { engine: clickhouse, table: hourly }
