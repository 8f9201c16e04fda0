-- What the latest audit of each pipeline has in hand. Unlike the audit log, it has every key. Like side_rows, it has no foreign key.
-- Rows are JSON arrays of [canonical row, count], kept as text.

-- Keys on which the job may be wrong, or may only be behind. They are here while an audit waits to see.
CREATE UNLOGGED TABLE trueup.suspects (
  pipeline integer NOT NULL,
  bucket integer NOT NULL,
  key_hash uuid NOT NULL,
  key_text text COLLATE "C" NOT NULL,
  state text NOT NULL,
  PRIMARY KEY (pipeline, key_hash)
);
CREATE INDEX ON trueup.suspects (pipeline, bucket);

-- Keys that were still changing when the audit's patience ran out, and in how many audits running.
CREATE TABLE trueup.unsettled_keys (
  pipeline integer NOT NULL,
  key_hash uuid NOT NULL,
  audits integer NOT NULL,
  run bigint NOT NULL,
  PRIMARY KEY (pipeline, key_hash)
);

-- Keys that a repair can mend. It removes them in the transaction that does so.
CREATE TABLE trueup.wrong_keys (
  run bigint NOT NULL,
  cause text NOT NULL,
  number bigint NOT NULL,
  pipeline integer NOT NULL,
  key_text text COLLATE "C" NOT NULL,
  changelog text,
  source text,
  PRIMARY KEY (pipeline, run, cause, number)
);

-- The sessions that differ from the source at the cut, and those that may tie them together. They are here while an audit runs.
CREATE UNLOGGED TABLE trueup.unit_keys (
  pipeline integer NOT NULL,
  -- Set if it differs.
  key_hash uuid,
  group_hash uuid NOT NULL,
  starts text COLLATE "C" NOT NULL,
  ends text COLLATE "C" NOT NULL,
  -- Its key in trueup.corrections, if it has a correction.
  correction uuid,
  is_open boolean NOT NULL,
  is_outside boolean NOT NULL,
  is_in_source boolean NOT NULL,
  needs_cover boolean NOT NULL
);
CREATE INDEX ON trueup.unit_keys (pipeline);

-- What a repair must mend together or not at all: sessions of one group that overlap. One that is too large has several rows.
CREATE TABLE trueup.units (
  pipeline integer NOT NULL,
  id bigint NOT NULL,
  group_hash uuid NOT NULL,
  starts text COLLATE "C" NOT NULL,
  ends text COLLATE "C" NOT NULL,
  -- Of its wrong keys.
  numbers bigint[] NOT NULL,
  -- Those that were in force at the cut.
  corrections uuid[],
  obstacle text,
  PRIMARY KEY (pipeline, id)
);
CREATE INDEX ON trueup.units (pipeline, group_hash, ends);
