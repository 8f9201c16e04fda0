import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_BATCH_BYTES } from '../../source/kafka/codecs.js';
import { createFramer, type Framer } from '../../source/kafka/framer.js';
import { seed } from '../changelog/seed.js';

const USUAL_BYTES = 200_000;

/** Passes an answer to the framer as a socket would, so many bytes at a time at most. */
function receive(framer: Framer, content: Buffer, mostBytes: number): Buffer {
  const wire = Buffer.concat([Buffer.alloc(4), content]);
  wire.writeInt32BE(content.length);
  for (let at = 0; ;) {
    const count = wire.copy(framer.space(), 0, at, at + (at < 9 ? Math.min(mostBytes, 3) : mostBytes));
    const answer = framer.take(count);
    at += count;
    if (answer) return (expect(at).toBe(wire.length), answer);
  }
}

test('an answer stays whole until it is recycled, however its bytes arrive', () => {
  const anyAnswer = fc.record({
    length: fc.oneof(fc.integer({ min: 4, max: 100 }), fc.integer({ min: 60_000, max: 300_000 })),
    mostBytes: fc.integer({ min: 500, max: 400_000 }),
    recycles: fc.nat(2),
  });
  const property = fc.property(fc.array(anyAnswer, { minLength: 8 }), (answers) => {
    const framer = createFramer('broker', USUAL_BYTES);
    const held: [Buffer, Buffer][] = [];
    for (const [n, { length, mostBytes, recycles }] of answers.entries()) {
      const content = Buffer.alloc(length, `answer ${n}`);
      held.push([receive(framer, content, mostBytes), content]);
      expect(held.every(([answer, sent]) => answer.equals(sent))).toBe(true);
      // Twice, which must not lend the memory to two answers.
      for (const [answer] of held.splice(0, recycles)) for (const part of [answer, answer.subarray(2)]) framer.recycle(part);
    }
  });
  fc.assert(property, { seed, numRuns: 50 });
});

test('the next answer takes the memory of one that was recycled', () => {
  const framer = createFramer('broker', USUAL_BYTES);
  const first = receive(framer, Buffer.alloc(USUAL_BYTES - 100), USUAL_BYTES);
  framer.recycle(first.subarray(50));
  expect(receive(framer, Buffer.alloc(USUAL_BYTES), USUAL_BYTES).buffer).toBe(first.buffer);
});

test('an answer that is larger than any batch may be is refused before memory is taken for it', () => {
  const announce = (length: number) => {
    const framer = createFramer('broker', USUAL_BYTES);
    receive(framer, Buffer.alloc(8), 8);
    framer.space().writeInt32BE(length);
    return framer.take(4);
  };
  expect(announce(MAX_BATCH_BYTES + 1000)).toBeUndefined();
  expect(() => announce(2 ** 31 - 1)).toThrow('an answer of 2047 MiB, and a record batch may have 256 MiB');
});
