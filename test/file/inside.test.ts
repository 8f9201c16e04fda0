import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BLOCK_BYTES } from '../../source/file/disk.js';
import { START } from '../../source/file/progress.js';
import { define } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { dumpLine, follow, open, readOn, readRange, save, type Kind } from './reading.js';

const CSV = define({ k: 'STRING', n: 'INT' }, { input: 'file', format: { type: 'action-csv', order: ['k', 'n'] } });
const envelope = fc.record({ topic: fc.constantFrom(null, 't', 'u'), partition: fc.nat(1), offset: fc.nat(6) });
const dumped = envelope.map((it) => dumpLine(it).trimEnd());
const CSV_LINES = ['A title', 'action,n,k', 'action,k,n', 'ADD,a,1', 'RETRACT,"b\nc",2', 'ADD,"stray,3', 'ADD,d",4', ''];

test.each<[string, Kind, fc.Arbitrary<string>]>([
  ['file', 'file', fc.constantFrom('{}', 'é😀', '\uFEFFa', ' ', '')],
  ['dump', 'kcat', fc.oneof(fc.constantFrom('bad', ''), { arbitrary: dumped, weight: 5 })],
  ['CSV', 'file', fc.constantFrom(...CSV_LINES)],
])('a position inside a chunk of a %s is that of a read which ends there, and can be read on from', async (name, kind, line) => {
  const lines = fc.array(fc.tuple(line, fc.constantFrom('\n', '\r\n', '\r')), { minLength: 3 });
  const encoding = fc.constantFrom<BufferEncoding>('utf8', 'utf16le');
  const property = fc.asyncProperty(lines, encoding, fc.nat(), async (lines, encoding, pick) => {
    const path = save(Buffer.from(`\uFEFF${lines.flat().join('')}`, encoding));
    const source = () => open(path, kind, name === 'CSV' ? CSV : undefined);
    const { messages } = await readOn(source());
    // The second cut is in a chunk that begins at the first.
    for (let [from, passed, cuts] = [START, 0, 0]; cuts < 2 && messages.length - passed > 1; cuts++) {
      const count = 1 + (pick % (messages.length - passed - 1));
      const position = (await readOn(source(), from)).chunks[0].positionAfter(count);
      const auditor = source();
      await auditor.survey(new Map([[0, position]]));
      const before = await readRange(auditor, from, position.offset);
      expect([before.position, before.messages]).toEqual([position, messages.slice(passed, passed + count)]);
      [from, passed] = [position, passed + count];
      expect((await readOn(source(), from)).messages).toEqual(messages.slice(passed));
    }
  });
  await fc.assert(property, { seed, numRuns: 60 });
});

test('a follower is told whether more is there, also if that turns out to be half a line', async () => {
  const line = `${'x'.repeat(999)}\n`;
  const reader = follow(open(save(line.repeat(2 * Math.floor(BLOCK_BYTES / line.length)) + 'y'.repeat(5000))));
  const chunks = [await reader.next(), await reader.next(), await reader.next()];
  expect(chunks.map((chunk) => [chunk?.hasMore, chunk?.messages.count])).toEqual([
    [true, 1048],
    [true, 1048],
    [false, 0],
  ]);
  expect(chunks[2]?.to).toEqual(chunks[1]?.to);
});
