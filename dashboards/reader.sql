-- Makes trueup_reader, the dashboards' role, with no password yet. Run it in the ledger's database once trueup has run,
-- as a role that may create roles and grant on trueup's views. It is safe to repeat.
BEGIN;

DO $$
BEGIN
  IF to_regclass('trueup.log_verdicts') IS NULL THEN
    RAISE EXCEPTION 'The database % has no ledger.', current_database() USING HINT = 'Run trueup on it first.';
  END IF;
  IF to_regrole('trueup_reader') IS NULL THEN
    CREATE ROLE trueup_reader LOGIN NOINHERIT CONNECTION LIMIT 20;
  END IF;
  EXECUTE format('GRANT CONNECT ON DATABASE %I TO trueup_reader', current_database());
END
$$;

GRANT USAGE ON SCHEMA trueup TO trueup_reader;
GRANT SELECT ON trueup.log_verdicts, trueup.log_runs, trueup.log_findings, trueup.log_repairs,
  trueup.log_late_events, trueup.log_windows TO trueup_reader;

ALTER ROLE trueup_reader SET default_transaction_read_only = on;
-- In an older snapshot, an audit that has ended since looks crashed.
ALTER ROLE trueup_reader SET default_transaction_isolation = 'read committed';
-- A query that lingers keeps the ledger from being vacuumed.
ALTER ROLE trueup_reader SET statement_timeout = '30s';
ALTER ROLE trueup_reader SET idle_in_transaction_session_timeout = '30s';

-- Every role has what PUBLIC has. Revoking that could break other users, so it is only named.
DO $$
DECLARE
  others text := (
    SELECT string_agg(format('%I.%I', nspname, relname), ', ' ORDER BY nspname, relname)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname NOT IN ('pg_catalog', 'information_schema')
      AND NOT (nspname = 'trueup' AND starts_with(relname, 'log_')) AND has_schema_privilege('trueup_reader', n.oid, 'USAGE')
      AND (has_any_column_privilege('trueup_reader', c.oid, 'SELECT, INSERT, UPDATE')
        OR has_table_privilege('trueup_reader', c.oid, 'DELETE, TRUNCATE')));
BEGIN
  IF others IS NOT NULL THEN
    RAISE WARNING 'trueup_reader can also use %.', others USING HINT = 'Revoke that from it, or from PUBLIC.';
  END IF;
END
$$;

COMMIT;
