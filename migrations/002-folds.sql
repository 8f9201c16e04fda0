-- The auditor's folds.

-- How far each pipeline's fold has read. The fold itself is a table of its own, trueup.fold_<pipeline>.
CREATE TABLE trueup.fold_positions (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  partition integer NOT NULL,
  next_offset bigint NOT NULL,
  mark text NOT NULL,
  -- When the fold began, or a later time up to which it has read every record. Compaction keeps an unread tombstone for a known time from then.
  caught_up_at timestamptz NOT NULL DEFAULT now(),
  -- Where the partition ended at some time. A busy one is always ahead of the fold, which is caught up to that time once it gets there.
  seen_end bigint NOT NULL DEFAULT 0,
  seen_at timestamptz NOT NULL DEFAULT now(),
  -- Records were removed before the fold read them, so it is in doubt until it gets to this offset.
  doubtful_until bigint NOT NULL DEFAULT 0,
  -- It has read every record from this offset on.
  whole_from bigint NOT NULL DEFAULT 0,
  PRIMARY KEY (pipeline, partition)
);

-- The dead letters whose records the fold has met, with nothing expired since. It knows whatever has come after them.
CREATE TABLE trueup.fold_letters (
  letter bigint PRIMARY KEY REFERENCES trueup.dead_letters ON DELETE CASCADE
);

-- What is known of each fold as a whole, so that an audit need not read it: which digests are kept, and where it has anomalies.
CREATE TABLE trueup.fold_summaries (
  pipeline integer PRIMARY KEY REFERENCES trueup.pipelines ON DELETE CASCADE,
  summary json NOT NULL
);

-- The digests of its shelves and buckets, which `bits` tells apart. They count only while the summary names their recipe.
CREATE TABLE trueup.fold_digests (
  pipeline integer,
  dialect text COLLATE "C",
  bits smallint,
  place integer,
  count bigint NOT NULL,
  sum numeric NOT NULL,
  PRIMARY KEY (pipeline, dialect, bits, place),
  FOREIGN KEY (pipeline) REFERENCES trueup.fold_summaries ON DELETE CASCADE
) WITH (fillfactor = 80);
