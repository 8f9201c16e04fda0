import { appendFileSync, renameSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { START } from '../../source/file/progress.js';
import { Replaced } from '../../source/source.js';
import { follow, open, readOn, readRange, save } from './reading.js';

const MB = 1 << 20;
const refusal = (words: string) => ({ name: 'Refusal', message: expect.stringContaining(words) });

test('a byte-order mark, CRLF, blank lines and a missing last line break are not bad input', async () => {
  const { messages } = await readOn(open(save('\uFEFFa\r\n\r\n \t\n\uFEFFb\nc')));
  const line = (offset: number, value: string) => ({ partition: 0, offset, timestamp: 0, key: null, value });
  expect(messages).toEqual([line(1, 'a'), line(4, 'b'), line(5, 'c')]);
});

test('an empty file has one empty partition', async () => {
  const source = open(save(''));
  expect(await source.survey(new Map())).toEqual({ partitions: new Map([[0, { start: START, end: 0 }]]) });
  expect((await readOn(source)).chunks).toEqual([]);
});

test('a large file comes in contiguous chunks, and a long line stays whole', async () => {
  const lines = Array.from({ length: 30_000 }, (_, i) => String(i).padEnd(i === 20_000 ? 5 * MB : 99, 'x'));
  const content = lines.join('\n');
  const { chunks, messages, position } = await readOn(open(save(content)));
  expect(messages.every(({ offset, value }, i) => offset === i + 1 && value === lines[i])).toBe(true);
  expect(messages).toHaveLength(lines.length);
  expect(chunks[0].to.offset).toBe(MB - (MB % 100));
  expect(chunks.map(({ from }) => from)).toEqual([0, ...chunks.slice(0, -1).map(({ to }) => to.offset)]);
  expect(position.offset).toBe(content.length);
});

test('a line may have 64 MB and no more', async () => {
  const line = 'x'.repeat(64 * MB);
  expect((await readOn(open(save(`${line}\n`)))).messages).toHaveLength(1);
  await expect(readOn(open(save(`a\n${line}x\n`)))).rejects.toMatchObject(refusal('Line 2 of'));
});

test.each([
  ['missing', () => `${save('')}.missing`, 'There is no file'],
  ['a folder', () => dirname(save('')), 'is a folder'],
  ['UTF-32', () => save(Buffer.from('fffe00007b000000', 'hex')), 'Save it as UTF-8'],
  ['one JSON array', () => save(JSON.stringify([{ a: 1 }], null, 2)), 'jq -c'],
  ['indented JSON', () => save(Buffer.from(`\uFEFF${JSON.stringify({ a: 1 }, null, 2)}`, 'utf16le')), 'jq -c'],
  ['a workbook', () => save('PK\x03\x04 and so on'), 'Save it as CSV'],
  ['compressed', () => save(gzipSync('{}\n')), 'gunzip'],
])('a file that is %s is refused with the fix', async (_, create, fix) => {
  const source = open(create());
  await expect(source.survey(new Map())).rejects.toMatchObject(refusal(fix));
  await expect(follow(source).next()).rejects.toMatchObject(refusal(fix));
});

test('a worker always has the one partition, and there are no record times', async () => {
  const source = open(save(''));
  const { partitions, revoked } = await source.share('1').assignment(new AbortController().signal);
  expect([partitions, revoked.aborted]).toEqual([[0], false]);
  await expect(source.offsetsAt(0)).rejects.toThrow('record times');
});

describe('between runs', () => {
  test('a file that has moved and grown is read on', async () => {
    const { position } = await readOn(open(save('a\nb')));
    expect((await readOn(open(save('a\nb\r\nc\n')), position)).messages).toMatchObject([{ offset: 3, value: 'c' }]);
  });

  test.each([
    ['one early byte changed', (text: string) => `b${text.slice(1)}more\n`],
    ['its end cut off', (text: string) => text.slice(0, -1)],
  ])('a file with %s is not the one that was read', async (_, change) => {
    const text = 'a\n'.repeat(10_000);
    const { position } = await readOn(open(save(text)));
    const source = open(save(change(text)));
    await expect(source.survey(new Map([[0, position]]))).rejects.toThrow(Replaced);
    await expect(follow(source, position).next()).rejects.toThrow(Replaced);
  });

  test('a range that ends beyond the file is not cut short in silence', async () => {
    await expect(readRange(open(save('a\n')), START, 3)).rejects.toThrow(Replaced);
  });

  test('the rest of a line that was already taken is unreadable, also when all is read again', async () => {
    const path = save('{"a"');
    const first = await readOn(open(path));
    appendFileSync(path, ':1}\nb\n');
    const second = await readOn(open(path), first.position);
    expect(second.messages).toMatchObject([
      { offset: 1, value: ':1}', unreadable: expect.stringContaining('continues a line') },
      { offset: 2, value: 'b', unreadable: undefined },
    ]);

    const source = open(path);
    await source.survey(new Map([[0, second.position]]));
    expect((await readOn(source)).messages).toEqual([...first.messages, ...second.messages]);
    writeFileSync(path, 'another file\n');
    expect((await readOn(source)).messages).toMatchObject([{ value: 'another file' }]);
  });
});

describe('following', () => {
  test("it waits for a line's end, and ends quietly on abort", async () => {
    const path = save('a\nb');
    const reader = follow(open(path));
    expect(await reader.nextValues()).toEqual(['a']);
    const waiting = reader.nextValues();
    appendFileSync(path, 'c\nd');
    expect(await waiting).toEqual(['bc']);
    const ending = reader.next();
    reader.abort();
    expect(await ending).toBeUndefined();
  });

  test("it reads on when a longer copy takes the file's place", async () => {
    const path = save('a\n');
    const reader = follow(open(path));
    await reader.next();
    renameSync(save('a\nb\n'), path);
    expect(await reader.nextValues()).toEqual(['b']);
  });

  const text = 'a\n'.repeat(10_000);
  const edited = `b${text.slice(1)}`;
  test.each<[string, (path: string) => void]>([
    ['truncated', (path) => truncateSync(path, 2)],
    ['overwritten by a longer one', (path) => writeFileSync(path, 'b\n'.repeat(10_001))],
    ['swapped for one that differs early', (path) => renameSync(save(`${edited}c\n`), path)],
    ['edited in place', (path) => (writeFileSync(path, edited), utimesSync(path, 1, 1))],
  ])('it stops when the file is %s', async (_, change) => {
    const path = save(text);
    const reader = follow(open(path));
    await reader.next();
    change(path);
    await expect(reader.next()).rejects.toThrow(Replaced);
  });
});
