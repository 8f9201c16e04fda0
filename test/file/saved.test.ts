import { appendFileSync } from 'node:fs';
import fc from 'fast-check';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { openFile } from '../../source/file/file.js';
import { START } from '../../source/file/progress.js';
import { define, message, outcomes } from '../changelog/decoding.js';
import { seed } from '../changelog/seed.js';
import { dumpLine, follow, open, readOn, readRange, save, type Message } from './reading.js';

const CSV = define({ k: 'STRING', n: 'DECIMAL(9,2)' }, { input: 'file', format: { type: 'action-csv', order: ['k', 'n'] } });
const ENCODINGS = {
  'UTF-8': (text: string) => Buffer.from(text),
  'UTF-16': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'big-endian UTF-16': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
  'UTF-16 with no mark': (text: string) => Buffer.from(text, 'utf16le'),
  'big-endian UTF-16 with no mark': (text: string) => Buffer.from(text, 'utf16le').swap16(),
};
/** Each holds the byte of a line break or a quote in UTF-16. */
const AWKWARD = '\u0a0d\u220a😀';

const decoded = (messages: Message[]) =>
  outcomes(
    CSV,
    messages.map(({ key, value }) => message(value, key)),
  ).flat();
const changesIn = async (content: string | Buffer) => decoded((await readOn(open(save(content), 'file', CSV))).messages);

test.each(Object.entries(ENCODINGS))('lines and dumps in %s are read with any line end', async (_, encode) => {
  for (const end of ['\n', '\r\n', '\r']) {
    const bytes = encode(['{}', '', AWKWARD, ''].join(end));
    const { messages, position } = await readOn(open(save(bytes)));
    expect(messages).toMatchObject([
      { offset: 1, value: '{}' },
      { offset: 3, value: AWKWARD },
    ]);
    expect(position.offset).toBe(bytes.length);
    const dump = save(encode(dumpLine({ payload: AWKWARD }).replace('\n', end)));
    expect((await readOn(open(dump, 'kcat'))).messages).toMatchObject([{ value: AWKWARD }]);
  }
});

test('half of a surrogate pair is never replaced', async () => {
  const { messages } = await readOn(open(save(ENCODINGS['UTF-16']('a\ud800\nb\n'))));
  expect(messages).toMatchObject([{ unreadable: expect.stringContaining('UTF-16') }, { value: 'b', unreadable: undefined }]);
});

test.each([
  ['semicolons and decimal commas', 'sep=;\r\nADD;a;1,5\r\nRETRACT;b;2\r\n;;\r\n'],
  ['a title and a header', 'Orders report,,\n,,\n# Exported: 1 March, 2026\naction,k,n\nADD,a,1.5\nRETRACT,b,2'],
  ['its columns reversed', '"N"\t"K"\t"Action"\r"1.5"\t"a"\t"ADD"\r2\tb\tRETRACT\r'],
  ['a second header in another order', 'action,n,k\nADD,1.5,a\n\uFEFFaction;k;n\nRETRACT;b;2\n'],
])("a CSV with %s gives the clean file's changes", async (_, text) => {
  for (const encode of Object.values(ENCODINGS)) expect(await changesIn(encode(text))).toEqual(['+a\t1.5', '-b\t2']);
});

test('among the records, a line that only resembles a header is a bad record', async () => {
  const bad = expect.stringContaining('not ADD or RETRACT');
  const lines = [
    'op,user,count',
    'ADD,a,1',
    'DELETE,k,n',
    'type,alice,bob',
    'type,k,bob',
    'Op;User;Count',
    'ADD,b,2',
    'n,k,op',
    '3,c,ADD',
  ];
  expect(await changesIn(lines.join('\n'))).toEqual(['+a\t1', bad, bad, bad, '+b\t2', '+c\t3']);
});

test('a title is skipped aloud, and only above the records', async () => {
  const warnings: string[] = [];
  const log = pino({}, { write: (line) => warnings.push(line) });
  const path = save('Orders\nADD a 1\nADDD,a,1\n{"k":1}\nADD,a,1\nTotal\n');
  const { messages } = await readOn(openFile({ kind: 'file', path }, log, CSV));
  expect(messages.map(({ offset }) => offset)).toEqual([2, 3, 4, 5, 6]);
  expect(warnings).toEqual([expect.stringMatching(/Line 1 of .* title.*Orders/)]);
});

test('a quoted line break stays in its record, and a stray quote spoils only its own line', async () => {
  const text = 'ADD,"a\r\n\nADD,x,9\n",1\nADD,"b,2\nADD,c,3\nADD,"d",4\nADD,"e,5\nADD,f,6\n';
  const { messages } = await readOn(open(save(text), 'file', CSV));
  const stray = expect.stringContaining('does not close');
  expect(messages.map(({ offset }) => offset)).toEqual([1, 5, 6, 7, 8, 9]);
  expect(decoded(messages)).toEqual(['+a\\r\\n\\nADD,x,9\\n\t1', stray, '+c\t3', '+d\t4', stray, '+f\t6']);
  expect(await changesIn('k;n;op\n"a,";1;ADD\n",b\nc";2;ADD\n')).toEqual(['+a,\t1', '+,b\\nc\t2']);
});

test('a record of several lines stays whole across blocks, and a follower waits for its end', async () => {
  const long = 'x\n'.repeat(700_000);
  const path = save(`ADD,a,1\nADD,"${long}`);
  const reader = follow(open(path, 'file', CSV));
  expect(await reader.nextValues()).toEqual(['ADD,a,1']);
  const waiting = reader.nextValues();
  appendFileSync(path, '",2\n');
  expect((await waiting)?.map((value) => value === `ADD,"${long}",2`)).toEqual([true]);
  reader.abort();
});

test('however a CSV grows between runs, an auditor reads what the runs read', async () => {
  const piece = fc.constantFrom('ADD,', 'ADD,"', 'op,n,k\n', 'k;op;n\n', 'Title\n', '"', '",1', AWKWARD, ';', '\n', '\r\n', '\r');
  const encoding = fc.constantFrom(...Object.values(ENCODINGS));
  const cuts = fc.array(fc.nat(), { maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(piece, { size: 'medium', maxLength: 25 }),
    encoding,
    cuts,
    fc.nat(),
    async (pieces, encode, at, a) => {
      const bytes = encode(`Top\n${pieces.join('')}`);
      const path = save('');
      const positions = [START];
      const seen: Message[][] = [];
      let written = 0;
      for (const end of [...at.map((it) => it % bytes.length).sort((x, y) => x - y), bytes.length]) {
        appendFileSync(path, bytes.subarray(written, (written = end)));
        const { messages, position } = await readOn(open(path, 'file', CSV), positions.at(-1));
        seen.push(messages);
        positions.push(position);
      }
      const [from, last] = [a % seen.length, positions[seen.length]];
      const auditor = open(path, 'file', CSV);
      await auditor.survey(new Map([[0, last]]));
      expect(last.offset).toBe(bytes.length);
      expect((await readRange(auditor, positions[from], last.offset)).messages).toEqual(seen.slice(from).flat());
    },
  );
  await fc.assert(property, { seed, numRuns: 300 });
});
