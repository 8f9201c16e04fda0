import { expect, test } from 'vitest';
import { shapeFault } from '../../changelog/window-shape.js';

const HOUR = 3_600_000;

/** Each window is "START-END", in hours. */
function faultOf(size: number | undefined, slide: number | undefined, windows: string) {
  const panes = windows.split(' ').map((it) => {
    const [startMs, endMs] = it.split('-').map((hours) => Number(hours) * HOUR);
    return { hash: it, key: it, startMs, endMs, group: null, age: null };
  });
  return shapeFault({ start: 'start', sizeMs: size && size * HOUR, slideMs: slide && slide * HOUR, latenessMs: 0 }, panes);
}

test.for([
  ['tumbling windows that are set off from the epoch', 2, undefined, '1-3 7-9 3-5'],
  ['hopping windows', 2, 1, '0-2 1-3'],
  ['days around a change of daylight saving', 24, undefined, '0-24 24-47 47-71'],
  ['sessions', undefined, undefined, '0-1 2-7'],
] as const)('%s draw no warning', ([, size, slide, windows]) => expect(faultOf(size, slide, windows)).toBeUndefined());

test.for([
  [5, undefined, '0-1', 'A window is 1h long, and window.size is 5h'],
  [2, undefined, '0-2 1-3', 'for hopping windows set window.slide'],
  [4, 2, '0-4 1-5', 'no multiple of 2h. Correct window.slide'],
] as const)('a size of %s hours and a slide of %s do not fit %s', ([size, slide, windows, fault]) =>
  expect(faultOf(size, slide, windows)).toContain(fault),
);
