import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import kafkajs from 'kafkajs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Refusal } from '../../runtime/faults.js';
import type { Share } from '../../source/source.js';
import { connect, eventually, failureOf, NEVER, SHARED_BROKERS, settingsWith } from './reading.js';
import { openTopics, uniqueName, type Topics } from './topics.js';

/** Longer than any test may run, so that a partition that moves was given up and did not time out. */
const ENDLESS_SESSION_MS = 20 * 60_000;

const held = async (share: Share) => (await share.assignment(NEVER)).partitions;
const at = (...offsets: number[]) => new Map(offsets.map((offset, partition) => [partition, { offset, mark: '' }]));

/** Waits until the shares hold so many partitions each, in any order, and every partition once. */
function settledAs(shares: Share[], counts: number[]): Promise<(readonly number[])[]> {
  return eventually(async () => {
    const holdings = await Promise.all(shares.map(held));
    expect(holdings.map((partitions) => partitions.length).sort()).toEqual(counts);
    expect(holdings.flat().sort()).toEqual([...holdings.flat().keys()]);
    return holdings;
  });
}

describe.skipIf(SHARED_BROKERS.length === 0)('in a group', () => {
  let topics: Topics;
  beforeAll(async () => void (topics = await openTopics(SHARED_BROKERS)));
  afterAll(() => topics.close());

  async function setUp(partitions: number, sessionTimeoutMs = ENDLESS_SESSION_MS) {
    const group = uniqueName();
    const topic = await topics.create({ partitions });
    const worker = () => connect({ group, sessionTimeoutMs });
    return {
      group,
      topic,
      worker,
      join: () => worker().topic(topic).share('1'),
      members: async () => (await topics.admin.describeGroups([group])).groups[0].members,
      async offsets() {
        const [{ partitions }] = await topics.admin.fetchOffsets({ groupId: group, topics: [topic] });
        return partitions.sort((a, b) => a.partition - b.partition).map(({ offset }) => Number(offset));
      },
    };
  }

  test('three workers split the partitions as they join, and take over from each that leaves', async () => {
    const { join, members } = await setUp(6);
    const first = join();
    const alone = await first.assignment(NEVER);
    expect(alone.partitions).toEqual([0, 1, 2, 3, 4, 5]);
    const second = join();
    await settledAs([first, second], [3, 3]);
    expect(alone.revoked.aborted).toBe(true);
    const third = join();
    const [, ofSecond] = await settledAs([first, second, third], [2, 2, 2]);

    await first.leave();
    const [keptAndMore] = await settledAs([second, third], [3, 3]);
    expect(keptAndMore).toEqual(expect.arrayContaining([...ofSecond]));
    await third.leave();
    await settledAs([second], [6]);
    await second.leave();
    expect(await members()).toEqual([]);
  });

  test('a spare worker holds nothing, and its coming revokes nothing', async () => {
    const { join } = await setUp(1);
    const first = join();
    const { revoked } = await first.assignment(NEVER);
    const spare = join();
    expect(await held(spare)).toEqual([]);
    expect(revoked.aborted).toBe(false);
    await first.leave();
    expect(revoked.aborted).toBe(true);
    await settledAs([spare], [1]);
  });

  test('partitions that are added to the topic are handed out', async () => {
    const { topic, join } = await setUp(2);
    const shares = [join(), join()];
    await settledAs(shares, [1, 1]);
    await topics.grow(topic, 5);
    await settledAs(shares, [2, 3]);
  });

  test('a pipeline is spread only over the workers that run it, even when another reads the same topic', async () => {
    const { topic, worker } = await setUp(4);
    const other = await topics.create({ partitions: 2 });
    const [left, right] = [worker(), worker()];
    const onBoth = [left.topic(topic).share('1'), right.topic(topic).share('1')];
    const sameTopic = left.topic(topic).share('2');
    const otherTopic = right.topic(other).share('3');
    await settledAs(onBoth, [2, 2]);
    await settledAs([sameTopic], [4]);
    await settledAs([otherTopic], [2]);

    const { revoked } = await sameTopic.assignment(NEVER);
    await onBoth[0].leave();
    await settledAs([onBoth[1]], [4]);
    expect(revoked.aborted).toBe(false);
  });

  test("a pipeline whose topic is missing fails, and the worker's others go on", async () => {
    const { topic, worker } = await setUp(1);
    const kafka = worker();
    const { revoked } = await kafka.topic(topic).share('1').assignment(NEVER);
    await expect(held(kafka.topic(uniqueName()).share('2'))).rejects.toThrow(Refusal);
    expect(revoked.aborted).toBe(false);
  });

  test('a worker can join again after it has left, with its only pipeline or with one of several', async () => {
    const { topic, worker } = await setUp(2);
    const source = worker().topic(topic);
    for (const pipelineId of ['alone', 'alone', 'beside', 'beside']) {
      const share = source.share(pipelineId);
      expect(await held(share)).toEqual([0, 1]);
      if (pipelineId === 'beside') await held(source.share(uniqueName()));
      await share.leave();
    }
  });

  test('a write that takes longer than the session timeout causes no rebalance', async () => {
    // A pause of the whole machine must not use it up.
    const sessionTimeoutMs = 8000;
    const { join, members } = await setUp(2, sessionTimeoutMs);
    const shares = [join(), join()];
    await settledAs(shares, [1, 1]);
    const memberIds = async () => (await members()).map(({ memberId }) => memberId).sort();
    const before = await memberIds();
    const assignments = await Promise.all(shares.map((share) => share.assignment(NEVER)));
    await sleep(sessionTimeoutMs + 2000);
    expect(assignments.map(({ revoked }) => revoked.aborted)).toEqual([false, false]);
    expect(await memberIds()).toEqual(before);
  });

  test('lag tools see who reads what, and the mirrored offsets up to the very last', async () => {
    const { topic, join, members, offsets } = await setUp(2);
    const share = join();
    await held(share);
    const [{ memberAssignment }] = await members();
    expect(kafkajs.AssignerProtocol.MemberAssignment.decode(memberAssignment)?.assignment).toEqual({ [topic]: [0, 1] });
    share.mirror(at(5, 2 ** 40));
    await eventually(async () => expect(await offsets()).toEqual([5, 2 ** 40]));
    share.mirror(at(6));
    await share.leave();
    expect(await offsets()).toEqual([6, 2 ** 40]);
  });

  test('lag tools are shown the slower of two pipelines on one topic', async () => {
    const { topic, worker, offsets } = await setUp(2);
    const source = worker().topic(topic);
    const shares = [source.share('1'), source.share('2')];
    await Promise.all(shares.map(held));
    shares[0].mirror(at(10, 3));
    shares[1].mirror(at(4, 20));
    await eventually(async () => expect(await offsets()).toEqual([4, 3]));
  });

  test('a worker mirrors only the partitions that it holds', async () => {
    const { join, offsets } = await setUp(2);
    const shares = [join(), join()];
    const [[own]] = await settledAs(shares, [1, 1]);
    shares[0].mirror(at(7, 7));
    await eventually(async () => expect(await offsets()).toEqual(own === 0 ? [7, -1] : [-1, 7]));
  });

  test('waiting for an assignment ends when the caller aborts or the share is given up', async () => {
    const { join } = await setUp(1);
    const share = join();
    const reason = new Error('stopping');
    await expect(share.assignment(AbortSignal.abort(reason))).rejects.toBe(reason);
    const waiting = failureOf(held(share));
    await share.leave();
    expect((await waiting).message).toContain('given up');
  });

  test("another application's group is refused", async () => {
    const { group, topic, join } = await setUp(1);
    const stranger = new kafkajs.Kafka({ brokers: SHARED_BROKERS, logLevel: kafkajs.logLevel.NOTHING }).consumer({
      groupId: group,
      maxWaitTimeInMs: 100,
    });
    onTestFinished(() => stranger.disconnect());
    await stranger.subscribe({ topic });
    await stranger.run({ eachMessage: async () => {} });
    await expect(held(join())).rejects.toThrow(/in use by consumers other than trueup. Set kafka.group/);
  });

  test('a session timeout that the broker rejects is refused', async () => {
    const { join } = await setUp(1, 24 * 3600_000);
    await expect(held(join())).rejects.toThrow(/Set kafka.session_timeout between/);
  });

  test('closing the client leaves the group, and leaves no timer or socket that keeps the process alive', async () => {
    const { group, topic, members, offsets } = await setUp(1);
    await topics.send(topic, 0, ['a', 'b']);
    const program = fileURLToPath(new URL('one-worker.ts', import.meta.url));
    const settings = JSON.stringify(settingsWith({ group, sessionTimeoutMs: ENDLESS_SESSION_MS }));
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--import', 'tsx', program, settings, topic]);
    expect(stderr).toBe('');
    expect(stdout).toMatch(/^\[/);
    expect(stdout).not.toMatch(/Timeout|TCP/);
    expect(await members()).toEqual([]);
    expect(await offsets()).toEqual([2]);
  });
});
