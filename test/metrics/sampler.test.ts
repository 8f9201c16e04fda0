import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { sampler } from '../../cli/http/sampler.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function questions() {
  const asked: { resolve(value: string): void; reject(error: string): void }[] = [];
  const faults: unknown[] = [];
  const ask = () => new Promise<string>((resolve, reject) => asked.push({ resolve, reject }));
  return { asked, faults, sample: sampler(ask, (fault) => faults.push(fault)) };
}

test('an answer is shared for a second, and a failure does not bring it back', async () => {
  const { asked, faults, sample } = questions();
  const both = Promise.all([sample(), sample()]);
  asked[0].resolve('first');
  expect(await both).toEqual(['first', 'first']);
  await vi.advanceTimersByTimeAsync(999);
  expect(await sample()).toBe('first');
  await vi.advanceTimersByTimeAsync(2);
  const next = sample();
  asked[1].reject('away');
  expect([await next, faults]).toEqual([undefined, ['away']]);
});

test('a silent server is waited for two seconds and asked once, and its late answer is dropped', async () => {
  const { asked, sample } = questions();
  const first = sample();
  await vi.advanceTimersByTimeAsync(2000);
  expect(await first).toBeUndefined();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([await sample(), asked.length]).toEqual([undefined, 1]);
  asked[0].resolve('old');
  await vi.advanceTimersByTimeAsync(1);
  expect(await sample()).toBeUndefined();
  await vi.advanceTimersByTimeAsync(1000);
  const next = sample();
  asked[1].resolve('new');
  expect(await next).toBe('new');
});
