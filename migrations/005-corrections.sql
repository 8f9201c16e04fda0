-- How many are in force. It is on the row that a commit locks, so a commit learns it with no statement of its own.
ALTER TABLE trueup.pipelines ADD corrections bigint NOT NULL DEFAULT 0;

-- A repair must not work from an audit that is older, whose keys and rows have other columns.
ALTER TABLE trueup.revisions ADD made_at timestamptz NOT NULL DEFAULT clock_timestamp();

-- The corrections of record. The table TABLE_overlay, which the view TABLE_corrected reads, is a copy of them.
CREATE TABLE trueup.corrections (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  key_hash uuid NOT NULL,
  -- The hash of the row that the job had given the key, if any. An upsert that repeats it lifts nothing.
  basis uuid,
  -- A JSON array of [canonical row, count]. Null once it is lifted, until the overlay has that too.
  rows text,
  -- The most rows that it has had. ClickHouse must be told of each that it is gone.
  places integer NOT NULL,
  -- Its latest cell in the column of into.retention.
  age text COLLATE "C",
  -- Its unit, which is lifted and delivered as a whole: a session's group, and the edges of all the unit's sessions together. A group's
  -- units lie apart. Any other correction is a unit by itself, with its key's hash and empty edges.
  group_hash uuid NOT NULL,
  starts text COLLATE "C" NOT NULL,
  ends text COLLATE "C" NOT NULL,
  -- The batch that last changed it.
  batch bigint NOT NULL,
  is_owed boolean NOT NULL DEFAULT true,
  PRIMARY KEY (pipeline, key_hash)
);
CREATE INDEX ON trueup.corrections (pipeline, group_hash, ends) WHERE is_owed;
CREATE INDEX ON trueup.corrections (pipeline, group_hash, ends) WHERE ends <> '';
CREATE INDEX ON trueup.corrections (pipeline, age) WHERE age IS NOT NULL;

-- While an audit copies a ClickHouse table, nothing after this batch is delivered to it.
CREATE TABLE trueup.holds (
  pipeline integer PRIMARY KEY REFERENCES trueup.pipelines ON DELETE CASCADE,
  batch bigint NOT NULL,
  held_until timestamptz NOT NULL
);
