-- What lets a scrape of the metrics read no large table.

CREATE INDEX ON trueup.dead_letters (pipeline, batch) WHERE outcome IS NULL;

-- Of the wrong keys, since the findings describe only some. Null if the job could not be judged.
ALTER TABLE trueup.audit_results ADD conflicts bigint, ADD unmatched_retractions bigint;

-- How many late events have been logged, those that were pruned included.
CREATE TABLE trueup.late_event_counts (
  pipeline text PRIMARY KEY,
  count bigint NOT NULL
);
