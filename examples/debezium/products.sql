CREATE TABLE products (
  id integer PRIMARY KEY,
  name text NOT NULL,
  price numeric(12, 2),
  stock integer DEFAULT 0,
  released date,
  cutoff time,
  counted timestamp,
  changed timestamptz,
  manual text
);

-- Every tenth manual is long enough for Postgres to store it apart (TOAST), and to leave it out of an update that keeps it.
CREATE FUNCTION add_products(first integer, last integer) RETURNS void LANGUAGE sql AS $$
  INSERT INTO products
  SELECT id, 'Product ' || id, (id - 20) * 12.34, nullif(id % 7, 0),
         date '1969-12-01' + id, time '08:00' + id * interval '1.000001 seconds',
         timestamp '2025-03-01' + id * interval '1.000001 seconds', now(),
         (SELECT string_agg(md5(id || '.' || line), ' ') FROM generate_series(1, 300) AS line WHERE id % 10 = 0)
  FROM generate_series(first, last) AS id
$$;

SELECT add_products(1, 100);
