import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Batch, type BatchLimits } from '../../connector/batch.js';
import { createHold, MOST_HELD_MESSAGES } from '../../connector/hold.js';
import { seed } from '../changelog/seed.js';
import { chunkOf, decoderOf, LIMITS, signedKeys } from './scripts.js';

const HOLD_MS = 10;
const KEYLESS = { pairing: { ...LIMITS.pairing, isKeyed: false } };
const SESSIONS = { pairing: { ...LIMITS.pairing, movingCells: [0, 2] } };
const ACROSS = { pairing: { ...LIMITS.pairing, crossesPartitions: true } };

function rig(limits: Partial<BatchLimits> = {}) {
  const scripts: string[][] = [[], [], []];
  const hold = createHold({ ...LIMITS, holdMs: HOLD_MS, ...limits }, decoderOf(scripts));
  const it = {
    scripts,
    hold,
    now: 0,
    open: new Batch(),
    send(words: string | string[], partition = 0, hasMore = false) {
      const list = typeof words === 'string' ? words.split(' ') : words;
      const from = scripts[partition].push(...list) - list.length;
      hold.add(it.open, chunkOf(partition, from, list.length, hasMore), it.now);
    },
    close() {
      hold.expire(it.open, it.now);
      hold.meet(it.open);
      const batch = it.open;
      it.open = new Batch();
      return batch;
    },
    rows: () => signedKeys(it.close()).join(' '),
  };
  return it;
}

test.each([
  ['an update', '+x -a | +a', '+x | -a +a', {}],
  ['two subtasks', '+x -a -b +a | +b', '+x | -a -b +a +b', {}],
  ['a subtask between the two records of another', '-a | -b +b -c +c | +a', ' |  | -a -b +b -c +c +a', {}],
  ['a delete and its tombstone', '-a -a | +a', ' | -a -a +a', {}],
  ['a dead letter between the two', '-a bad | +a', ' | -a +a', {}],
  ['a whole update in one message', '-a,+a +b,-c', '-a +a +b -c', {}],
  ['rows with no key', '+x -a -b +c | +d -e +f', '+x | -a -b +c +d -e +f', KEYLESS],
  ['sessions that merge', '-1/a/2 -4/a/5 +1/b/1 | +1/a/5', ' | -1/a/2 -4/a/5 +1/b/1 +1/a/5', SESSIONS],
  ['what a truncate has made void', '-a truncate -b | +b', '0a | -b +b', {}],
  ['a weight, which is not held', '-a*3 | -b | +b', '-a |  | -b +b', {}],
  ['a hold of zero', '+x -a | +a', '+x -a | +a', { holdMs: 0 }],
])('batches end where they should with %s', (_, chunks, batches, limits) => {
  const { send, rows } = rig(limits);
  expect(chunks.split(' | ').map((words) => (send(words), rows()))).toEqual(batches.split(' | '));
});

test('a lone retraction waits for the bound, and no other partition waits with it', () => {
  const it = rig();
  it.send('-a');
  it.now = HOLD_MS - 1;
  it.send('+b -c');
  it.send('-d +d', 1);
  expect(it.hold.expire(it.open, it.now)).toBe(1);
  expect(it.rows()).toBe('-d +d');
  it.now++;
  expect(it.rows()).toBe('-a +b');
});

test('an update that changes the key is not parted when its time is up', () => {
  const it = rig();
  it.send('-a');
  it.now = HOLD_MS;
  it.send('+b -c');
  expect(it.rows()).toBe('-a +b');
});

test('keys that come and go without end do not part the last update', () => {
  const it = rig();
  it.send('-a -b');
  it.now = HOLD_MS;
  it.send('+a -c +b -d +d -e');
  expect(it.rows()).toBe('-a -b +a -c +b -d +d');
});

test('time decides nothing while the input has more', () => {
  const it = rig();
  it.send('-a', 0, true);
  it.now = 100 * HOLD_MS;
  expect(it.rows()).toBe('');
  it.send('+a -b');
  expect(it.rows()).toBe('-a +a');
});

test('an add from another partition takes its retraction along, and an earlier update there does not', () => {
  const it = rig(ACROSS);
  it.send('-a', 0);
  it.send('-b', 1);
  it.send('+a -b +b', 2);
  expect(it.rows()).toBe('+a -b +b -a');
});

test('of nothing but deletes, only so many messages and bytes are held', () => {
  const deletes = Array.from({ length: 3 * MOST_HELD_MESSAGES }, (_, n) => `-${n}`);
  const heldOf = (words: string[], limits = {}) => {
    const it = rig(limits);
    for (let n = 0; n < 3; n++) it.send(words, 0, true);
    return 3 * words.length - it.close().records;
  };
  expect(heldOf(deletes)).toBe(MOST_HELD_MESSAGES);
  expect(heldOf(deletes, { bytes: 110 })).toBe(10);
  expect(heldOf(deletes, { bytes: 1 })).toBe(1);
  expect(heldOf(['-a', ...Array(100).fill('bad')], { bytes: 1000 })).toBe(0);
});

