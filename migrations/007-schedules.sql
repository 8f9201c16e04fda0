-- Which schedule is in force for each pipeline. The queue can be made again from this, as when Redis has lost its data.
CREATE TABLE trueup.schedules (
  pipeline text PRIMARY KEY,
  -- Keeps its queue apart from those of other ledgers in one Redis.
  uid uuid NOT NULL DEFAULT gen_random_uuid(),
  home text NOT NULL CHECK (home IN ('postgres', 'redis')),
  -- Null once it was removed, so that a worker with an older configuration does not put it back.
  schedule json,
  due_at timestamptz NOT NULL DEFAULT now(),
  -- The last job whose audit ended. The queue gives it out again if it did not hear of that.
  done_job text
);

-- The verdict that each pipeline's webhook knows, and the last run that was compared with it.
CREATE TABLE trueup.told_verdicts (
  pipeline text PRIMARY KEY,
  run bigint NOT NULL,
  verdict text NOT NULL
);
