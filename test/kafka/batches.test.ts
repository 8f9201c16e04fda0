import { gzipSync } from 'node:zlib';
import zstd from '@foxglove/wasm-zstd';
import fc from 'fast-check';
import { compressFrameSync } from 'lz4-napi';
import { compressSync } from 'snappy';
import { beforeAll, describe, expect, test } from 'vitest';
import { outline, unpack, Unreadable, type Slice } from '../../source/kafka/batches.js';
import { loadCodecs, MAX_BATCH_BYTES } from '../../source/kafka/codecs.js';
import { positionAt, positionsAmong } from '../../source/kafka/marks.js';
import { readPlainly, Unsound } from './plain-batches.js';
import { recordsOf } from './reading.js';
import { seal, writeBatch, type BatchPlan } from './write-batches.js';

const [APPEND_TIME, TRANSACTIONAL, CONTROL] = [0x08, 0x10, 0x20];
/** By codec. These are the framings of librdkafka, where the tests on a broker have Java's. */
const COMPRESS: ((bytes: Buffer) => Buffer)[] = [
  (bytes) => bytes,
  (bytes) => gzipSync(bytes),
  (bytes) => compressSync(bytes),
  (bytes) => compressFrameSync(bytes),
  (bytes) => zstd.compress(bytes),
];

beforeAll(() => Promise.all([zstd.isLoaded, loadCodecs([1, 2, 3, 4])]));

function readQuickly(slice: Slice): ReturnType<typeof readPlainly> {
  const whole = outline(slice);
  const runs = [...unpack(slice, whole)];
  const edges = [slice.from, ...runs.map((run) => run.offset)];
  expect([...runs.map((run) => run.from), whole.offset]).toEqual(edges);
  return { records: runs.flatMap((run) => recordsOf(run.messages)), reached: whole.offset };
}

function outcome(read: typeof readPlainly, slice: Slice) {
  try {
    return read(slice);
  } catch (error) {
    if (error instanceof Unsound || error instanceof Unreadable) return 'refused';
    throw error;
  }
}

const sliceOf = (batches: Buffer[], changes: Partial<Slice> = {}): Slice => ({
  topic: 'orders',
  partition: 3,
  from: 0,
  to: Infinity,
  aborted: [],
  records: Buffer.concat(batches),
  ...changes,
});

const bytes = fc
  .oneof(fc.uint8Array({ maxLength: 6 }), fc.uint8Array({ minLength: 60, maxLength: 70 }))
  .map(Buffer.from<Uint8Array>);
const gap = fc.constantFrom(0, 0, 0, 1, 200);
const record = fc.record({
  gap,
  timeDelta: fc.oneof(fc.integer({ min: -70, max: 70 }), fc.integer({ min: -(2 ** 45), max: 2 ** 45 })),
  key: fc.option(fc.oneof(bytes, fc.constant(Buffer.alloc(4)))),
  value: fc.option(bytes),
  header: fc.option(bytes, { nil: undefined }),
});
const step = fc.record({
  kind: fc.constantFrom('plain', 'transactional', 'transactional', 'commit', 'abort'),
  producerId: fc.constantFrom(0n, 2n ** 60n, 2n ** 60n + 1n),
  codec: fc.constantFrom(0, 0, 0, 1, 2, 3, 4),
  stamp: fc.constantFrom(0, APPEND_TIME),
  records: fc.array(record, { maxLength: 4 }),
  before: gap,
  after: gap,
});

