/**
 * What an audit needs to know of a whole fold, so that the next one need not read it. An audit works out what is missing, and
 * whatever adds to the fold keeps up what is there.
 */
import { createHash } from 'node:crypto';
import type { Definition } from '../../changelog/pipeline.js';
import { addLines, noDigests } from '../digests.js';
import { countedRelation, digestLines, linesFrom } from '../postgres/counted.js';
import { isAmong } from '../postgres/key-hash.js';
import type { Parameter, Sql } from '../postgres/postgres.js';
import { BUCKET_BITS, SHELF_BITS, type Dialect, type Relation } from '../relation.js';
import type { Hashes } from './fold-reach.js';
import { bucketsWithAnomalies, selectFold, storedIn, storedUnder } from './fold-rows.js';
import type { Entry } from './pipelines.js';

export interface Summary {
  /** Which digests trueup.fold_digests has. */
  readonly recipes?: readonly string[];
  /** Every bucket that has an anomaly, and some that had one. */
  readonly anomalies?: readonly number[];
}

/** It names the SQL that made a digest. One that was made for other columns, or by another release, is never found again. */
function recipeOf(definition: Definition, dialect: Dialect): string {
  const query = selectFold(definition, () => '')(dialect === 'typed' ? 'typed' : 'cells', {});
  return createHash('md5').update(`${dialect} ${SHELF_BITS} ${BUCKET_BITS} ${query}`).digest('hex');
}

function keptDialects(definition: Definition, { recipes = [] }: Summary): Dialect[] {
  return (['portable', 'typed'] as const).filter((dialect) => recipes.includes(recipeOf(definition, dialect)));
}

/**
 * Stores this one if it is given, and gives what is stored. It always writes the row. So an audit that has lost its turn along with a
 * connection fails, instead of storing the summary of a fold that has moved since its snapshot.
 */
export async function touchSummary(sql: Sql, { id }: Entry, summary?: Summary): Promise<Summary> {
  const [row] = await sql.query<{ summary: Summary }>(
    `INSERT INTO trueup.fold_summaries AS s VALUES ($1, coalesce($2::json, '{}'))
     ON CONFLICT (pipeline) DO UPDATE SET summary = coalesce($2::json, s.summary) RETURNING summary`,
    [id, summary ? JSON.stringify(summary) : null],
  );
  return row.summary;
}

function storeSummary(sql: Sql, entry: Entry, dialects: readonly Dialect[], anomalies: readonly number[]): Promise<Summary> {
  return touchSummary(sql, entry, { recipes: dialects.map((it) => recipeOf(entry.definition, it)), anomalies });
}

/** Adds some stored rows to the digests of their buckets and shelves, or takes them away. */
async function addDigests(
  sql: Sql,
  { id, definition }: Entry,
  dialect: Dialect,
  sign: 1 | -1,
  from: string,
  parameters?: readonly Parameter[],
): Promise<void> {
  // A statement of its own, since one that writes gets no parallel workers.
  const select = selectFold(definition, () => from);
  const lines = await digestLines(sql, select, { dialect, bits: BUCKET_BITS }, parameters);
  const part = (n: number): string => `split_part(line, E'\\t', ${n})`;
  await sql.query(
    `INSERT INTO trueup.fold_digests AS d
     SELECT $1, $2, bits, ${part(1)}::integer >> (${BUCKET_BITS} - bits), ${sign} * sum(${part(2)}::bigint), ${sign} * sum(${part(3)}::numeric)
     FROM unnest(string_to_array($3, ' ')) AS line, (VALUES (${SHELF_BITS}), (${BUCKET_BITS})) AS levels (bits) GROUP BY 3, 4 ORDER BY 3, 4
     ON CONFLICT (pipeline, dialect, bits, place) DO UPDATE SET count = d.count + excluded.count, sum = d.sum + excluded.sum`,
    [id, dialect, lines.join(' ')],
  );
}

export interface Upkeep {
  /** What follows FROM, for all that is stored of the keys that change. */
  readonly touched: string;
  /** Adds some stored rows to the digests, or takes them away. */
  count(sign: 1 | -1, from: string, parameters?: readonly Parameter[]): Promise<void>;
  /** Comes after the change. */
  save(): Promise<void>;
}

/** Undefined if there is no summary, as during a first fold. `changing` has the hashes of the keys that may change. */
export async function openUpkeep(sql: Sql, entry: Entry, changing: Hashes): Promise<Upkeep | undefined> {
  const summary = await touchSummary(sql, entry);
  if (!summary.anomalies) return undefined;
  const [dialects, before] = [keptDialects(entry.definition, summary), summary.anomalies];
  const [{ hashes }] = await sql.query<{ hashes: string }>(`SELECT ${changing.array}::text AS hashes`, changing.parameters);
  const touched = storedUnder(entry, `'${hashes}'::integer[]`);
  return {
    touched,
    async count(...rows) {
      for (const dialect of dialects) await addDigests(sql, entry, dialect, ...rows);
    },
    async save() {
      const anomalies = new Set([...before, ...(await bucketsWithAnomalies(sql, entry.definition, touched))]);
      await storeSummary(sql, entry, dialects, [...anomalies]);
    },
  };
}

export interface FoldAtRest {
  /** It must be asked for one set of digests at a time. */
  readonly relation: Relation;
  /** The buckets that have an anomaly. It comes after the digests, since it stores the summary. */
  conclude(): Promise<readonly number[]>;
}

/** `sql` is a transaction, in which nothing more is added to the fold. */
export async function readFold(sql: Sql, entry: Entry): Promise<FoldAtRest> {
  const { id, definition } = entry;
  const rows = await sql.query<{ summary: Summary }>('SELECT summary FROM trueup.fold_summaries WHERE pipeline = $1', [id]);
  const summary = rows.at(0)?.summary ?? {};
  const dialects = keptDialects(definition, summary);
  const keptCount = dialects.length;
  const select = selectFold(definition, (buckets) => storedIn(entry, buckets));
  const scanned = countedRelation(sql, 'typed', select);
  const OWN = 'trueup.fold_digests WHERE pipeline = $1 AND dialect = $2';

  async function keep(dialect: Dialect): Promise<void> {
    // No summary may vouch for these digests with the recipe of those that they replace.
    await touchSummary(sql, entry, {});
    await sql.query(`DELETE FROM ${OWN}`, [id, dialect]);
    await addDigests(sql, entry, dialect, 1, storedIn(entry));
    dialects.push(dialect);
  }

  return {
    relation: {
      ...scanned,
      async digests(request) {
        const { dialect, bits, bounds = [], buckets } = request;
        if (bounds.length > 0 || (buckets && bits !== BUCKET_BITS)) return scanned.digests(request);
        if (!dialects.includes(dialect)) await keep(dialect);
        const among = buckets ? `AND ${isAmong('place', buckets)}` : '';
        const query = `SELECT place, count, sum FROM ${OWN} AND bits = ${bits} ${among}`;
        return addLines(noDigests(bits), await linesFrom(sql, query, [id, dialect]));
      },
    },
    async conclude() {
      const before = summary.anomalies;
      const anomalies = before?.length === 0 ? [] : await bucketsWithAnomalies(sql, definition, storedIn(entry, before));
      if (dialects.length > keptCount || anomalies.length !== before?.length) await storeSummary(sql, entry, dialects, anomalies);
      return anomalies;
    },
  };
}
