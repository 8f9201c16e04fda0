-- Event time and revisions, for each pipeline that has a window. Times are epoch milliseconds.
CREATE TABLE trueup.event_times (
  pipeline integer PRIMARY KEY REFERENCES trueup.pipelines ON DELETE CASCADE,
  -- Which columns give a key's window. All the rest is forgotten when they change.
  edges jsonb NOT NULL,
  lateness_ms bigint NOT NULL,
  event_time_ms bigint,
  -- The revisions of windows that were final.
  too_late bigint NOT NULL DEFAULT 0,
  -- Set while TABLE_revised has all that is not among the debts.
  is_shown boolean NOT NULL DEFAULT false,
  -- Set while a partition holds event time back: since when, since which batch, and the highest window start by then.
  held_since timestamptz,
  held_batch bigint,
  held_ms bigint
);

CREATE TABLE trueup.partition_times (
  pipeline integer NOT NULL REFERENCES trueup.event_times ON DELETE CASCADE,
  partition integer NOT NULL,
  -- Its highest window start, and the last batch in which it had a firing.
  start_ms bigint NOT NULL,
  batch bigint NOT NULL,
  PRIMARY KEY (pipeline, partition)
);

-- The way back from a window that starts far in the future. The next run fills TABLE_revised anew.
CREATE FUNCTION trueup.forget_event_time(pipeline_name text) RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  locked integer;
BEGIN
  SELECT id INTO locked FROM trueup.pipelines WHERE name = pipeline_name FOR NO KEY UPDATE;
  UPDATE trueup.event_times SET event_time_ms = NULL, is_shown = false, held_since = NULL, held_batch = NULL, held_ms = NULL
  WHERE pipeline = locked;
  IF NOT FOUND THEN RAISE 'No pipeline with a window is called %. "trueup status" lists the names.', pipeline_name; END IF;
  DELETE FROM trueup.partition_times WHERE pipeline = locked;
END
$$;

-- Revisions, by how far past their window's end they came. A bucket goes by its upper edge, which it leaves out.
CREATE TABLE trueup.revision_counts (
  pipeline integer NOT NULL REFERENCES trueup.event_times ON DELETE CASCADE,
  under_ms bigint NOT NULL,
  count bigint NOT NULL,
  PRIMARY KEY (pipeline, under_ms)
);

-- Every key that has fired. The start comes first in the index, so a batch works on a few of its pages, however many there are.
-- It has no foreign key, whose check would double the cost of a row.
CREATE TABLE trueup.window_keys (
  pipeline integer NOT NULL,
  start_ms bigint NOT NULL,
  key_hash uuid NOT NULL,
  end_ms bigint,
  -- Zero once it is forgotten, until TABLE_revised has that too.
  firings bigint NOT NULL,
  -- Under an upsert changelog, the hash of its last row. A repeat of that is no revision.
  row_hash bigint,
  -- Set while a session is removed: the hash of the other cells of its key. The session that takes its place inherits from it.
  vacated uuid,
  -- Its last cell in the column of into.retention.
  age text COLLATE "C",
  -- These are set once it has been revised: its canonical key, the same as JSON, and the batch that last changed its count.
  key_text text,
  key json,
  batch bigint,
  PRIMARY KEY (pipeline, start_ms, key_hash)
);
CREATE INDEX ON trueup.window_keys (pipeline, batch, key_hash) WHERE batch IS NOT NULL;
CREATE INDEX ON trueup.window_keys (pipeline, vacated, start_ms) WHERE vacated IS NOT NULL;
CREATE INDEX ON trueup.window_keys (pipeline, age) WHERE age IS NOT NULL;

CREATE FUNCTION trueup.forget_window_keys() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DELETE FROM trueup.window_keys WHERE pipeline = OLD.pipeline;
  RETURN NULL;
END
$$;
CREATE TRIGGER forget_keys AFTER DELETE ON trueup.event_times FOR EACH ROW EXECUTE FUNCTION trueup.forget_window_keys();

-- What TABLE_revised has yet to be given: the counts that changed in some batches, and the horizon by then. Windows that
-- end before it are final.
CREATE TABLE trueup.window_debts (
  pipeline integer NOT NULL REFERENCES trueup.event_times ON DELETE CASCADE,
  -- It never starts again, so in ClickHouse no row that comes late outranks a newer one.
  version bigint GENERATED ALWAYS AS IDENTITY,
  first_batch bigint NOT NULL,
  last_batch bigint NOT NULL,
  horizon_ms bigint,
  PRIMARY KEY (pipeline, version)
) WITH (autovacuum_vacuum_scale_factor = 0);

-- No pipeline's name has a space, and that of a rebuild's shadow has.
CREATE VIEW trueup.log_windows AS
SELECT p.name AS pipeline, k.key,
  CASE WHEN k.end_ms IS NOT NULL THEN timestamptz 'epoch' + k.start_ms * interval '1 millisecond' END AS window_start,
  timestamptz 'epoch' + k.end_ms * interval '1 millisecond' AS window_end,
  CASE WHEN (t.edges @> '{"areAllFinal": true}' OR k.end_ms + t.lateness_ms <= t.event_time_ms) IS NOT TRUE THEN 'open'
    WHEN EXISTS (SELECT FROM trueup.corrections c WHERE (c.pipeline, c.key_hash) = (k.pipeline, k.key_hash) AND c.rows IS NOT NULL)
    THEN 'corrected' ELSE 'final' END AS state,
  k.firings - 1 AS revisions
FROM trueup.window_keys k JOIN trueup.event_times t USING (pipeline) JOIN trueup.pipelines p ON p.id = k.pipeline
WHERE k.batch IS NOT NULL AND k.firings > 1 AND p.name NOT LIKE '% %';
