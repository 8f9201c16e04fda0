-- The job's side output, as part of the audit log. Audits tell late from job by a table of their own, so this one may be pruned.
CREATE TABLE trueup.audit_late_events (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline text NOT NULL,
  logged_at timestamptz NOT NULL DEFAULT now(),
  input text NOT NULL,
  record_partition integer NOT NULL,
  record_offset bigint NOT NULL,
  -- Of the record's bytes. The same bytes in the same place are the same event, however often they are read.
  digest uuid NOT NULL,
  event json NOT NULL,
  event_time timestamptz,
  window_start timestamptz,
  window_end timestamptz,
  late_ms bigint,
  UNIQUE (pipeline, record_partition, record_offset, digest)
);
CREATE INDEX ON trueup.audit_late_events (pipeline, logged_at);
CREATE INDEX ON trueup.audit_late_events (pipeline, window_start);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON trueup.audit_late_events EXECUTE FUNCTION trueup.refuse_change();

CREATE VIEW trueup.log_late_events AS
SELECT id AS late_event, pipeline, logged_at, input, record_partition, record_offset, event, event_time, window_start, window_end, late_ms
FROM trueup.audit_late_events;
