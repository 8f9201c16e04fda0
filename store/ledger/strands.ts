import { valueArray } from '../postgres/arrays.js';
import type { Sql } from '../postgres/postgres.js';
import type { Entry } from './pipelines.js';

/** Something that an input was seen to hold: a source table, a partition of a dump, or a truncate. */
export interface Strand {
  readonly kind: 'table' | 'partition' | 'truncate';
  readonly name: string;
}

/** Gives all that the pipeline has now. */
export async function addStrands(sql: Sql, { id }: Entry, strands: readonly Strand[]): Promise<Strand[]> {
  const arrays = [strands.map((it) => it.kind), strands.map((it) => it.name)].map((values) => valueArray('text', values));
  await sql.query('INSERT INTO trueup.strands SELECT $1, unnest($2::text[]), unnest($3::text[]) ON CONFLICT DO NOTHING', [
    id,
    ...arrays,
  ]);
  return sql.query('SELECT kind, name FROM trueup.strands WHERE pipeline = $1 ORDER BY name', [id]);
}
