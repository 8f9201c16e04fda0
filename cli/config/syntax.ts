import { isUtf8 } from 'node:buffer';
import { readFileSync } from 'node:fs';
import { LineCounter, parseDocument, type Document, type ErrorCode } from 'yaml';
import { codeOf, Refusal } from '../../runtime/faults.js';
import { encodingOf } from '../../source/file/encoding.js';
import { refusalOf } from './problems.js';

export interface Syntax {
  readonly document: Document;
  lineAt(offset: number): number;
}

const NO_BREAK = 'This line has a no-break space, as text from a web page may. Type a plain space';
const INDENT = 'Indent the settings of one mapping equally, and put a value that holds ": " in quotes';

// The parser's own messages repeat parts of the text, which may be a password.
const FIXES: Partial<Record<ErrorCode, string>> = {
  BAD_DQ_ESCAPE: 'In double quotes a backslash starts an escape. Use single quotes',
  BAD_INDENT: 'Indent the settings of one mapping equally, and close every { and [',
  BLOCK_AS_IMPLICIT_KEY: INDENT,
  MULTILINE_IMPLICIT_KEY: 'Write each setting as name: value, with a space after the colon',
  MISSING_CHAR: 'Look for a missing quote, bracket, comma or colon, and for uneven indentation',
  MULTIPLE_DOCS: 'Remove the --- that starts a second document',
  TAB_AS_INDENT: 'Indent with spaces, not tabs',
  TAG_RESOLVE_FAILED: 'Put a value that starts with ! in quotes',
};

function readBytes(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    const code = codeOf(error);
    if (code === 'ENOENT' || code === 'ENOTDIR') {
      throw new Refusal(
        `There is no configuration at ${file}. Name one with --config FILE, write one with \`trueup init\`, or run \`trueup demo\`.`,
      );
    }
    if (code === 'EISDIR') throw new Refusal(`${file} is a folder. Name the configuration in it with --config FILE.`);
    throw new Refusal(`Cannot read ${file} (${code}). Check its permissions, or name another with --config FILE.`);
  }
}

function readText(file: string): string {
  const bytes = readBytes(file);
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n');
  if (text.includes('\0')) throw new Refusal(`${file} is UTF-32, or is not text. Save it as UTF-8.`);
  if (!text.includes('\uFFFD') || isUtf8(bytes)) return text;
  const line = text.slice(0, text.indexOf('\uFFFD')).split('\n').length;
  throw refusalOf(file, [{ line, sentence: `This line is not ${encoding.slice(0, 6).toUpperCase()}. Save the file as UTF-8` }]);
}

export function parseFile(file: string, text: string = readText(file)): Syntax {
  const lineCounter = new LineCounter();
  // Under the failsafe schema every scalar is text, so the password 007 and the column 1e3 stay as they were written.
  const document = parseDocument(text, { lineCounter, schema: 'failsafe', uniqueKeys: false, prettyErrors: false });
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);

  // Later syntax errors are mostly echoes of the first.
  const [fault] = [...document.errors, ...document.warnings].sort((a, b) => a.pos[0] - b.pos[0]);
  // After a setting's colon, one makes valid YAML of another meaning.
  const noBreak = text.search(/^[ -]*\w+:\u00A0/m);
  if (noBreak >= 0) throw refusalOf(file, [{ line: lineAt(noBreak), sentence: NO_BREAK }]);
  if (!fault) return { document, lineAt };
  const line = lineAt(fault.pos[0]);
  if (text.split('\n')[line - 1].includes('\u00A0')) throw refusalOf(file, [{ line, sentence: NO_BREAK }]);
  const fix = text.startsWith('${', fault.pos[0] - 1)
    ? 'Inside { } and [ ], put a value that holds ${VAR} in quotes'
    : (FIXES[fault.code] ?? 'Check the indentation and the brackets, and put a value with punctuation in quotes');
  throw refusalOf(file, [{ line, sentence: `This is not valid YAML. ${fix}` }]);
}
