-- What lets a scrape of the metrics read no large table.

-- The open dead letters are all that were made, less the closings. Those are apart, since a discard does not take the pipeline's lock.
ALTER TABLE trueup.pipelines ADD letters bigint NOT NULL DEFAULT 0;
CREATE TABLE trueup.letter_closings (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  count bigint NOT NULL
);
CREATE INDEX ON trueup.letter_closings (pipeline);

-- Of the wrong keys, since the findings describe only some. Null if the job could not be judged.
ALTER TABLE trueup.audit_results ADD conflicts bigint, ADD unmatched_retractions bigint;

-- How many late events have been logged, those that were pruned included.
CREATE TABLE trueup.late_event_counts (
  pipeline text PRIMARY KEY,
  count bigint NOT NULL
);
