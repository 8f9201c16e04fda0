import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { viewOf } from '../../changelog/bytes.js';
import { HASH_WORDS, hashBytes, hashOfText, hashRows } from '../../changelog/row-hash.js';
import { batchOf } from './batch.js';

// Users' tables hold these hashes, so a failure here is never mended by a new expected value.
// The values are from Python's mmh3 5.3.2: mmh3.hash_bytes(data, 0, False).hex().

function hex(words: Int32Array): string {
  const bytes = Buffer.alloc(words.byteLength);
  words.forEach((word, i) => bytes.writeInt32LE(word, 4 * i));
  return bytes.toString('hex');
}

function hashOf(bytes: Buffer, start = 0, end = bytes.length): string {
  const words = new Int32Array(HASH_WORDS);
  hashBytes(viewOf(bytes), start, end, words, 0);
  return hex(words);
}

test.each([
  ['', '00000000000000000000000000000000'],
  ['a', '3c9394a71bb056551bb056551bb05655'],
  ['hello', 'a044242bf7de91dbb631db9ab631db9a'],
  ['0123456789abcdef', '09447dfb0ad3ae369b1dad48fd3b2b57'],
  ['books\talice\t3\t19.99', '93b09e77b6ab0939b82991b571c727ee'],
  ['naïve\t日本\t😀', '53bf320df2fc1f5aa1833294b3b57aab'],
  ['The quick brown fox jumps over the lazy dog', 'c383152f672ceeec6cf67b5d2c1de9e5'],
])('the hash of %j is its MurmurHash3 x86 128', (text, hash) => {
  expect(hashOf(Buffer.from(text))).toBe(hash);
});

test.each([0, 1, 2, 3])('every length up to 100 bytes has its known hash, when it starts %i bytes into a buffer', (start) => {
  const data = Array.from({ length: 100 }, (_, i) => (i * 151 + 255) % 256);
  const bytes = Buffer.concat([Buffer.alloc(start, 0xff), Buffer.from(data)]);
  const all = createHash('sha256');
  for (let length = 0; length <= data.length; length++) all.update(hashOf(bytes, start, start + length), 'hex');
  expect(all.digest('hex')).toBe('511cc7fbdd6f2b2b2ab6df904b9eba07179e5ea0a987c660eb982e7323c07117');
});

test("a batch's hashes are those of its rows, or of their keys alone", () => {
  const changes = batchOf(
    [
      ['hello\t1', 1],
      ['a\t2', -1],
    ],
    1,
  );
  const hashesOf = (...texts: string[]) => texts.map((text) => hashOf(Buffer.from(text))).join('');
  expect(hex(hashRows(changes, 'row'))).toBe(hashesOf('hello\t1', 'a\t2'));
  expect(hex(hashRows(changes, 'key'))).toBe(hashesOf('hello', 'a'));
});

test.each([0, 1, 1365, 1366, 5000])(
  'a text of %i wide characters is hashed as its bytes are, also after a longer one',
  (length) => {
    hashOfText('x'.repeat(1300));
    const text = '日'.repeat(length);
    const words = hashOf(Buffer.from(text)).match(/.{8}/g)!;
    expect(hashOfText(text)).toBe(words.map((word) => Buffer.from(word, 'hex').reverse().toString('hex')).join(''));
  },
);

test.each([
  [0, 'é\t\t日'],
  [1, 'é'],
  [2, 'é\t'],
  [3, 'é\t\t日'],
])('a row that is given as text has a key of %i cells', (keyWidth, key) => {
  const changes = batchOf(
    [
      ['a', 1],
      ['é\t\t日', 1],
    ],
    keyWidth,
  );
  expect([changes.keyText(1), changes.widths[1]]).toEqual([key, 3]);
});