/** A log with gaps, emptied batches and interleaved transactions, what is committed in it, and a range that begins in it. */
const log = fc
  .tuple(
    fc.constantFrom(0, 2 ** 32 - 3, 2 ** 52),
    fc.array(step, { minLength: 1, maxLength: 12, size: 'max' }),
    fc.nat(),
    fc.nat(),
  )
  .map(([start, steps, fromChoice, toChoice]) => {
    const batches: { plan: BatchPlan; isAborted: boolean }[] = [];
    const open = new Map<bigint, typeof batches>();
    const aborted: { producerId: bigint; firstOffset: number; marker: number }[] = [];
    let end = start;
    for (const { kind, producerId, codec, stamp, before, after, ...rest } of steps) {
      const isMarker = kind === 'commit' || kind === 'abort';
      const marker = { gap: 0, timeDelta: 0, key: Buffer.of(0, 0, 0, kind === 'commit' ? 1 : 0), value: Buffer.alloc(6) };
      let offsetDelta = -1;
      const records = (isMarker ? [marker] : rest.records).map((own) => ({ ...own, offsetDelta: (offsetDelta += 1 + own.gap) }));
      const attributes = stamp | (kind === 'plain' ? 0 : TRANSACTIONAL) | (isMarker ? CONTROL : codec);
      const place = { baseOffset: end + before, lastOffsetDelta: Math.max(0, offsetDelta + after), epoch: 0 };
      const batch = { plan: { ...place, attributes, baseTime: 1.7e12, maxTime: 1.8e12, producerId, records }, isAborted: false };
      const transaction = open.get(producerId) ?? [];
      if (kind === 'transactional') open.set(producerId, [...transaction, batch]);
      if (isMarker) open.delete(producerId);
      if (kind === 'abort' && transaction.length > 0) {
        for (const member of transaction) member.isAborted = true;
        aborted.push({
          producerId,
          firstOffset: transaction[0].plan.baseOffset,
          marker: place.baseOffset + place.lastOffsetDelta,
        });
      }
      batches.push(batch);
      end = place.baseOffset + place.lastOffsetDelta + 1;
    }
    const from = start + (fromChoice % 2 ? 0 : fromChoice % (end - start));
    const to = toChoice % 2 ? Infinity : from + 1 + (toChoice % (end - from));
    const sent = batches.filter(({ plan }) => plan.baseOffset + plan.lastOffsetDelta >= from);
    return {
      plans: sent.map(({ plan }) => plan),
      range: { from, to, aborted: aborted.filter(({ marker }) => marker >= from) },
      reached: Math.min(to, end),
      committed: sent
        .filter(({ plan, isAborted }) => !isAborted && !(plan.attributes & CONTROL))
        .flatMap(({ plan }) => plan.records.map(({ offsetDelta }) => plan.baseOffset + offsetDelta))
        .filter((offset) => offset >= from && offset < to),
    };
  });

const write = (plan: BatchPlan) => writeBatch(plan, COMPRESS[plan.attributes & 7]);
const edit = fc.record({
  batch: fc.nat(),
  place: fc.nat(),
  removed: fc.constantFrom(0, 1, 1, 1, 3),
  added: fc.oneof(
    fc.array(fc.constantFrom(0, 1, 2, 3, 0x7f, 0x80, 0xff), { maxLength: 11 }),
    fc.array(fc.nat(255), { maxLength: 1 }),
  ),
});

