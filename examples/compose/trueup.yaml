# The pipelines of docker-compose.yml, which sets the variables. jobs.mjs makes their records.
postgres: ${DATABASE_URL}
clickhouse: ${CLICKHOUSE_URL}
kafka:
  brokers: ${KAFKA}
  group: ${PREFIX}
http:
  listen: ${LISTEN}
  token: ${TOKEN}

pipelines:
  # A sound job. Its totals are short only where a sale came too late, and the audits correct those.
  shops_postgres: &shops
    from:
      topic: ${PREFIX}.shop-sales
    format: debezium-json
    changelog: retract
    key: [shop, window_start]
    window: &minutes { start: window_start, size: 1m, lateness: 1m }
    columns:
      shop: STRING NOT NULL
      window_start: TIMESTAMP(0) NOT NULL
      sales: BIGINT NOT NULL
      total: DECIMAL(12,2) NOT NULL
    into: { engine: postgres, table: shop_sales }
    audit: &audit
      every: 15s
      patience: 5s # enough only because these jobs commit their input and output together
      scope: { column: window_start, last: 1h }
      auto_repair: { causes: [sink, late], max_rows: 1000 }
      keep: 1d
      late:
        topic: ${PREFIX}.too-late
      source:
        events: &sales
          from:
            topic: ${PREFIX}.sales
          columns:
            sold_at: TIMESTAMP(0) NOT NULL
            shop: STRING NOT NULL
            product: STRING NOT NULL
            amount: DECIMAL(12,2) NOT NULL
        query: >
          SELECT shop, date_trunc('minute', sold_at) AS window_start, count(*) AS sales, sum(amount) AS total
          FROM events WHERE sold_at >= :from AND sold_at < :to GROUP BY 1, 2

  shops_clickhouse:
    <<: *shops
    into: { engine: clickhouse, table: shop_sales }

  # A faulty job, which now and then counts a sale twice or writes a bad record. That drift is left for you to mend.
  products:
    from:
      topic: ${PREFIX}.product-sales
    format: json
    changelog: upsert
    key: [product, window_start]
    window: *minutes
    columns:
      product: STRING NOT NULL
      window_start: TIMESTAMP(0) NOT NULL
      sales: BIGINT NOT NULL
      total: DECIMAL(12,2) NOT NULL
    into: { engine: postgres, table: product_sales }
    audit:
      <<: *audit
      source:
        events: *sales
        query: >
          SELECT product, date_trunc('minute', sold_at) AS window_start, count(*) AS sales, sum(amount) AS total
          FROM events WHERE sold_at >= :from AND sold_at < :to GROUP BY 1, 2
