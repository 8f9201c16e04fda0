import { expect, test } from 'vitest';
import { tallyLateness } from '../../changelog/revision-tally.js';

test.for([
  ['a revision just in time', [1, 1000, 1999], null, { tooLate: 0, worst: undefined }],
  ['a revision as its window turns final', [2, 1000, 2000], null, { tooLate: 2, worst: { lateMs: 1000, wasPassedOver: false } }],
  ['a revision from an idle partition', [1, 1000, 0], 5000, { tooLate: 1, worst: { lateMs: 4000, wasPassedOver: true } }],
  ['a first firing that only its partition has passed', [0, 1000, 9000], 0, { tooLate: 0, worst: undefined }],
  ['a first firing in a final window', [0, 1000, 9000], 3000, { tooLate: 0, worst: { lateMs: 2000, wasPassedOver: false } }],
  ['a revision with a NULL edge', [1, null, 9000], 9000, { tooLate: 0, worst: undefined }],
] as const)('%s is judged against a lateness of a second', ([, [revisions, endMs, startMs], eventTimeMs, expected]) => {
  const tally = tallyLateness(1000, eventTimeMs);
  tally.onChange(revisions, endMs, startMs);
  expect({ tooLate: tally.tooLate, worst: tally.worst }).toEqual(expected);
  expect([...tally.buckets.values()]).toEqual(revisions > 0 ? [revisions] : []);
});
