-- The events that audits have loaded, for each pipeline whose audit.source has them. It goes by the pipeline's name, so that the
-- events outlive a rebuild: their topic may have lost them by then.
CREATE TABLE trueup.event_tables (
  pipeline text NOT NULL,
  -- The job's side output is loaded in the same way, into a table of its own.
  is_late boolean NOT NULL,
  engine text NOT NULL,
  -- As SQL. A fresh load gets a new name, so nothing that is still on its way to the old table can land in it.
  table_name text NOT NULL,
  input text NOT NULL,
  columns text NOT NULL,
  -- Where the load began and how far it has got, as arrays of [partition, position].
  origins json NOT NULL,
  positions json NOT NULL,
  -- An array of [partition, number]: the highest event time, or of a side output the highest offset that was logged.
  highest json NOT NULL,
  -- Events are loaded in steps, and no two tries share a number. These are the last that was tried and the last that was committed.
  tried bigint NOT NULL DEFAULT 0,
  step bigint NOT NULL DEFAULT 0,
  -- The earlier steps that were never committed, as arrays of [first, last]. ClickHouse may have their rows.
  abandoned json NOT NULL DEFAULT '[]',
  PRIMARY KEY (pipeline, is_late)
);
