-- The live keys of the pipelines whose sessions merge. Like key_rows, it has no foreign key.
CREATE TABLE trueup.sessions (
  pipeline integer NOT NULL,
  -- The window is at most 16 to this power milliseconds long, which bounds how far back a search for it has to begin.
  scale integer NOT NULL,
  -- Of the key's columns other than the window's edges.
  group_hash bigint NOT NULL,
  -- Rounded outwards. The exact edges are in the key.
  start_ms bigint NOT NULL,
  end_ms bigint NOT NULL,
  key_hash uuid NOT NULL,
  -- That of its last firing.
  partition integer NOT NULL,
  key_text text COLLATE "C" NOT NULL,
  PRIMARY KEY (pipeline, scale, group_hash, start_ms, end_ms, key_hash)
);
