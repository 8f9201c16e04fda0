postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ['${KAFKA}']
  group: ${PREFIX}.trueup-debezium

pipelines:
  products_postgres: &products
    from:
      topic: ${PREFIX}.public.products
    format: debezium-json
    # Postgres sends only the key of an old row, unless the table has REPLICA IDENTITY FULL.
    changelog: upsert
    key: [id]
    # The schema in each message says how its decimals, dates and times are written.
    columns:
      id: INT NOT NULL
      name: STRING NOT NULL
      price: DECIMAL(12, 2)
      stock: INT
      released: DATE
      cutoff: TIME(6)
      counted: TIMESTAMP(6)
      changed: TIMESTAMP_LTZ(6)
      manual: STRING
    on_truncate: apply
    into: { engine: postgres, table: products }
    audit:
      source:
        postgres: ${SHOP_DB}
        query: SELECT * FROM products

  products_clickhouse:
    <<: *products
    into: { engine: clickhouse, table: products }
