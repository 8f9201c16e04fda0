-- The log names pipelines and refers to none, so it outlives them. A run without a result is running, or has crashed.
CREATE TABLE trueup.audit_runs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline text NOT NULL,
  started_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON trueup.audit_runs (pipeline, id);

CREATE TABLE trueup.audit_results (
  run bigint PRIMARY KEY REFERENCES trueup.audit_runs,
  finished_at timestamptz NOT NULL DEFAULT now(),
  verdict text NOT NULL CHECK (verdict IN ('match', 'drift', 'inconclusive', 'error')),
  reason text,
  -- The cut: the last batch that the table reflected, and each partition's next offset.
  batch bigint,
  positions json,
  table_rows bigint,
  source_rows bigint,
  dead_letters bigint,
  sink bigint NOT NULL,
  rejected bigint NOT NULL,
  job bigint NOT NULL,
  late bigint NOT NULL
);

-- Values are json, since jsonb cannot hold a NUL.
CREATE TABLE trueup.audit_findings (
  run bigint NOT NULL REFERENCES trueup.audit_runs,
  number integer NOT NULL,
  cause text NOT NULL,
  kind text NOT NULL,
  key json NOT NULL,
  expected json NOT NULL,
  actual json NOT NULL,
  columns json NOT NULL,
  PRIMARY KEY (run, number)
);

CREATE FUNCTION trueup.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION 'trueup.% is append-only', TG_TABLE_NAME;
END
$$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trueup.audit_runs EXECUTE FUNCTION trueup.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trueup.audit_results EXECUTE FUNCTION trueup.refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trueup.audit_findings EXECUTE FUNCTION trueup.refuse_change();
