-- The log names pipelines and refers to none, so it outlives them. Its tables may change. The log_* views are what users read.
CREATE TABLE trueup.audit_runs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now(),
  -- The transaction that held the fold's lock for this run. Embedded Postgres takes no such lock.
  holder text
);
CREATE INDEX ON trueup.audit_runs (pipeline, id);
CREATE INDEX ON trueup.audit_runs (pipeline, started_at);
CREATE INDEX ON trueup.audit_runs (started_at);

-- A run with no verdict on the table has no counts, so that nobody reads a zero as "none wrong".
CREATE TABLE trueup.audit_results (
  run bigint PRIMARY KEY REFERENCES trueup.audit_runs ON DELETE CASCADE,
  pipeline text NOT NULL,
  finished_at timestamptz DEFAULT now(),
  verdict text NOT NULL CHECK (verdict IN ('match', 'drift', 'inconclusive', 'error', 'crashed')),
  reason text,
  -- The cut: the last batch that the table reflected, and each partition's next offset.
  batch bigint,
  positions json,
  scope_from timestamptz,
  scope_to timestamptz,
  table_rows bigint,
  source_rows bigint,
  dead_letters bigint,
  sink bigint,
  rejected bigint,
  job bigint,
  late bigint,
  unsettled bigint,
  corrections bigint,
  -- Of an audit of a topic's windows against a source: the keys that differed and were not final, and the time that they were not final by.
  open_keys bigint,
  event_time timestamptz,
  patterns json
);
CREATE INDEX ON trueup.audit_results (pipeline, run) WHERE verdict IN ('match', 'drift', 'inconclusive');
CREATE INDEX ON trueup.audit_results (pipeline, run) WHERE verdict = 'match';

-- Values are json, since jsonb cannot hold a NUL.
CREATE TABLE trueup.audit_findings (
  run bigint NOT NULL REFERENCES trueup.audit_runs ON DELETE CASCADE,
  number integer NOT NULL,
  cause text NOT NULL,
  kind text NOT NULL,
  key json NOT NULL,
  expected json NOT NULL,
  actual json NOT NULL,
  columns json NOT NULL,
  corrected boolean NOT NULL,
  PRIMARY KEY (run, number)
);

CREATE TABLE trueup.audit_repairs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT clock_timestamp(),
  kind text NOT NULL CHECK (kind IN ('repair', 'rebuild', 'restart_fold')),
  automatic boolean NOT NULL,
  -- The audit that it worked from, and the last that had begun. Either may have been pruned.
  run bigint,
  after_run bigint NOT NULL,
  refusal text,
  table_rows bigint,
  offsets json
);
CREATE INDEX ON trueup.audit_repairs (pipeline, started_at);

-- Each is written by the transaction that mends its keys.
CREATE TABLE trueup.audit_repair_pages (
  repair bigint NOT NULL REFERENCES trueup.audit_repairs ON DELETE CASCADE,
  mended integer NOT NULL,
  corrected integer NOT NULL,
  skipped integer NOT NULL
);
CREATE INDEX ON trueup.audit_repair_pages (repair);

