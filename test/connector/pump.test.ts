import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { pump, type Stages } from '../../connector/pump.js';
import type { Chunk } from '../../source/source.js';

const NEVER = new AbortController().signal;
const TWO_RECORDS = { records: 2, bytes: Infinity, intervalMs: 3_600_000 };

function chunkAt(from: number): Chunk {
  const [spans, partitions, offsets] = [new Int32Array(4), new Int32Array(1), Float64Array.of(from)];
  const messages = { bytes: Buffer.alloc(0), count: 1, spans, partitions, offsets, timestamps: new Float64Array(1) };
  return { partition: 0, from, to: { offset: from + 1, mark: '' }, messages };
}

/** An input of one-record chunks. `committed` lists each batch's first offset and its end. */
function rig(length: number, hooks: { decode?(offset: number): void; commit?(from: number): unknown } = {}) {
  const seen = { read: 0, committed: [] as number[][] };
  const stages: Stages = {
    async *read(signal) {
      while (seen.read < length && !signal.aborted) yield chunkAt(seen.read++);
    },
    decode: (messages) => void hooks.decode?.(messages.offsets[0]),
    stage:
      async ({ moves }) =>
      async () => {
        const { from, to } = moves.get(0)!;
        await hooks.commit?.(from);
        seen.committed.push([from, to.offset]);
      },
  };
  return { seen, stages };
}

const failAt = (bad: number) => (offset: number) => {
  if (offset === bad) throw new Error(`failed at ${bad}`);
};

test('batches are contiguous, and the last one does not wait for the interval', async () => {
  const { seen, stages } = rig(5);
  await pump(stages, TWO_RECORDS, NEVER);
  expect(String(seen.committed)).toBe('0,2,2,4,4,5');
});

test('reading stops at three batches while a commit hangs, and a stop commits them all', async () => {
  let release = () => {};
  const hanging = new Promise<void>((resolve) => (release = resolve));
  const { seen, stages } = rig(Infinity, { commit: () => hanging });
  const stop = new AbortController();
  const pumping = pump(stages, TWO_RECORDS, stop.signal);
  for (let turn = 0; turn < 100; turn++) await setImmediate();
  expect(seen).toEqual({ read: 6, committed: [] });
  stop.abort();
  release();
  await pumping;
  expect(String(seen.committed)).toBe('0,2,2,4,4,6');
});

test('nothing is committed after a commit that failed', async () => {
  const { seen, stages } = rig(Infinity, { commit: failAt(2) });
  await expect(pump(stages, TWO_RECORDS, NEVER)).rejects.toThrow('failed at 2');
  expect(seen.committed).toEqual([[0, 2]]);
});

test('what came before a record that stops the pipeline is committed', async () => {
  const { seen, stages } = rig(Infinity, { decode: failAt(3) });
  await expect(pump(stages, TWO_RECORDS, NEVER)).rejects.toThrow('failed at 3');
  expect(String(seen.committed)).toBe('0,2,2,3');
});

test("a batch's rows stay as they are until it has been staged, and then their memory serves again", async () => {
  const [rows, memories] = [[] as string[], new Set()];
  const stages: Stages = {
    ...rig(20).stages,
    decode: (messages, _, into) => void into.pushText(String(messages.offsets[0]), 1, 1),
    async stage({ changes }) {
      await sleep(20);
      rows.push(...Array.from({ length: changes.count }, (_, i) => changes.rowText(i)));
      memories.add(changes);
      return () => sleep(10);
    },
  };
  await pump(stages, TWO_RECORDS, NEVER);
  expect(rows).toEqual(Array.from({ length: 20 }, (_, n) => String(n)));
  expect(memories.size).toBe(2);
});
