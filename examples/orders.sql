-- The input of the Flink and Kafka Streams examples: 6,000 orders over the last two days. A refund has an amount below zero.
-- The times are recent because Streams stamps its output with them, and a topic's retention goes by that stamp.
CREATE TABLE orders AS
SELECT id,
       'customer-' || id % 97 AS customer,
       (ARRAY['books', 'garden', 'café', NULL])[1 + id % 4] AS category,
       ((id * id % 2003 - 950) / 4.0)::numeric(10, 2) AS amount,
       date_trunc('hour', now(), 'UTC') - interval '48 hours' + id * interval '28.125 seconds' AS placed
FROM generate_series(1, 6000) AS id;