-- An insert here is the one way to delete from the log, and is its trace.
CREATE TABLE trueup.audit_prunings (
  pipeline text NOT NULL,
  age interval NOT NULL CHECK (age > '0'),
  pruned_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON trueup.audit_prunings (pipeline, pruned_at);

-- Volatile, to look at the results anew: a run that has ended well since the reader's snapshot has let go of its lock too.
CREATE FUNCTION trueup.has_crashed(run_id bigint) RETURNS boolean
LANGUAGE plpgsql VOLATILE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  -- A standby does not see the primary's locks.
  IF pg_is_in_recovery() OR EXISTS (
    SELECT FROM trueup.audit_runs WHERE id = run_id AND started_at >= pg_postmaster_start_time() AND (
      holder IS NULL OR holder IN (SELECT pid || ' ' || virtualtransaction FROM pg_locks WHERE locktype = 'advisory' AND granted))
  ) THEN RETURN false; END IF;
  RETURN NOT EXISTS (SELECT FROM trueup.audit_results WHERE run = run_id AND verdict <> 'crashed');
END
$$;

-- A view that called a volatile function itself would not be merged into its reader's query, and so would not use the indexes.
CREATE FUNCTION trueup.unfinished_state(run_id bigint) RETURNS text
LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN CASE WHEN trueup.has_crashed(run_id) THEN 'crashed' ELSE 'running' END;
END
$$;
GRANT EXECUTE ON FUNCTION trueup.unfinished_state TO PUBLIC;

CREATE VIEW trueup.log_runs AS
SELECT id AS run, r.pipeline, started_at, finished_at, coalesce(verdict, trueup.unfinished_state(id)) AS verdict, reason,
  sink, rejected, job, late, unsettled, corrections, dead_letters, table_rows, source_rows, patterns, scope_from, scope_to, batch, positions,
  open_keys, event_time
FROM trueup.audit_runs r LEFT JOIN trueup.audit_results ON run = id;

-- BETWEEN, since with = the planner may walk the primary key instead, through the runs of all the other pipelines.
CREATE VIEW trueup.log_verdicts AS
WITH RECURSIVE latest AS (
  (SELECT pipeline, id FROM trueup.audit_runs ORDER BY pipeline DESC, id DESC LIMIT 1)
  UNION ALL
  SELECT next.* FROM latest, LATERAL (
    SELECT pipeline, id FROM trueup.audit_runs WHERE pipeline < latest.pipeline ORDER BY pipeline DESC, id DESC LIMIT 1
  ) next
)
SELECT latest.pipeline, judged.run, judged.finished_at, judged.verdict, judged.reason,
  judged.sink, judged.rejected, judged.job, judged.late, judged.unsettled, judged.corrections,
  latest.id AS last_run, (SELECT verdict FROM trueup.log_runs WHERE run = latest.id) AS last_run_verdict,
  clean.run AS last_match_run, clean.finished_at AS last_match_at,
  extract(epoch FROM clock_timestamp() - clean.finished_at)::float8 AS last_match_age_seconds
FROM latest
LEFT JOIN LATERAL (
  SELECT * FROM trueup.audit_results
  WHERE pipeline BETWEEN latest.pipeline AND latest.pipeline AND verdict IN ('match', 'drift', 'inconclusive')
  ORDER BY pipeline DESC, run DESC LIMIT 1
) judged ON true
LEFT JOIN LATERAL (
  SELECT * FROM trueup.audit_results WHERE pipeline BETWEEN latest.pipeline AND latest.pipeline AND verdict = 'match'
  ORDER BY pipeline DESC, run DESC LIMIT 1
) clean ON true;

CREATE VIEW trueup.log_findings AS
SELECT run, pipeline, started_at, number, cause, kind, key, columns, expected, actual, corrected
FROM trueup.audit_findings JOIN trueup.audit_runs ON id = run;

CREATE VIEW trueup.log_repairs AS
SELECT id AS repair, pipeline, started_at, kind, automatic, r.run, refusal, mended, corrected, skipped, table_rows, offsets,
  next.run AS next_run, next.verdict AS next_verdict
FROM trueup.audit_repairs r
LEFT JOIN LATERAL (
  SELECT coalesce(sum(mended), 0) AS mended, coalesce(sum(corrected), 0) AS corrected, coalesce(sum(skipped), 0) AS skipped
  FROM trueup.audit_repair_pages WHERE repair = id
) pages ON kind = 'repair'
LEFT JOIN LATERAL (
  SELECT run, verdict FROM trueup.audit_results
  WHERE (pipeline, run) > (r.pipeline, after_run) AND pipeline <= r.pipeline AND verdict IN ('match', 'drift', 'inconclusive')
  ORDER BY pipeline, run LIMIT 1
) next ON refusal IS NULL;

CREATE FUNCTION trueup.prune_log() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  kept bigint[] := (SELECT array_remove(ARRAY[run, last_run, last_match_run], NULL) FROM trueup.log_verdicts WHERE pipeline = NEW.pipeline);
  has_pruned boolean;
BEGIN
  DELETE FROM trueup.audit_runs WHERE pipeline = NEW.pipeline AND started_at < now() - NEW.age AND id <> ALL (kept) AND kept IS NOT NULL;
  has_pruned := FOUND;
  -- One that no audit has followed may still be adding pages.
  DELETE FROM trueup.audit_repairs WHERE pipeline = NEW.pipeline AND started_at < now() - NEW.age AND after_run < ANY (kept);
  has_pruned := has_pruned OR FOUND;
  DELETE FROM trueup.audit_late_events WHERE pipeline = NEW.pipeline AND logged_at < now() - NEW.age;
  IF NOT (has_pruned OR FOUND) THEN RETURN NULL; END IF;
  DELETE FROM trueup.audit_prunings WHERE pipeline = NEW.pipeline AND pruned_at < now() - NEW.age;
  NEW.pruned_at := now();
  RETURN NEW;
END
$$;
REVOKE ALL ON FUNCTION trueup.prune_log, trueup.has_crashed FROM PUBLIC;
CREATE TRIGGER prune BEFORE INSERT ON trueup.audit_prunings FOR EACH ROW EXECUTE FUNCTION trueup.prune_log();

-- It lets through the deletes of a trigger that runs as the tables' owner, which prune_log and the foreign keys do.
CREATE FUNCTION trueup.refuse_change() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF TG_OP = 'DELETE' AND pg_trigger_depth() > 1 AND pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE') THEN
    RETURN NULL;
  END IF;
  RAISE EXCEPTION 'trueup.% is append-only', TG_TABLE_NAME USING HINT = 'Set audit.keep to have old runs pruned.';
END
$$;

DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY ARRAY['runs', 'results', 'findings', 'repairs', 'repair_pages', 'prunings'] LOOP
    EXECUTE format(
      'CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trueup.audit_%s EXECUTE FUNCTION trueup.refuse_change()', name);
  END LOOP;
END
$$;
