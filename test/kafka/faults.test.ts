import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Outage, Refusal } from '../../runtime/faults.js';
import type { KafkaSettings } from '../../source/kafka/settings.js';
import { available, freePort, startKafka, startProxy, type KafkaServer, type Proxy } from '../servers/index.js';
import type { Hook } from '../servers/proxy.js';
import { between, connect, eventually, failureOf, follow, NEVER, NOTHING_KNOWN, numbered, read, readAll } from './reading.js';
import { startReading, wholeOf } from './reading.js';
import { openTopics, uniqueName, type Topics } from './topics.js';

const FETCH = 1;
const METADATA = 3;
const JOIN_GROUP = 11;
const SYNC_GROUP = 14;
const API_VERSIONS = 18;

const isRequest = (text: string, api: number) => text.length > 8 && Buffer.from(text, 'latin1').readInt16BE(4) === api;

describe.skipIf(!(await available()).kafka.ok)('a broker', () => {
  let broker: KafkaServer;
  let proxy: Proxy;
  let topics: Topics;

  beforeAll(async () => {
    const port = await freePort();
    broker = await startKafka({ advertisedPort: port });
    proxy = await startProxy(broker.proxyTargetPort!, { port });
    topics = await openTopics(broker.brokers);
  });
  afterEach(() => proxy.heal());
  afterAll(async () => {
    await topics?.close();
    await Promise.all([proxy?.close(), broker?.dispose()]);
  });

  const viaProxy = (changes: Partial<KafkaSettings> = {}) => connect({ brokers: [proxy.address], ...changes });
  const intercept = (hook: Hook) => onTestFinished(proxy.intercept(hook));

  async function topicOf(...batches: string[][]): Promise<string> {
    const topic = await topics.create();
    for (const batch of batches) await topics.send(topic, 0, batch);
    return topic;
  }

  describe('behind a bad network', () => {
    /** Changes one letter of "victim" in so many answers. */
    function corrupt(times: number): void {
      intercept((bytes, direction) => {
        const at = direction === 'answer' ? bytes.indexOf('victim') : -1;
        if (at >= 0 && times-- > 0) bytes[at] ^= 1;
      });
    }

    test('is asked again for a batch that was damaged on its way', async () => {
      const topic = await topicOf(['before'], ['victim'], ['after']);
      const source = viaProxy().topic(topic);
      const ranges = await wholeOf(source);
      corrupt(3);
      expect((await read(source, ranges)).values()).toEqual(['before', 'victim', 'after']);
    });

    test('is refused at a batch whose checksum stays wrong, and nothing from there on is delivered', async () => {
      const topic = await topicOf(['before'], ['victim'], ['after']);
      corrupt(Infinity);
      const reading = startReading(viaProxy().topic(topic), between(0, 3));
      const error = await failureOf(reading.done);
      expect(error).toBeInstanceOf(Refusal);
      expect(error.message).toContain(`offset 1 of topic ${topic}, partition 0, cannot be read: its checksum is wrong`);
      expect(reading.values()).toEqual(['before']);
    });

    test('is read with nothing lost or repeated when connections keep being cut', async () => {
      const topic = await topicOf(...numbered(0, 30).map((value) => [value]));
      const source = viaProxy({ fetchBytes: 1 }).topic(topic);
      const ranges = await wholeOf(source);
      let chunks = 0;
      intercept((_bytes, _direction, link) => ++chunks % 13 === 0 && link.cut());
      expect((await read(source, ranges)).values()).toEqual(numbered(0, 30));
    });

    test('is an Outage while it refuses connections or is silent', async () => {
      proxy.refuse();
      const refused = await failureOf(viaProxy().topic('any').survey(NOTHING_KNOWN));
      expect(refused).toBeInstanceOf(Outage);
      expect(refused).toMatchObject({ server: `Kafka at ${proxy.address}`, reason: expect.stringContaining('ECONNREFUSED') });
      await proxy.heal();
      proxy.blackhole();
      const source = viaProxy({ requestTimeoutMs: 300 }).topic('any');
      await expect(source.offsetsAt(0)).rejects.toMatchObject({ name: 'Outage', reason: expect.stringContaining('no answer') });
    });

    test('is reached through a later address when the first is down', async () => {
      const topic = await topicOf(['a']);
      proxy.refuse();
      expect((await readAll(connect({ brokers: [proxy.address, ...broker.brokers] }).topic(topic))).values()).toEqual(['a']);
    });

    test('holds up neither an abort, nor leaving, nor closing while it is silent', async () => {
      const kafka = viaProxy({ requestTimeoutMs: 3600_000 });
      const source = kafka.topic(await topicOf(['a']));
      const share = source.share('1');
      await share.assignment(NEVER);
      const reading = await follow(source);
      await eventually(() => expect(reading.values()).toEqual(['a']));
      proxy.blackhole();
      share.mirror(reading.positions);
      const survey = failureOf(source.survey(NOTHING_KNOWN));
      await reading.stop();
      await share.leave();
      await kafka.close();
      expect(await survey).toBeInstanceOf(Outage);
    });

    test('gives the partitions of a worker that is cut off to another, and takes it back afterwards', async () => {
      const [topic, group] = [await topics.create({ partitions: 2 }), uniqueName()];
      const cutOff = viaProxy({ group, sessionTimeoutMs: 2000 }).topic(topic).share('1');
      await cutOff.assignment(NEVER);
      const other = connect({ group, brokers: broker.brokers }).topic(topic).share('1');
      const holdings = () => Promise.all([cutOff, other].map(async (share) => (await share.assignment(NEVER)).partitions));
      const isShared = async () => expect((await holdings()).sort()).toEqual([[0], [1]]);
      await eventually(isShared);
      proxy.refuse();
      await eventually(async () => expect((await holdings())[1]).toEqual([0, 1]));
      await proxy.heal();
      await eventually(isShared);
    });

    test.each([
      ['JoinGroup', JOIN_GROUP],
      ['SyncGroup', SYNC_GROUP],
    ])('is joined although the answer to %s is lost', async (_, api) => {
      const topic = await topics.create({ partitions: 2 });
      let wasLost = false;
      proxy.trap({ match: (text) => isRequest(text, api), after: (link) => (link.cut(), (wasLost = true)) });
      const share = viaProxy({ sessionTimeoutMs: 2000 }).topic(topic).share('1');
      expect((await share.assignment(NEVER)).partitions).toEqual([0, 1]);
      expect(wasLost).toBe(true);
    });

    test('is asked for only one fetch more than a slow consumer has taken', async () => {
      const source = viaProxy({ fetchBytes: 1 }).topic(await topicOf(...numbered(0, 20).map((value) => [value])));
      const ranges = await wholeOf(source);
      let fetches = 0;
      intercept((bytes, direction) => (fetches += Number(direction === 'request' && isRequest(bytes.toString('latin1'), FETCH))));
      for await (const { to } of source.read(ranges, NEVER)) {
        await source.offsetsAt(0);
        expect(fetches).toBeLessThanOrEqual(to.offset + 1);
      }
      expect(fetches).toBe(20);
    });
  });

  describe('that admits only to older versions of its requests', () => {
    function capVersions(caps: Record<number, number>): void {
      const asking = new Set<unknown>();
      intercept((bytes, direction, link) => {
        if (direction === 'request') return isRequest(bytes.toString('latin1'), API_VERSIONS) && asking.add(link);
        if (!asking.delete(link)) return;
        // After a size, an id, an error code and a count come each request's key, oldest version and newest version.
        for (let at = 14; at < bytes.length; at += 6)
          bytes.writeInt16BE(caps[bytes.readInt16BE(at)] ?? bytes.readInt16BE(at + 4), at + 4);
      });
    }

    test.each([
      [5, 4],
      [6, 5],
      [7, 6],
      [9, 7],
      [11, 8],
      [12, 9],
      [12, 10],
      [12, 11],
    ])('is read by Fetch %i and Metadata %i', async (fetch, metadata) => {
      const topic = await topicOf(['a', 'b'], ['c']);
      capVersions({ [FETCH]: fetch, [METADATA]: metadata });
      const source = viaProxy({ fetchBytes: 1 }).topic(topic);
      const reading = await readAll(source);
      expect(reading.values()).toEqual(['a', 'b', 'c']);
      expect((await source.survey(reading.positions)).partitions.get(0)?.end).toBe(3);
    });

    test('cannot pass a recreated topic off as the old one when it is fetched by name', async () => {
      const topic = await topicOf(['old'], ['old'], ['old'], ['old']);
      capVersions({ [FETCH]: 12 });
      const values: string[] = [];
      const source = viaProxy({ fetchBytes: 1 }).topic(topic);
      const readOn = async () => {
        for await (const { from, messages } of source.read(between(0, 4), NEVER)) {
          values.push(messages.bytes.toString('latin1', messages.spans[2], messages.spans[3]));
          if (from > 0) continue;
          await topics.remove(topic);
          await topics.send(await topics.create({ name: topic }), 0, ['new', 'new', 'new', 'new']);
        }
      };
      await expect(readOn()).rejects.toThrow('recreated');
      expect(values).not.toContain('new');
    });

    test('is refused if they are too old', async () => {
      capVersions({ [METADATA]: 3 });
      await expect(viaProxy().topic('any').survey(NOTHING_KNOWN)).rejects.toThrow(/Kafka 1.0 or later/);
    });
  });

  describe('that is killed and started again', () => {
    test('is waited for with one warning, and its topic and group carry on', async () => {
      const [topic, group] = [await topicOf(numbered(0, 10)), uniqueName()];
      const kafka = connect({ brokers: broker.brokers, group, sessionTimeoutMs: 600_000 });
      const share = kafka.topic(topic).share('1');
      const { revoked } = await share.assignment(NEVER);
      const reading = await follow(kafka.topic(topic));
      await eventually(() => expect(reading.values()).toHaveLength(10));
      const before = new Map(reading.positions);
      kafka.logged.length = 0;

      await broker.kill();
      await broker.start();
      await topics.send(topic, 0, numbered(10, 20));
      await eventually(() => expect(reading.values()).toEqual(numbered(0, 20)));
      share.mirror(reading.positions);
      await eventually(async () => {
        const [{ partitions }] = await topics.admin.fetchOffsets({ groupId: group, topics: [topic] });
        expect(partitions[0].offset).toBe('20');
      });
      expect(revoked.aborted).toBe(false);
      // The broker is back once all who wait for it have got through, and the heartbeat may be the last.
      await eventually(() =>
        expect(kafka.logged).toEqual([expect.stringMatching(/^Waiting for Kafka/), expect.stringMatching(/is back after/)]),
      );

      // The leader's epoch has changed, and then the last trace of the earlier one expires. Neither is a truncation.
      await kafka.topic(topic).survey(before);
      await topics.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '10' }] });
      await kafka.topic(topic).survey(before);
      expect((await read(kafka.topic(topic), between(before.get(0), 20))).values()).toEqual(numbered(10, 20));
    });
  });

  describe('that comes back without the last batch of a log', () => {
    const names = { truncated: uniqueName(), compacted: uniqueName(), holed: uniqueName() };
    const direct = () => connect({ brokers: broker.brokers });

    /** Keeps the first batch. With `endsAt`, an empty segment keeps the log's end where it was, as compaction can. */
    async function dropLastBatch(topic: string, endsAt?: number): Promise<void> {
      const folder = join(dirname(broker.logFile), 'data', `${topic}-0`);
      const segment = (offset: number) => join(folder, `${String(offset).padStart(20, '0')}.log`);
      const log = await readFile(segment(0));
      for (const file of await readdir(folder)) if (/^\d/.test(file)) await rm(join(folder, file));
      await writeFile(segment(0), log.subarray(0, 12 + log.readInt32BE(8)));
      if (endsAt) await writeFile(segment(endsAt), '');
    }

    test('is Replaced if it has reused the offsets, and is read past the gap only if the topic is compacted', async () => {
      for (const [kind, name] of Object.entries(names)) {
        await topics.create({ name, config: { 'cleanup.policy': kind === 'compacted' ? 'compact' : 'delete' } });
        for (const key of ['kept', 'lost']) await topics.send(name, 0, [{ key, value: key }]);
      }
      const { positions } = await readAll(direct().topic(names.truncated));
      await broker.kill();
      await Promise.all([dropLastBatch(names.truncated), dropLastBatch(names.compacted, 2), dropLastBatch(names.holed, 2)]);
      await broker.start();
      await topics.send(names.truncated, 0, ['other', 'records']);

      const truncated = direct().topic(names.truncated);
      for (const error of await Promise.all(
        [truncated.survey(positions), read(truncated, between(positions.get(0), 3))].map(failureOf),
      )) {
        expect(error).toMatchObject({ name: 'Replaced', message: expect.stringContaining('has lost what it held from 1 on') });
      }

      expect((await read(direct().topic(names.compacted), between(0, 2))).values()).toEqual(['kept']);

      const kafka = direct();
      const holed = startReading(kafka.topic(names.holed), between(0, 2));
      await eventually(() => expect(kafka.logged).toEqual([expect.stringContaining('no records are sent from offset 1')]));
      expect(holed.positions.get(0)?.offset).toBe(1);
    });
  });
});
