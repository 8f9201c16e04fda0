/** What pipelines, columns and tables may be called. Each function returns the problem, if there is one. */
import type { Engine } from '../../changelog/pipeline.js';
import { CORRECTED_SUFFIX } from '../../store/overlay.js';
import { MARKER_SUFFIX, splitName } from '../../store/table.js';

// Postgres cuts a longer name short without an error, so two names could become one.
const MAX_NAME_BYTES = 63;
const POSTGRES_SYSTEM_COLUMNS = ['tableoid', 'xmin', 'cmin', 'xmax', 'cmax', 'ctid'];
const UNSTORABLE = /[\0\p{Surrogate}]/u;

export const RESERVED = 'has a name that trueup keeps for itself';

/** The name goes whole into the 63 bytes of a Postgres `application_name`, after a prefix. */
export function judgePipelineName(name: string): string | undefined {
  if (/^\w[\w.-]{0,47}$/.test(name)) return undefined;
  return 'needs another name: at most 48 letters, digits, underscores, dashes and dots, and no dash or dot first';
}

/** Of a name in the table. The problem has no fix, which depends on where the name is from. */
export function judgeColumnName(name: string, engine: Engine): string | undefined {
  if (UNSTORABLE.test(name)) return 'has a NUL or half a character in its name';
  if (name.startsWith('_trueup')) return RESERVED;
  if (engine !== 'postgres') return undefined;
  if (POSTGRES_SYSTEM_COLUMNS.includes(name)) return 'has the name of a Postgres system column';
  return Buffer.byteLength(name) > MAX_NAME_BYTES ? `has a name over Postgres's ${MAX_NAME_BYTES} bytes` : undefined;
}

export function judgeFieldName(name: string): string | undefined {
  if (name === '') return 'has an empty name. Name the column as its field is named';
  return UNSTORABLE.test(name) ? 'has a NUL or half a character in its name. Rename the field in the job' : undefined;
}

/** The column of which ClickHouse would take this name for a part. */
export function wholeOf(name: string): string | undefined {
  return /^(.*)\.(?:null|size)$/s.exec(name)?.[1];
}

export function judgeTableName(name: string): string | undefined {
  const parts = name.split('.');
  const { schema = '', table } = splitName(name);
  if (parts.length > 2 || parts.some((part) => part === '' || part !== part.trim()) || /[\p{Cc}\p{Surrogate}]/u.test(name)) {
    return 'must be table or schema.table';
  }
  if (/["`]/.test(name)) return 'must be written without SQL quotes. Its letter case is kept as it is';
  if (schema === 'trueup') return 'is in the schema trueup, which trueup keeps for itself. Choose another';
  if (Buffer.byteLength(schema) > MAX_NAME_BYTES) return `has a schema name over ${MAX_NAME_BYTES} bytes. Shorten it`;
  return judgeRoom(table, MARKER_SUFFIX);
}

function judgeRoom(table: string, suffix: string): string | undefined {
  const most = MAX_NAME_BYTES - suffix.length;
  if (Buffer.byteLength(table) <= most) return undefined;
  return `is too long. Shorten it to ${most} bytes, so that there is room for ${suffix} after it`;
}

/** Of the table of a pipeline that has an overlay. No other suffix is as long. */
export function judgeCorrectedName(name: string, engine: Engine): string | undefined {
  return engine === 'postgres' ? judgeRoom(splitName(name).table, CORRECTED_SUFFIX) : undefined;
}
