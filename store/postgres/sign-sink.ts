import { valuesAt } from '../../changelog/changes.js';
import { layoutOf } from '../../changelog/layout.js';
import { rowColumns } from '../../changelog/pipeline.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Sink } from '../table.js';
import { hashArray, intArray } from './arrays.js';
import { columnArrays, unnested } from './column-arrays.js';
import { namesOf } from './layout.js';
import { identifier, identifiers } from './quote.js';

/** One row for each distinct row, with its summed `_sign`. A row whose sum comes to zero is deleted. */
export function postgresSignSink({ address, definition }: Entry): Sink {
  const { table } = namesOf(address);
  const layout = layoutOf(definition);
  const columns = rowColumns(layout);
  const [sign, hash] = [layout.internal.sign, layout.internal.hash].map(identifier);
  const values = columns.map(({ type }, c) => unnested(type, c + 3)).join(', ');
  const add = `WITH summed AS (
      INSERT INTO ${table} AS t (${hash}, ${sign}, ${identifiers(columns)}) SELECT unnest($1::uuid[]), unnest($2::int[]), ${values}
      ON CONFLICT (${hash}) DO UPDATE SET ${sign} = t.${sign} + excluded.${sign}
      RETURNING ${hash} AS hash, ${sign} AS sign
    ) SELECT (array_agg(hash) FILTER (WHERE sign = 0))::text AS spent FROM summed`;

  return (effect) => {
    const { changes, picks, hashes } = effect;
    const weights = valuesAt(changes.weights, picks);
    const parameters = [hashArray('uuid', hashes, picks), intArray(weights), ...columnArrays(effect, columns)];
    return Promise.resolve(async (sql) => {
      if (picks.length === 0) return;
      const [{ spent }] = await sql.query<{ spent: string | null }>(add, parameters);
      // Only an array that is a constant is hashed. Behind a cast from text it would be parsed again for every row.
      if (spent !== null) await sql.query(`DELETE FROM ${table} WHERE ${hash} = ANY ($1::uuid[])`, [spent]);
    });
  };
}
