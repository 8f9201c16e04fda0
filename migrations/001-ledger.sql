-- The ledger: what each pipeline is, how far it has read, and what it has yet to deliver.

CREATE TABLE trueup.pipelines (
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  -- Unlike the id, it tells this pipeline from one in any other ledger.
  uid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
  name text NOT NULL UNIQUE,
  engine text NOT NULL,
  target_schema text NOT NULL,
  target_table text NOT NULL,
  -- Which table of that name was written, once there is one. A dump keeps a regclass by name, so it survives a restore.
  table_oid regclass,
  table_identity text,
  revision integer NOT NULL DEFAULT 1,
  batch bigint NOT NULL DEFAULT 0,
  -- The id of the last block that went into the outbox.
  last_block text NOT NULL DEFAULT '',
  -- Counts the batches that came from no partition, such as replays. They may change any key.
  amendments bigint NOT NULL DEFAULT 0,
  committed_at timestamptz,
  halted text,
  -- Set if a rebuild made this entry: what was asked of it, and when it took the place of the one before.
  rebuild_request text,
  rebuilt_at timestamptz,
  -- The user has said that the job began with no state at the first offsets.
  is_restart boolean NOT NULL DEFAULT false,
  -- Set while ClickHouse has yet to follow the ledger in a rebuild's swap.
  swap json,
  UNIQUE (engine, target_schema, target_table)
);

CREATE TABLE trueup.revisions (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  revision integer NOT NULL,
  definition json NOT NULL,
  -- Each partition's offset at the time, so that an audit decodes every record as the connector did.
  began json NOT NULL,
  PRIMARY KEY (pipeline, revision)
);

CREATE TABLE trueup.positions (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  partition integer NOT NULL,
  first_offset bigint NOT NULL,
  first_mark text NOT NULL,
  next_offset bigint NOT NULL,
  mark text NOT NULL,
  PRIMARY KEY (pipeline, partition)
);

-- Fields that had a value and no column.
CREATE TABLE trueup.ignored_fields (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  field text NOT NULL,
  PRIMARY KEY (pipeline, field)
);

-- What the input was seen to hold, as far as it bears on whether a truncate can be applied.
CREATE TABLE trueup.strands (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  kind text NOT NULL CHECK (kind IN ('table', 'partition', 'truncate')),
  name text NOT NULL,
  PRIMARY KEY (pipeline, kind, name)
);

CREATE TABLE trueup.dead_letters (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  batch bigint NOT NULL,
  rejected_at timestamptz NOT NULL DEFAULT now(),
  partition integer NOT NULL,
  record_offset bigint NOT NULL,
  record_time_ms bigint NOT NULL,
  key bytea,
  value bytea,
  column_name text,
  reason text NOT NULL,
  -- The keys that it would have changed: arrays of canonical cells, with null for one that could not be read.
  key_patterns json NOT NULL,
  -- Its value is a part of a line, or a whole line of a dump, and not a message.
  is_raw boolean NOT NULL,
  -- Null while it is open. A closed letter stays, so that an audit knows what became of its record.
  outcome text CHECK (outcome IN ('replayed', 'superseded', 'discarded')),
  closed_at timestamptz,
  -- The revision of the pipeline that closed it.
  closed_by integer
);
CREATE INDEX ON trueup.dead_letters (pipeline, record_offset);

-- Committed blocks that ClickHouse may not have yet.
CREATE TABLE trueup.outbox (
  pipeline integer NOT NULL REFERENCES trueup.pipelines ON DELETE CASCADE,
  batch bigint NOT NULL,
  id text NOT NULL,
  previous text NOT NULL,
  revision integer NOT NULL,
  -- Null for a truncate, and beside a mending.
  block bytea,
  -- What a repair wants some keys to have. The first courier replaces it with the block that they lack.
  mending json,
  -- A few of the block's rows, and their counts in the table before the first try.
  witnesses json NOT NULL,
  witnessed json,
  tries integer NOT NULL DEFAULT 0,
  -- Raised when ClickHouse has kept a token and lost its rows.
  token_number integer NOT NULL DEFAULT 0,
  courier text,
  leased_until timestamptz,
  PRIMARY KEY (pipeline, batch)
) WITH (autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_scale_factor = 0);
-- A block is already compressed.
ALTER TABLE trueup.outbox ALTER block SET STORAGE EXTERNAL;

-- Each key's row, for a table that needs it and cannot be asked within a transaction. Like side_rows, it has no foreign key.
CREATE TABLE trueup.key_rows (
  pipeline integer NOT NULL,
  key_hash uuid NOT NULL,
  row_text text COLLATE "C" NOT NULL,
  PRIMARY KEY (pipeline, key_hash)
);

-- The counts that a one-row-for-each-key table cannot show: displaced rows and early retractions. It has no foreign key,
-- whose check would double the cost of a row.
CREATE TABLE trueup.side_rows (
  pipeline integer NOT NULL,
  key_hash bigint NOT NULL,
  row_text text COLLATE "C" NOT NULL,
  count bigint NOT NULL
);
CREATE INDEX ON trueup.side_rows (pipeline, key_hash);