test('long messages with short rows do not pile up behind a lone retraction', () => {
  const it = rig({ bytes: 1000 });
  it.scripts[0].push('-a', '+b', '+c', '+d', '-e');
  const released = it.scripts[0].map((_, offset) => {
    const chunk = chunkOf(0, offset, 1, true);
    it.hold.add(it.open, { ...chunk, messages: { ...chunk.messages, bytes: Buffer.alloc(offset < 4 ? 400 : 2000) } }, 0);
    return it.rows();
  });
  expect(released).toEqual(['', '', '', '-a +b +c +d', '']);
});

test('a chunk that fails to decode leaves what is held as it was', () => {
  const it = rig();
  it.send('+x -a');
  expect(() => it.send('+a throw')).toThrow('stopped');
  expect(it.rows()).toBe('+x');
  it.hold.flush(it.open);
  const batch = it.close();
  expect([signedKeys(batch), batch.moves.get(0)]).toMatchObject([['-a'], { from: 1, to: { offset: 2 } }]);
});

test('a batch ends at the last point where no update is open, however subtasks and chunks interleave', () => {
  const turns = fc.array(fc.record({ subtask: fc.nat(2), key: fc.nat(1), endsChunk: fc.boolean() }), { size: 'medium' });
  const property = fc.property(turns, fc.boolean(), (turns, isKeyed) => {
    const it = rig(isKeyed ? {} : KEYLESS);
    const open = new Map<number, string>();
    let [chunk, sent, clean, reached] = [[] as string[], 0, 0, 0];
    for (const { subtask, key, endsChunk } of turns) {
      const pending = open.get(subtask);
      if (pending) open.delete(subtask);
      else open.set(subtask, `k${subtask}${key}`);
      chunk.push(pending ? `+${pending}` : `-${open.get(subtask)}`);
      sent++;
      if (open.size === 0) clean = sent;
      if (!endsChunk) continue;
      it.send(chunk);
      chunk = [];
      reached = it.close().moves.get(0)?.to.offset ?? reached;
      expect(reached).toBe(clean);
    }
  });
  fc.assert(property, { seed, numRuns: 300 });
});

test('whatever is held, a batch has exactly the messages that its positions pass, and none waits beyond the bound', () => {
  const word = fc.constantFrom('-a', '-b', '-c', '+a', '+b', '+c', '-a,+a', '-a,-b', '-b*2', '?a', '?b,-c', 'bad', 'skip');
  const step = fc.record({
    partition: fc.nat(2),
    words: fc.array(word, { minLength: 1, maxLength: 5 }),
    passes: fc.nat(HOLD_MS / 2),
    closes: fc.boolean(),
  });
  const limits = fc.constantFrom({}, KEYLESS, ACROSS, { bytes: 40 });
  const property = fc.property(fc.array(step, { size: 'medium' }), limits, (steps, limits) => {
    const it = rig(limits);
    const readAt: number[][] = [[], [], []];
    const positions = [0, 0, 0];
    const rowsOf = ({ changes }: Batch, first = 0, end = changes.count) =>
      Array.from({ length: end - first }, (_, n) => `${changes.weights[first + n]} ${changes.rowText(first + n)}`);
    const contentOf = (batch: Batch, partition: number) => ({
      rows: rowsOf(batch).filter((_, i) => batch.partitions()[i] === partition),
      letters: batch.deadLetters.filter((letter) => letter.partition === partition),
      partials: batch.partials
        .filter(({ letter }) => letter.partition === partition)
        .map(({ first, end }) => rowsOf(batch, first, end)),
    });

    function check(batch: Batch): void {
      let records = 0;
      positions.forEach((from, partition) => {
        const move = batch.moves.get(partition);
        expect(move?.from ?? from).toBe(from);
        const to = (positions[partition] = move?.to.offset ?? from);
        const plain = new Batch();
        createHold({ ...LIMITS, holdMs: 0 }, decoderOf(it.scripts)).add(plain, chunkOf(partition, from, to - from), 0);
        expect(contentOf(batch, partition)).toEqual(contentOf(plain, partition));
        expect(readAt[partition][to] ?? Infinity).toBeGreaterThan(it.now - HOLD_MS);
        records += to - from;
      });
      expect(batch.records).toBe(records);
    }

    for (const { partition, words, passes, closes } of steps) {
      it.send(words, partition);
      readAt[partition].push(...words.map(() => it.now));
      it.now += passes;
      if (closes) check(it.close());
    }
    it.hold.flush(it.open);
    check(it.close());
    expect(positions).toEqual(it.scripts.map(({ length }) => length));
  });
  fc.assert(property, { seed, numRuns: 100 });
});
