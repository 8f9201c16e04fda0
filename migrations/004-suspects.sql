-- What the latest audit of each pipeline has in hand. Unlike the audit log, it has every key. Like side_rows, it has no foreign key.
-- Rows are JSON arrays of [canonical row, count], kept as text.

-- Keys on which the job may be wrong, or may only be late. They are here while an audit waits to see.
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
