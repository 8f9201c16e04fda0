import { pino } from 'pino';
import { expect, test } from 'vitest';
import { openFile } from '../../source/file/file.js';
import { dumpLine, open, readOn, save } from './reading.js';

const readDump = async (content: string | Buffer) => (await readOn(open(save(content), 'kcat'))).messages;

test('a dump gives its own partitions, offsets, times, keys and tombstones', async () => {
  const lines = [
    dumpLine({ partition: 3, offset: 7, ts: 1_700_000_000_000, key: 'é', payload: '{"a":"😀\n"}', headers: ['h', 'v'] }),
    dumpLine({ topic: undefined, ts: -1, key: '', payload: null }),
    dumpLine({ offset: 9, ts: undefined, key: undefined, payload: '' }),
  ];
  expect(await readDump(lines.join(''))).toEqual([
    { partition: 3, offset: 7, timestamp: 1_700_000_000_000, key: 'é', value: '{"a":"😀\n"}' },
    { partition: 0, offset: 0, timestamp: 0, key: '', value: null },
    { partition: 0, offset: 9, timestamp: 0, key: null, value: '' },
  ]);
});

test('a binary key and payload come back byte for byte', async () => {
  const all = Buffer.concat([Buffer.from(Array.from({ length: 256 }, (_, n) => n)), Buffer.from('\\u00e9 é')]);
  const line = Buffer.from(dumpLine({ key: '\xff', payload: all.toString('latin1') }), 'latin1');
  const { bytes, spans } = (await readOn(open(save(line), 'kcat'))).chunks[0].messages;
  expect([bytes.subarray(spans[0], spans[1]), bytes.subarray(spans[2], spans[3])]).toEqual([Buffer.from([255]), all]);
});

test('overlapping dumps give each offset once, with one warning', async () => {
  const warnings: string[] = [];
  const path = save([0, 1, 2, 1, 2, 3].map((offset) => dumpLine({ offset })).join(''));
  const { messages } = await readOn(openFile({ kind: 'kcat', path }, pino({}, { write: (line) => warnings.push(line) })));
  expect(messages.map(({ offset }) => offset)).toEqual([0, 1, 2, 3]);
  expect(warnings).toEqual([expect.stringContaining('Line 4 of')]);
});

test.each<[string, string | Buffer, string]>([
  ['broken JSON', '{"partition":\n', 'not a JSON object'],
  ['a bare message', '{"op":"c"}\n', 'from: { file }'],
  ['an offset that a number cannot hold', dumpLine({ offset: 2 ** 53 }), '"offset"'],
  ['a negative partition', dumpLine({ partition: -1 }), '"partition"'],
  ['a time as text', dumpLine({ ts: 'noon' }), '"ts"'],
  ['no payload', dumpLine({ payload: undefined }), '"payload"'],
  ['a decoded payload', dumpLine({ payload: { a: 1 } }), 'without -s'],
  ['a payload that kcat could not decode', dumpLine({ payload: null, payload_error: 'no schema' }), 'without -s'],
  ['a lone surrogate', dumpLine({ key: '\uD800' }), 'surrogate'],
  ['raw bytes beside an escaped letter', Buffer.from(dumpLine({ payload: 'éX' }).replace('X', '\\u00e9'), 'latin1'), 'not UTF-8'],
  ['another topic', dumpLine({ topic: 'u', offset: 6 }), 'is from topic "u"'],
  ['an offset before the first', dumpLine({ offset: 4 }), 'oldest first'],
])('a line with %s is unreadable, and its neighbours land', async (_, line, reason) => {
  const content = Buffer.concat([dumpLine({ offset: 5 }), line, dumpLine({ offset: 6 })].map((part) => Buffer.from(part)));
  expect(await readDump(content)).toMatchObject([
    { partition: 0, offset: 5, unreadable: undefined },
    { partition: -1, offset: 2, key: null, value: line.toString().trimEnd(), unreadable: expect.stringContaining(reason) },
    { partition: 0, offset: 6, unreadable: undefined },
  ]);
});
