CREATE TABLE orders (
  customer STRING,
  category STRING,
  amount DECIMAL(10, 2)
) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = '${KAFKA}',
  'topic' = '${PREFIX}.orders',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'json'
);

CREATE TABLE order_totals (
  category STRING,
  customer STRING,
  cnt BIGINT NOT NULL,
  total DECIMAL(38, 2)
) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = '${KAFKA}',
  'topic' = '${PREFIX}.order-totals',
  'format' = 'debezium-json',
  -- Without this a restored job writes some records twice, and nothing in them says so.
  'sink.delivery-guarantee' = 'exactly-once',
  'sink.transactional-id-prefix' = '${PREFIX}.order-totals',
  -- Flink asks for an hour, and a broker allows 15 minutes by default. A job that is down for longer than this can lose records.
  'properties.transaction.timeout.ms' = '900000'
);

INSERT INTO order_totals
SELECT category, customer, COUNT(*), SUM(amount)
FROM orders
GROUP BY category, customer
HAVING SUM(amount) > 0;
