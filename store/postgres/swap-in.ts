/**
 * The table stays, and takes the shadow's rows in one transaction. Another table under its name would lack the user's grants,
 * indexes and views, and would look empty to a snapshot that is older than its rows.
 */
import { layoutOf, type Layout } from '../../changelog/layout.js';
import type { Place } from '../ledger/rebuilds.js';
import type { Names } from '../names.js';
import { refuseUnsafe } from '../refusals.js';
import { shadowPlace, type SwapIn } from '../swap-in.js';
import { shapeOf } from './catalog.js';
import { createMarker, namesOf, uniqueColumns } from './layout.js';
import type { Postgres, Transaction } from './postgres.js';
import { identifier } from './quote.js';
import { review } from './review.js';
import { reshape } from './swap-in-layout.js';
import { postgresTable } from './table.js';

// The lock's own settings are for look-ups by key.
const WHOLE_TABLES = 'SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL enable_nestloop = off';

/** Writes only what differs, so that a row which stays keeps the values of the user's own columns, and fires no trigger. */
async function takeRows(sql: Transaction, names: Names, shadow: string, layout: Layout): Promise<void> {
  const stored = (await shapeOf(sql, names))?.columns ?? [];
  const all = [...layout.columns.map(({ name }) => name), ...layout.roles.map((role) => layout.internal[role])];
  const unique = uniqueColumns(layout);
  const list = (columns: readonly string[]): string => columns.map(identifier).join(', ');
  const own = (columns: readonly string[]): string => columns.map((name) => `t.${identifier(name)}`).join(', ');
  const cast = (columns: readonly string[]): string =>
    columns.map((name) => `s.${identifier(name)}::${stored.find((it) => it.name === name)?.type}`).join(', ');
  // As text, NULL equals NULL in a join that can be hashed, and -0 differs from 0.
  const same = (columns: readonly string[]): string => `ROW(${own(columns)})::text = ROW(${cast(columns)})::text`;
  const changes = all
    .filter((name) => !unique.includes(name))
    .map((name) => `${identifier(name)} = excluded.${identifier(name)}`);
  await sql.script(
    `${WHOLE_TABLES};
     DELETE FROM ${names.table} t WHERE NOT EXISTS (SELECT FROM ${shadow} s WHERE ${same(unique)});
     INSERT INTO ${names.table} (${list(all)})
     SELECT ${cast(all)} FROM ${shadow} s WHERE NOT EXISTS (SELECT FROM ${names.table} t WHERE ${same(all)})
     ON CONFLICT (${list(unique)}) DO ${changes.length > 0 ? `UPDATE SET ${changes.join(', ')}` : 'NOTHING'}`,
  );
}

export function postgresSwapIn(postgres: Postgres, place: Place): SwapIn {
  const { address, definition } = place;
  const [names, layout] = [namesOf(address), layoutOf(definition)];
  return {
    async check() {
      if (layout.into.isUsers || !(await shapeOf(postgres, names)))
        refuseUnsafe(address, await review(postgres, address, layout));
    },
    makeShadow: () => Promise.resolve(),
    losses: () => Promise.resolve({ dropped: [], views: [] }),

    async count(sql, shadow) {
      const { table, view } = namesOf(shadow.address);
      const unmatched =
        shadow.isRestart && layout.into.mode === 'sign'
          ? `(SELECT count(*) FROM ${table} WHERE ${identifier(layout.internal.sign)} < 0)`
          : 0;
      const query = `SELECT count(*) AS rows, ${unmatched} AS unmatched FROM ${view}`;
      await sql.script(WHOLE_TABLES);
      return (await sql.query<{ rows: number; unmatched: number }>(query))[0];
    },

    async swapIn(sql, entry, shadowTable, before) {
      const shadow = shadowPlace(place, shadowTable);
      const table = postgresTable(postgres, address, definition);
      await table.overlay.empty(sql);
      await reshape(sql, table, place, before && layoutOf(before));
      await takeRows(sql, names, namesOf(shadow.address).table, layout);
      const [{ oid, hasMarker }] = await sql.query<{ oid: string; hasMarker: boolean }>(
        'SELECT to_regclass($1)::oid::text AS oid, to_regclass($2) IS NOT NULL AS "hasMarker"',
        [names.table, names.marker],
      );
      await sql.query(hasMarker ? `DELETE FROM ${names.marker}` : createMarker(names));
      await sql.query(`INSERT INTO ${names.marker} (pipeline, batch) VALUES ($1, $2)`, [entry.uid, entry.batch]);
      await postgresTable(postgres, shadow.address, shadow.definition).drop(sql);
      return oid;
    },
  };
}
