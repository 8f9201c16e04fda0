/** Which types of a user's table hold a column's every value unchanged, and how to read them. */
import { widens, type ColumnType, type Scalar } from '../../changelog/column-type.js';
import type { Column } from '../../changelog/pipeline.js';
import { asRendered } from '../source-columns.js';
import { declaredType, POSTGRES_LIMITS } from './columns.js';
import type { Sql } from './postgres.js';

const INTEGER_BITS = { smallint: 16, integer: 32, bigint: 64 } as const;

/** `found` is spelled as by `format_type`. `character(n)` is none of these, since it pads. */
function scalarOf(found: string): Scalar | undefined {
  const [, size, scale] = /\((\d+)(?:,(-?\d+))?\)/.exec(found) ?? [];
  const name = found.replace(/\(.*\)/, '');
  // Six digits of a second are all that Postgres keeps of any time.
  const precision = size && Number(size) < POSTGRES_LIMITS.secondDigits ? Number(size) : Infinity;
  switch (name) {
    case 'smallint':
    case 'integer':
    case 'bigint':
      return { kind: 'integer', bits: INTEGER_BITS[name] };
    case 'numeric':
      return { kind: 'decimal', precision: Number(size ?? 2000), scale: Number(scale ?? 1000) };
    case 'character varying':
      return { kind: 'string', ...(size && { length: Number(size) }) };
    case 'time without time zone':
      return { kind: 'time', precision };
    case 'timestamp without time zone':
    case 'timestamp with time zone':
      return { kind: 'timestamp', precision, instant: !name.includes('without') };
    default:
      return undefined;
  }
}

export function holds(found: string, type: ColumnType): boolean {
  if (found === declaredType(type)) return true;
  if (type.kind === 'float') return found === 'double precision';
  if (type.kind === 'string' && found === 'text') return true;
  const scalar = scalarOf(found);
  return scalar !== undefined && widens(type, { ...scalar, nullable: true });
}

/** Whether Postgres changes the one type to the other with no USING. */
export function convertsTo(found: string, type: ColumnType): boolean {
  // By way of its text, a real would become another double than the one it is.
  const kind = found === 'real' ? 'float' : scalarOf(found)?.kind;
  return kind === type.kind || (kind === 'integer' && type.kind === 'decimal');
}

/** The columns as they must be rendered: a whole number that is kept as a decimal would print with its zeros. */
export async function asStored(sql: Sql, relation: string, columns: readonly Column[]): Promise<Column[]> {
  const decimals = await sql.query<{ name: string }>(
    `SELECT attname AS name FROM pg_attribute WHERE attrelid = to_regclass($1) AND atttypid = 'numeric'::regtype`,
    [relation],
  );
  return columns.map((column) => (decimals.some(({ name }) => name === column.name) ? asRendered(column) : column));
}
