import { expect, onTestFinished, test, vi } from 'vitest';
import type { Cluster } from '../../source/kafka/cluster.js';
import { MissingTopic, patiently } from '../../source/kafka/patience.js';
import { NEVER } from './reading.js';

/** A topic that is missing so many times, in a process that stands still for a minute at each look. */
function lookFor(misses: number): Promise<string> {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  return patiently({ askAnother() {} } as Cluster, NEVER, async () => {
    vi.advanceTimersByTime(60_000);
    if (misses-- > 0) throw new MissingTopic('missing', true);
    return 'found';
  });
}

test('an answer that may be stale is not believed merely because the process was paused', async () => {
  expect(await lookFor(4)).toBe('found');
  await expect(lookFor(Infinity)).rejects.toThrow('missing');
});
