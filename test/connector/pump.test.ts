import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { pump, type Stages } from '../../connector/pump.js';
import { whenAborted } from '../../runtime/abort.js';
import { chunkOf, decoderOf, LIMITS, signedKeys } from './scripts.js';

const NEVER = new AbortController().signal;
const TWO_RECORDS = { ...LIMITS, records: 2 };

/** An input of one-record chunks. `committed` lists each batch's first offset and its end. */
function rig(length: number, hooks: { decode?(offset: number): void; commit?(from: number): unknown } = {}) {
  const seen = { read: 0, committed: [] as number[][] };
  const stages: Stages = {
    async *read(signal) {
      while (seen.read < length && !signal.aborted) yield chunkOf(0, seen.read++, 1);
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

describe('a trailing retraction', () => {
  /** `batches` lists each batch's keys. `read` gives the chunks of the scripts' partitions. */
  function scripted(scripts: string[], read: Stages['read'], commit?: () => Promise<unknown>) {
    const batches: string[] = [];
    const stages: Stages = {
      read,
      decode: decoderOf(scripts.map((script) => script.split(' '))),
      async stage(batch) {
        const rows = signedKeys(batch).join(' ');
        return async () => void (await commit?.(), batches.push(rows));
      },
    };
    return { batches, stages };
  }

  test.each([
    ["is committed at the input's end", () => {}, ['+a -b']],
    ['is left for the next reader by a stop', (stop: AbortController) => stop.abort(), ['+a']],
    ['is left for the next reader by a failure', () => failAt(0)(0), ['+a']],
  ])('%s', async (_, end, expected) => {
    const stop = new AbortController();
    const { batches, stages } = scripted(['+a -b'], async function* () {
      yield chunkOf(0, 0, 2);
      end(stop);
    });
    await pump(stages, LIMITS, stop.signal).catch((error) => expect(error.message).toBe('failed at 0'));
    expect(batches).toEqual(expected);
  });

  test('is committed after the bound, though nothing more is read', async () => {
    const stop = new AbortController();
    async function* read(signal: AbortSignal) {
      yield chunkOf(0, 0, 1);
      await whenAborted(signal);
    }
    const { batches, stages } = scripted(['-a'], read, async () => stop.abort());
    await pump(stages, { ...LIMITS, intervalMs: 1, holdMs: 20 }, stop.signal);
    expect(batches).toEqual(['-a']);
  });

  test('does not run out of time while a slow commit keeps its partner from being read', async () => {
    vi.useFakeTimers({ toFake: ['performance'] });
    onTestFinished(() => void vi.useRealTimers());
    let isStalled = false;
    async function* read() {
      for (const from of [0, 1]) yield chunkOf(0, from, 1);
      isStalled = true;
      yield chunkOf(0, 2, 2);
      yield chunkOf(0, 4, 1);
    }
    const { batches, stages } = scripted(['+a +b +c -d +d'], read, async () => {
      if (batches.length > 0) return;
      while (!isStalled) await setImmediate();
      for (let turn = 0; turn < 10; turn++) await setImmediate();
      vi.advanceTimersByTime(2 * LIMITS.holdMs);
    });
    await pump(stages, { ...LIMITS, records: 1 }, NEVER);
    expect(batches).toEqual(['+a', '+b', '+c', '-d +d']);
  });
});