describe('the parser of record batches', () => {
  test('finds the committed records of any log, as its plain twin does', () => {
    const property = fc.property(log, ({ plans, range, reached, committed }) => {
      const slice = sliceOf(plans.map(write), range);
      const found = readQuickly(slice);
      expect(found).toEqual(readPlainly(slice));
      expect([found.records.map(({ offset }) => offset), found.reached]).toEqual([committed, reached]);
    });
    fc.assert(property, { seed: 1, numRuns: 1500 });
  });

  test('stops before a batch that the broker has cut short, at whichever byte', () => {
    const property = fc.property(log, ({ plans, range }) => {
      const slice = sliceOf(plans.slice(0, 2).map(write), range);
      for (let size = 0; size < slice.records.length; size++) {
        const cut = { ...slice, records: slice.records.subarray(0, size) };
        expect(readQuickly(cut)).toEqual(readPlainly(cut));
      }
    });
    fc.assert(property, { seed: 2, numRuns: 20 });
  });

  test('refuses just what its twin refuses when bytes are mangled, under a good checksum or a bad one', () => {
    const seen = new Set<boolean>();
    const stage = fc.constantFrom('before compression', 'before the checksum', 'after the checksum');
    const property = fc.property(log, stage, edit, ({ plans, range }, stage, { batch, place, removed, added }) => {
      function mangle(sound: Buffer): Buffer {
        const at = place % sound.length;
        return Buffer.concat([sound.subarray(0, at), Buffer.from(added), sound.subarray(at + removed)]);
      }
      const batches = plans.map((plan, index) => {
        if (index !== batch % plans.length) return write(plan);
        if (stage === 'before compression') return writeBatch(plan, (records) => COMPRESS[plan.attributes & 7](mangle(records)));
        return stage === 'before the checksum' ? seal(mangle(write(plan))) : mangle(write(plan));
      });
      const slice = sliceOf(batches, range);
      const found = outcome(readQuickly, slice);
      expect(found).toEqual(outcome(readPlainly, slice));
      seen.add(found === 'refused');
    });
    fc.assert(property, { seed: 3, numRuns: 6000, unbiased: true });
    expect(seen.size).toBe(2);
  });

  function planOf(baseOffset: number, value: Buffer, attributes = 0): BatchPlan {
    const records = [{ offsetDelta: 0, timeDelta: 0, key: null, value }];
    return { baseOffset, lastOffsetDelta: 0, epoch: baseOffset, attributes, baseTime: 0, maxTime: 0, producerId: -1n, records };
  }

  test('unpacks a well compressed fetch a megabyte or so at a time, and gives each run the epoch of its last batch', () => {
    const slice = sliceOf([0, 1, 2, 3, 4].map((offset) => write(planOf(offset, Buffer.alloc(600_000), 4))));
    const runs = [...unpack(slice, outline(slice))];
    expect(runs.map(({ from, offset, epoch, messages }) => [from, offset, epoch, messages.count])).toEqual([
      [0, 2, 1, 2],
      [2, 4, 3, 2],
      [4, 5, 4, 1],
    ]);
  });

  test('gives a position inside a run the epoch of the record before it', () => {
    const slice = sliceOf([0, 1, 4, 5].map((offset) => write(planOf(offset, Buffer.alloc(1), 0))));
    const [{ messages, epochs }] = unpack(slice, outline(slice));
    expect([1, 2, 3].map(positionsAmong('id', messages.offsets, epochs))).toEqual([
      positionAt('id', 1, 0),
      positionAt('id', 2, 1),
      positionAt('id', 5, 4),
    ]);
  });

  test.each([1, 2, 3, 4])('refuses a batch that codec %i would unpack to more than the limit', (codec) => {
    // gzip members and zstd frames may be strung together, which spares making the whole.
    const repeated = () => Buffer.concat(Array(1 + (MAX_BATCH_BYTES >> 20)).fill(COMPRESS[codec](Buffer.alloc(1 << 20))));
    const huge = codec === 1 || codec === 4 ? repeated : () => COMPRESS[codec](Buffer.alloc(MAX_BATCH_BYTES + 1));
    const slice = sliceOf([writeBatch(planOf(0, Buffer.alloc(0), codec), huge)]);
    expect(() => readQuickly(slice)).toThrow('it unpacks to more than 256 MiB');
  });

  test('names the topic, partition and offset of an unknown codec or an old format', () => {
    const unknown = sliceOf([writeBatch(planOf(7, Buffer.alloc(1), 5))]);
    expect(() => readQuickly(unknown)).toThrow(
      'offset 7 of topic orders, partition 3, cannot be read: its compression, number 5',
    );
    const old = sliceOf([writeBatch(planOf(7, Buffer.alloc(1))).fill(1, 16, 17)]);
    expect(() => readQuickly(old)).toThrow('Offset 7 of topic orders, partition 3, is in message format v1');
  });
});
