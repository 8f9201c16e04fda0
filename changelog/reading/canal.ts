/** Canal writes one character for each byte, and Flink's canal-json writes base64. Many a text is both, so the message decides. */
import type { Bytes } from '../bytes.js';
import { fieldText } from '../json/field-text.js';
import type { Column } from '../pipeline.js';

const isInDoubt = ({ type, read }: Column): boolean => type.kind === 'bytes' && read?.as === undefined;

/** The columns as Canal itself fills them. Undefined if that is no different. */
export function withCanalBytes(columns: readonly Column[]): Column[] | undefined {
  if (!columns.some(isInDoubt)) return undefined;
  return columns.map((column) =>
    isInDoubt(column) ? { ...column, read: { ...column.read, implied: [{ as: 'latin-1' }] } } : column,
  );
}

/** Flink writes no `mysqlType`. */
export function isFromCanal(bytes: Bytes, start: number, end: number): boolean {
  return fieldText(bytes, start, end, 'mysqlType')?.startsWith('{') === true;
}
