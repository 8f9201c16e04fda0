-- The input of the two window examples: an hour of clicks, one every three seconds, which arrive in the order of their ids.
CREATE TABLE clicks AS
SELECT id,
       'visitor-' || id * id % 1009 % 17 AS visitor,
       CASE WHEN id % 87 = 0 THEN '/help' ELSE (ARRAY['/', '/cart', '/search', '/café'])[1 + id * id % 101 % 4] END AS page,
       (id * 37 % 500 / 100.0)::numeric(10, 2) AS paid,
       date_trunc('hour', now(), 'UTC') - interval '2 hours' + (id * 3.001 + CASE
         -- Only later events close a window. These close the hour's, and the last makes Flink fire theirs.
         WHEN id = 1221 THEN 1200
         WHEN id > 1200 THEN 600
         -- Too late for the jobs, by 4 to 10 minutes.
         WHEN id % 29 = 0 THEN -240 - id % 360
         -- Late, but allowed.
         WHEN id % 11 = 0 THEN -(id % 100)
         ELSE 0
       END) * interval '1 second' AS ts
FROM generate_series(1, 1221) AS id;
