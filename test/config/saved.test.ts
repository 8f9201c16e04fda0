import { expect, test } from 'vitest';
import { load, refusal, yamlWith } from './loading.js';

const text = yamlWith({ columns: { id: 'BIGINT', größe: 'DECIMAL(10,2) NOT NULL' } });
const wide = (content: string) => Buffer.from(content, 'utf16le');
const definitionIn = (content: string | Buffer) => load(content).pipelines[0].definition;

test.each<[string, string | Buffer]>([
  ['a byte-order mark', `\uFEFF${text}`],
  ['UTF-16 and CRLF', wide(`\uFEFF${text.replaceAll('\n', '\r\n')}`)],
  ['big-endian UTF-16', wide(`\uFEFF${text}`).swap16()],
  ['UTF-16 and no mark', wide(text)],
  ['big-endian UTF-16 and no mark', wide(text).swap16()],
  ['old Mac line ends', text.replaceAll('\n', '\r')],
  ['types in lower case', text.replace(/BIGINT|DECIMAL|NOT NULL/g, (word) => word.toLowerCase())],
])('a configuration with %s is the same configuration', (_, content) => {
  expect(definitionIn(content)).toEqual(definitionIn(text));
});

test('broken UTF-16 is refused with its line', () => {
  expect(refusal(wide('a: b\nc: \ud800x\n'))).toContain(':2: This line is not UTF-16');
});

test('a no-break space is named even where it leaves valid YAML', () => {
  expect(refusal(text.replace('file: ', 'file:\u00A0'))).toContain(':4: This line has a no-break space');
});
