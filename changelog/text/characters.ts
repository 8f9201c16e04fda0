/** Text that is not UTF-8 could be in any of many code pages, so it is read only in one that the user has named. */
import { isUtf8 } from 'node:buffer';
import { excerpt } from '../bad-record.js';
import type { Column } from '../pipeline.js';
import { reject, type Line } from './row-text.js';

/** Some releases of Node take Windows-1252 for Latin-1, unless they are told to stream. */
const fromWindows1252 = (bytes: Buffer): string => new TextDecoder('windows-1252').decode(bytes, { stream: true });

/** For a header, whose names are only compared. */
export const headingText = (bytes: Buffer): string => (isUtf8(bytes) ? bytes.toString() : fromWindows1252(bytes));

/** A piece of a line as a JSON string. */
export function stringOf(text: string, { name, read }: Pick<Column, 'name' | 'read'>, line: Line): string {
  if (line.isUtf8) return JSON.stringify(text);
  const bytes = Buffer.from(text, 'latin1');
  if (isUtf8(bytes)) return JSON.stringify(bytes.toString());
  if (read?.as === 'windows-1252') return JSON.stringify(fromWindows1252(bytes));
  return reject(
    line,
    name,
    `${excerpt(bytes, 0, bytes.length)} is not valid UTF-8. Save the file as UTF-8, or if it is Windows-1252, as from Excel in ` +
      `western countries, set read: { ${name}: { as: windows-1252 } }`,
  );
}
