import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Outage, Refusal } from '../../runtime/faults.js';
import { Expired, Replaced } from '../../source/source.js';
import { between, connect, eventually, failureOf, follow, NEVER, NOTHING_KNOWN, numbered, read, readAll } from './reading.js';
import { SHARED_BROKERS, startReading, wholeOf } from './reading.js';
import { openTopics, uniqueName, type Topics } from './topics.js';

describe.skipIf(SHARED_BROKERS.length === 0)('a topic', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics(SHARED_BROKERS)));
  afterAll(() => topics.close());

  /** One partition whose values are their offsets, in batches of ten. */
  async function countingTopic(count: number) {
    const name = await topics.create();
    for (let from = 0; from < count; from += 10) await topics.send(name, 0, numbered(from, from + 10));
    return { name, source: connect().topic(name) };
  }

  const expire = (topic: string, offset: number) =>
    topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: String(offset) }] });

  describe('that is read', () => {
    test('gives exactly the offsets from A to B, wherever they fall in its batches', async () => {
      const { source } = await countingTopic(30);
      const edges = [0, 1, 9, 10, 11, 29, 30];
      for (const from of edges) {
        for (const to of edges.filter((edge) => edge >= from)) {
          expect((await read(source, between(from, to))).values()).toEqual(numbered(from, to));
        }
      }
    });

    test('gives the position after each message of a chunk, as a read that ends there does', async () => {
      const { source } = await countingTopic(20);
      const [chunk] = (await read(source, between(8, 13))).chunks;
      expect(chunk.messages.count).toBe(5);
      for (const count of [1, 2, 3, 4])
        expect(chunk.positionAfter(count)).toEqual((await read(source, between(8, 8 + count))).positions.get(0));
    });

    test('says of each chunk whether the log goes on', async () => {
      const name = await topics.create();
      for (let n = 0; n < 4; n++) await topics.send(name, 0, ['x'.repeat(700_000)]);
      const reading = await follow(connect({ fetchBytes: 1 << 20 }).topic(name));
      await eventually(() => expect(reading.positions.get(0)?.offset).toBe(4));
      expect(reading.chunks.map(({ hasMore }) => hasMore)).toEqual([true, true, true, false]);
    });

    test('keeps null apart from empty, and passes every byte and the record time', async () => {
      const name = await topics.create({ config: { 'retention.ms': -1 } });
      const everyByte = Buffer.from([...Array(256).keys()]);
      await topics.send(name, 0, [
        { key: null, value: '', timestamp: '1700000000000' },
        { key: '', value: null, timestamp: '1600000000000', headers: { trace: 'abc' } },
        { key: everyByte, value: everyByte, timestamp: '1700000000001' },
      ]);
      expect((await readAll(connect().topic(name))).records()).toEqual([
        { offset: 0, key: null, value: '', timestamp: 1700000000000 },
        { offset: 1, key: '', value: null, timestamp: 1600000000000 },
        { offset: 2, key: everyByte.toString('latin1'), value: everyByte.toString('latin1'), timestamp: 1700000000001 },
      ]);
    });

    test("has the broker's time on every record when the broker stamps them", async () => {
      const name = await topics.create({ config: { 'message.timestamp.type': 'LogAppendTime' } });
      await topics.send(name, 0, [
        { value: 'a', timestamp: '1000' },
        { value: 'b', timestamp: '2000' },
      ]);
      const [first, second] = (await readAll(connect().topic(name))).records();
      expect(first.timestamp).toBeGreaterThan(2000);
      expect(second.timestamp).toBe(first.timestamp);
    });

    test('serves every partition, even when each batch is larger than a fetch', async () => {
      const name = await topics.create({ partitions: 4 });
      const padded = (partition: number) => numbered(0, 5).map((value) => `${partition}:${value}`.padEnd(3000));
      for (const partition of [0, 1, 2]) for (const value of padded(partition)) await topics.send(name, partition, [value]);
      const reading = await readAll(connect({ fetchBytes: 1000 }).topic(name));
      for (const partition of [0, 1, 2]) expect(reading.values(partition)).toEqual(padded(partition));
      expect(new Set(reading.chunks.slice(0, 3).map((chunk) => chunk.partition)).size).toBe(3);
    });

    test('is followed as it grows, until the read is aborted', async () => {
      const name = await topics.create({ partitions: 2 });
      const reading = await follow(connect().topic(name));
      for (const [round, partition] of [0, 1, 0, 1].entries()) {
        await topics.send(name, partition, [`round ${round}`]);
        await eventually(() => expect(reading.values(partition).at(-1)).toBe(`round ${round}`));
      }
      await reading.stop();
      expect(reading.values(0)).toEqual(['round 0', 'round 2']);
    });

    test('is waited for when the range ends beyond it', async () => {
      const { name, source } = await countingTopic(10);
      const reading = startReading(source, between(5, 12));
      await eventually(() => expect(reading.values()).toHaveLength(5));
      await topics.send(name, 0, numbered(10, 20));
      await reading.done;
      expect(reading.values()).toEqual(numbered(5, 12));
    });

    test('yields nothing to a read that was aborted before it began, or that has no range', async () => {
      const { source } = await countingTopic(10);
      for await (const chunk of source.read(between(0, 10), AbortSignal.abort())) expect.unreachable(String(chunk.from));
      for await (const chunk of source.read(new Map(), NEVER)) expect.unreachable(String(chunk.from));
    });

    test('fails the read when the client is closed, so that it is not taken for finished', async () => {
      const { name } = await countingTopic(10);
      const kafka = connect();
      const reading = await follow(kafka.topic(name));
      await eventually(() => expect(reading.values()).toHaveLength(10));
      await kafka.close();
      await expect(reading.done).rejects.toThrow(Outage);
    });
  });

  describe('that is surveyed', () => {
    test('shows where each partition starts and ends', async () => {
      const name = await topics.create({ partitions: 3 });
      await topics.send(name, 0, numbered(0, 10));
      await topics.send(name, 2, numbered(0, 4));
      await expire(name, 7);
      const survey = await connect().topic(name).survey(NOTHING_KNOWN);
      const extents = [...survey.partitions].map(([partition, { start, end }]) => `${partition}: ${start.offset} to ${end}`);
      expect(extents).toEqual(['0: 7 to 10', '1: 0 to 0', '2: 0 to 4']);
      expect(survey.compaction).toBeUndefined();
    });

    test('says how long it keeps tombstones if it is compacted', async () => {
      const name = await topics.create({ config: { 'cleanup.policy': 'compact,delete', 'delete.retention.ms': 12345 } });
      expect((await connect().topic(name).survey(NOTHING_KNOWN)).compaction).toEqual({ tombstoneRetentionMs: 12345 });
    });

    test('accepts the positions that a read of it gave, and is read on from them', async () => {
      const { name, source } = await countingTopic(20);
      const { positions } = await read(source, between(0, 13));
      const later = connect().topic(name);
      expect((await later.survey(positions)).partitions.get(0)?.end).toBe(20);
      expect((await read(later, between(positions.get(0), 20))).values()).toEqual(numbered(13, 20));
    });

    test('gives the first offset at or after a time, or else the end', async () => {
      const name = await topics.create({ partitions: 2, config: { 'retention.ms': -1 } });
      const records = ['1000', '2000', '3000'].map((timestamp) => ({ value: 'x', timestamp }));
      await topics.send(name, 0, records);
      const source = connect().topic(name);
      const found = await Promise.all([-1, 1000, 1000.5, 3000, 3001].map((time) => source.offsetsAt(time)));
      expect(found.map((offsets) => offsets.get(0))).toEqual([0, 0, 1, 2, 3]);
      expect(found.map((offsets) => offsets.get(1))).toEqual([0, 0, 0, 0, 0]);
    });
  });

  describe('that is not what the positions say', () => {
    test('is Expired at an offset before its start, and never skipped forward', async () => {
      const { name, source } = await countingTopic(30);
      await expire(name, 15);
      const error = await failureOf(read(source, between(14, 30)));
      expect(error).toBeInstanceOf(Expired);
      expect(error).toMatchObject({ partition: 0, wanted: 14, earliest: 15 });
      expect((await read(source, between(15, 30))).values()).toEqual(numbered(15, 30));
      const survey = await source.survey(new Map([[0, { offset: 14, mark: '' }]]));
      expect(survey.partitions.get(0)?.start.offset).toBe(15);
    });

    test('is Expired when records are deleted ahead of a slow reader', async () => {
      const { name } = await countingTopic(50);
      const source = connect({ fetchBytes: 1 }).topic(name);
      const chunks = source.read(await wholeOf(source), NEVER)[Symbol.asyncIterator]();
      await chunks.next();
      await expire(name, 45);
      const drain = async () => {
        while (!(await chunks.next()).done);
      };
      await expect(drain()).rejects.toMatchObject({ name: 'Expired', earliest: 45 });
    });

    test('is Replaced at an offset beyond its end, or in a partition that it lacks', async () => {
      const { source } = await countingTopic(10);
      await Promise.all([
        expect(read(source, between(11, 20))).rejects.toThrow(/was truncated.*offset 11, but ends at 10/),
        expect(source.survey(new Map([[0, { offset: 11, mark: '' }]]))).rejects.toThrow(Replaced),
        expect(source.survey(new Map([[1, { offset: 0, mark: '' }]]))).rejects.toThrow(/no longer has partition 1/),
      ]);
    });

    test('is Replaced once it has been recreated, even if it has grown past the positions', async () => {
      const { name, source } = await countingTopic(10);
      const following = await follow(source);
      await eventually(() => expect(following.values()).toHaveLength(10));
      await topics.remove(name);
      await topics.create({ name });
      await topics.send(name, 0, numbered(100, 130));
      const { positions } = following;
      const errors = await Promise.all(
        [following.done, source.survey(positions), read(source, between(positions.get(0), 30))].map(failureOf),
      );
      for (const error of errors) expect(error).toMatchObject({ name: 'Replaced', message: expect.stringMatching('recreated') });
      expect(following.values()).toEqual(numbered(0, 10));
    });

    test('is refused with the fix when it is missing, and is not created by the asking', async () => {
      const name = uniqueName();
      const source = connect().topic(name);
      const uses = [source.survey(NOTHING_KNOWN), source.offsetsAt(0), read(source, between(0, 1))];
      for (const error of await Promise.all([...uses, source.share('1').assignment(NEVER)].map(failureOf))) {
        expect(error).toBeInstanceOf(Refusal);
        expect(error.message).toContain(`has no topic ${name}. Create it`);
      }
      expect(await topics.admin.listTopics()).not.toContain(name);
    });

    test('is refused when no topic could have its name', async () => {
      await expect(connect().topic('two words').survey(NOTHING_KNOWN)).rejects.toThrow(/cannot be a topic's name/);
    });
  });
});
