/** What Postgres's catalog says of a table. */
import type { Names } from '../names.js';
import type { Sql } from './postgres.js';

export interface StoredColumn {
  readonly name: string;
  readonly type: string;
  readonly isRequired: boolean;
  readonly hasDefault: boolean;
  /** Its default is a new value each time. */
  readonly isSerial: boolean;
  /** Set if it takes no value: what DROP must name to change that. */
  readonly generation: 'EXPRESSION' | 'IDENTITY' | null;
  /** Its collation takes some different texts for equal. */
  readonly isLenient: boolean;
}

export interface UniqueIndex {
  /** Both in SQL. */
  readonly name: string;
  readonly constraint: string | null;
  readonly columns: readonly string[];
  readonly isPrimary: boolean;
  /** It holds at once, for all rows, and has no expression. */
  readonly isPlain: boolean;
  readonly isNullEqual: boolean;
}

export interface Shape {
  /** `relkind`. */
  readonly kind: string;
  /** With no marker beside it, a view of that name is not trueup's. */
  readonly hasView: boolean;
  readonly hasCorrected: boolean;
  readonly hasWindows: boolean;
  readonly columns: readonly StoredColumn[];
  readonly indexes: readonly UniqueIndex[];
  /** The columns that partition it, at any level, with null for an expression. */
  readonly partitionedBy: readonly (string | null)[];
  /** Itself or its partitions, in SQL. */
  readonly unlogged: readonly string[];
  /** Triggers, constraints and policies, as "trigger NAME". */
  readonly guards: readonly string[];
}

const list = (query: string): string => `(SELECT coalesce(json_agg(it), '[]') FROM (${query}) it)`;
const values = (query: string): string => `to_json(ARRAY(${query}))`;
const TREE = '(SELECT c.oid UNION SELECT relid FROM pg_partition_tree(c.oid))';

const COLUMNS = `SELECT attname AS name, format_type(atttypid, atttypmod) AS type, attnotnull AS "isRequired",
    atthasdef OR attidentity <> '' AS "hasDefault",
    attidentity <> '' OR coalesce(pg_get_expr(adbin, adrelid) ~ 'nextval|uuid', false) AS "isSerial",
    CASE WHEN attgenerated <> '' THEN 'EXPRESSION' WHEN attidentity = 'a' THEN 'IDENTITY' END AS generation,
    EXISTS (SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic) AS "isLenient"
  FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
  WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum`;

const INDEXES = `SELECT indexrelid::regclass::text AS name, indisprimary AS "isPrimary", indnullsnotdistinct AS "isNullEqual",
    (SELECT quote_ident(conname) FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u')) AS "constraint",
    indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL AS "isPlain",
    ${values('SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])')} AS columns
  FROM pg_index WHERE indrelid = c.oid AND indisunique ORDER BY indexrelid`;

const PARTITIONED_BY = `SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (partrelid, n))
  FROM pg_partitioned_table, unnest(partattrs::int2[]) n WHERE partrelid IN ${TREE}`;

const GUARDS = `SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & 3 = 3
  UNION ALL SELECT 'constraint ' || conname FROM pg_constraint WHERE c.oid IN (conrelid, confrelid) AND contype IN ('c', 'f', 'x')
  UNION ALL SELECT 'row security' WHERE row_security_active(c.oid)`;

/** A condition that holds if the one reads the other. Each is the SQL for a name. */
export function readsOverlay(view: string, overlay: string): string {
  return `EXISTS (SELECT FROM pg_rewrite r JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid
    WHERE ev_class = to_regclass(${view}) AND refobjid = to_regclass(${overlay}) AND pg_depend.refobjsubid IN
      (SELECT attnum FROM pg_attribute WHERE attrelid = refobjid AND attname = '_trueup_count'))`;
}

export async function shapeOf(sql: Sql, names: Names): Promise<Shape | undefined> {
  const { table, view, marker, corrected, overlay, windows, revised } = names;
  const rows = await sql.query<Shape>(
    `SELECT to_regclass($2) IS NOT NULL AND to_regclass($3) IS NOT NULL AS "hasView", ${readsOverlay('$4', '$5')} AS "hasCorrected",
       ${readsOverlay('$6', '$7')} AS "hasWindows", relkind::text AS kind, ${list(COLUMNS)} AS columns, ${list(INDEXES)} AS indexes,
       ${values(PARTITIONED_BY)} AS "partitionedBy", ${values(GUARDS)} AS guards,
       ${values(`SELECT oid::regclass::text FROM pg_class WHERE oid IN ${TREE} AND relkind = 'r' AND relpersistence <> 'p'`)} AS unlogged
     FROM pg_class c WHERE oid = to_regclass($1)`,
    [table, view, marker, corrected, overlay, windows, revised],
  );
  return rows[0];
}
