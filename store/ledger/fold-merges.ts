/** Folds sessions that merge. What a firing does depends on those before it, so Postgres takes them one at a time. */
import type { Sql } from '../postgres/postgres.js';
import { addition, firingsFrom, lastColumns, NEVER_FIRED, removal } from './fold-deltas.js';
import { NO_PARTITION, type Given } from './fold-input.js';
import { holds } from './fold-reach.js';
import { LATEST_FIRST } from './fold-rows.js';
import { eachSum, plus } from './fold-sums.js';
import { foldTable, type Entry } from './pipelines.js';

const CURSOR = 'fold_firings';
/** Each statement is a look-up of a few rows, which is planned once: perhaps while the fold is empty, or taken to be vast. */
const SETTINGS = {
  enable_seqscan: 'off',
  jit: 'off',
  max_parallel_workers_per_gather: '0',
  plan_cache_mode: 'force_generic_plan',
};

/** A block of PL/pgSQL, which reads the firings from the cursor. */
function merger(entry: Entry): string {
  const { id, definition } = entry;
  const table = foldTable(id);
  const one = `(SELECT ${[...lastColumns(definition), 'sums', 'stamp'].map((it) => `r.${it} AS ${it}`).join()}) one`;
  const NEAR = 'f.reach && r.reach';
  const OTHER = 'f.id <> r.id AND f.row_text IS NOT NULL';
  const [AROUND, WITHIN] = [`${OTHER} AND ${holds('f', 'r')}`, `${OTHER} AND ${holds('r', 'f')}`];
  const isDelta = definition.changelog === 'delta';

  return `DECLARE
    firings refcursor := '${CURSOR}';
    settings json := (SELECT json_object_agg(name, current_setting(name)) FROM json_object_keys('${JSON.stringify(SETTINGS)}') name);
    has_gaps boolean := EXISTS (SELECT FROM trueup.fold_positions WHERE pipeline = ${id} AND whole_from > 0);
    r record;
    near record;
    has_fired boolean;
  BEGIN
    PERFORM set_config(key, value, true) FROM json_each_text('${JSON.stringify(SETTINGS)}');
    LOOP
      FETCH firings INTO r;
      EXIT WHEN NOT FOUND;
      SELECT count(*) FILTER (WHERE f.id = r.id AND f.row_text IS NOT NULL) > 0 AS is_live,
        count(*) FILTER (WHERE ${AROUND}) > 0 AS is_inner, array_agg(ctid) FILTER (WHERE ${WITHIN}) AS replaced,
        ${eachSum(definition, (s) => `sum(sums${s}) FILTER (WHERE ${WITHIN})`)} AS taken,
        -- Another partition has a later tombstone: of its key, or of a session that would have replaced it.
        count(*) FILTER (WHERE f.partition <> r.partition AND f.removed_stamp > r.stamp AND ${holds('f', 'r')}
          AND (f.id = r.id OR f.record_offset <> ${NEVER_FIRED})) > 0 AS is_removed
      INTO near FROM ${table} f WHERE ${NEAR};

      IF r.count > 0 AND near.is_inner AND NOT near.is_removed THEN
        -- A session that a restart found in the table alone has no partition, and the connector does not know it.
        UPDATE ${table} host SET sums = ${plus(definition, 'host.sums', 'r.sums')} WHERE ctid = (
          SELECT tid FROM (SELECT DISTINCT ON (id) ctid AS tid, * FROM ${table} f WHERE ${NEAR} AND ${AROUND} ORDER BY id, ${LATEST_FIRST}) latest
          WHERE partition NOT IN (r.partition, ${NO_PARTITION}) ORDER BY opens DESC, closes LIMIT 1);
        CONTINUE WHEN FOUND;
      END IF;
      -- Its deltas have gone to a larger session, so it must not void those of them that are read or replayed later.
      CONTINUE WHEN ${isDelta} AND r.count < 0 AND near.is_inner AND NOT near.is_live;

      -- Compaction may have left only the tombstone of a session that fired.
      has_fired := r.count > 0 OR (${!isDelta} AND has_gaps AND NOT near.is_live);
      IF has_fired AND near.replaced IS NOT NULL THEN
        -- A tombstone is kept, for the records from before it that have yet to be read or replayed.
        WITH dropped AS (DELETE FROM ${table} WHERE ctid = ANY (near.replaced) AND removed_offset IS NULL)
        UPDATE ${table} SET row_text = NULL, sums = NULL, first_stamp = NULL WHERE ctid = ANY (near.replaced) AND removed_offset IS NOT NULL;
        r.sums := ${plus(definition, 'r.sums', 'near.taken')};
      END IF;

      IF r.count < 0 THEN
        ${removal(entry, one, `CASE WHEN has_fired THEN record_offset ELSE ${NEVER_FIRED} END`).join(';\n')};
      ELSIF NOT near.is_removed THEN
        ${addition(entry, one)};
      END IF;
    END LOOP;
    CLOSE firings;
    PERFORM set_config(key, value, true) FROM json_each_text(settings);
  END`;
}

/** It needs a transaction. A block takes no parameters, but a cursor does. */
export async function addMerging(sql: Sql, entry: Entry, given: Given): Promise<void> {
  const firings = firingsFrom(entry.definition, given);
  await sql.query(`DECLARE ${CURSOR} NO SCROLL CURSOR FOR SELECT * FROM ${firings} ORDER BY place`, given.parameters);
  await sql.query(`DO $merge$ ${merger(entry)} $merge$`);
}
