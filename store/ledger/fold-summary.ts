/**
 * What an audit needs to know of a whole fold, so that the next one need not read it. An audit works out what is missing, and
 * whatever adds to the fold keeps up what is there.
 */
import { createHash } from 'node:crypto';
import type { Definition } from '../../changelog/pipeline.js';
import { addLines, linesOf, noDigests, type Digests } from '../digests.js';
import { countedRelation, digestLines } from '../postgres/counted.js';
import type { Parameter, Sql } from '../postgres/postgres.js';
import { SHELF_BITS, type Dialect, type Relation } from '../relation.js';
import { bucketsWithAnomalies, KEY_HASHES, selectFold, storedIn, storedUnder } from './fold-rows.js';
import type { Entry } from './pipelines.js';

export interface Summary {
  /** The shelves' digests as lines, by recipe. */
  readonly digests?: Readonly<Record<string, readonly string[]>>;
  /** Every bucket that has an anomaly, and some that had one. */
  readonly anomalies?: readonly number[];
}

/** It names the SQL that made a digest. One that was made for other columns, or by another release, is never found again. */
function recipeOf(definition: Definition, dialect: Dialect): string {
  const query = selectFold(definition, () => '')(dialect === 'typed' ? 'typed' : 'cells', {});
  return `${dialect} ${createHash('md5').update(query).digest('hex')}`;
}

function keptDigests(definition: Definition, summary: Summary): Map<Dialect, Digests> {
  return new Map(
    (['portable', 'typed'] as const).flatMap((dialect) => {
      const lines = summary.digests?.[recipeOf(definition, dialect)];
      return lines ? [[dialect, addLines(noDigests(SHELF_BITS), lines)] as const] : [];
    }),
  );
}

function summaryOf(definition: Definition, digests: ReadonlyMap<Dialect, Digests>, anomalies?: readonly number[]): Summary {
  return { digests: Object.fromEntries([...digests].map(([it, own]) => [recipeOf(definition, it), linesOf(own)])), anomalies };
}

/**
 * Stores this one if it is given, and gives what is stored. It always writes the row. So an audit that has lost its turn along with a
 * connection fails, instead of storing the summary of a fold that has moved since its snapshot.
 */
export async function touchSummary(sql: Sql, { id }: Entry, summary?: Summary): Promise<Summary> {
  const [row] = await sql.query<{ summary: Summary }>(
    `INSERT INTO trueup.fold_summaries AS s VALUES ($1, coalesce($2::json, '{}'))
     ON CONFLICT (pipeline) DO UPDATE SET summary = coalesce($2::json, s.summary) RETURNING ${summary ? `'{}'::json AS` : ''} summary`,
    [id, summary ? JSON.stringify(summary) : null],
  );
  return row.summary;
}

export interface Upkeep {
  /** What follows FROM, for all that is stored of the keys that change. */
  readonly touched: string;
  /** Adds some stored rows to the digests, or takes them away. */
  count(sign: bigint, from: string, parameters?: readonly Parameter[]): Promise<void>;
  /** Comes after the change. */
  save(): Promise<void>;
}

/** Undefined if there is no summary, as during a first fold. `keys` is an array of those that will change. */
export async function openUpkeep(sql: Sql, entry: Entry, keys: Buffer): Promise<Upkeep | undefined> {
  const { definition } = entry;
  const summary = await touchSummary(sql, entry);
  if (!summary.anomalies) return undefined;
  const [digests, before] = [keptDigests(definition, summary), summary.anomalies];
  const [{ hashes }] = await sql.query<{ hashes: string }>(`SELECT ${KEY_HASHES}::text AS hashes`, [keys]);
  const touched = storedUnder(entry, `'${hashes}'::integer[]`);
  return {
    touched,
    async count(sign, from, parameters) {
      const select = selectFold(definition, () => from);
      for (const [dialect, own] of digests)
        addLines(own, await digestLines(sql, select, { dialect, bits: SHELF_BITS }, parameters), sign);
    },
    async save() {
      const anomalies = new Set([...before, ...(await bucketsWithAnomalies(sql, definition, touched))]);
      await touchSummary(sql, entry, summaryOf(definition, digests, [...anomalies]));
    },
  };
}

export interface FoldAtRest {
  readonly relation: Relation;
  /** The buckets that have an anomaly. It comes after the digests, since it stores all that has been worked out. */
  conclude(): Promise<readonly number[]>;
}

/** `sql` is a transaction, in which nothing more is added to the fold. */
export async function readFold(sql: Sql, entry: Entry): Promise<FoldAtRest> {
  const { id, definition } = entry;
  const rows = await sql.query<{ summary: Summary }>('SELECT summary FROM trueup.fold_summaries WHERE pipeline = $1', [id]);
  const summary = rows.at(0)?.summary ?? {};
  const digests = keptDigests(definition, summary);
  const keptCount = digests.size;
  const scanned = countedRelation(
    sql,
    'typed',
    selectFold(definition, (buckets) => storedIn(entry, buckets)),
  );
  return {
    relation: {
      ...scanned,
      async digests(request) {
        const { dialect, bits, bounds = [], buckets } = request;
        if (bits !== SHELF_BITS || bounds.length > 0 || buckets) return scanned.digests(request);
        const whole = digests.get(dialect) ?? (await scanned.digests(request));
        digests.set(dialect, whole);
        return whole;
      },
    },
    async conclude() {
      const before = summary.anomalies;
      const anomalies = before?.length === 0 ? [] : await bucketsWithAnomalies(sql, definition, storedIn(entry, before));
      if (digests.size > keptCount || anomalies.length !== before?.length) {
        await touchSummary(sql, entry, summaryOf(definition, digests, anomalies));
      }
      return anomalies;
    },
  };
}
