postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ['${KAFKA}']
  group: ${PREFIX}.trueup-flink

pipelines:
  totals_postgres: &totals
    from:
      topic: ${PREFIX}.order-totals
    format: debezium-json
    # Flink writes an update as a delete and a create, which may land in different partitions.
    changelog: retract
    key: [category, customer]
    columns:
      category: STRING
      customer: STRING
      cnt: BIGINT NOT NULL
      total: DECIMAL(38, 2)
    into: { engine: postgres, table: order_totals }
    audit:
      source:
        postgres: ${SHOP_DB}
        query: >
          SELECT category, customer, count(*) AS cnt, sum(amount) AS total
          FROM orders GROUP BY 1, 2 HAVING sum(amount) > 0

  totals_clickhouse:
    <<: *totals
    into: { engine: clickhouse, table: order_totals }
