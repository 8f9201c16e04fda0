/** A weight makes one short message stand for a million rows, so what a batch takes of them has a limit of its own. */
import { BadRecord } from '../changelog/bad-record.js';
import { deadLetter } from '../changelog/dead-letter.js';
import type { Decode } from '../changelog/decode.js';
import type { Definition } from '../changelog/pipeline.js';

const MOST_COPY_BYTES = 128 * 2 ** 20;
/** What a copy counts as where it is only a number, which keeps a batch's summed weights within 31 bits. */
const COUNT_BYTES = MOST_COPY_BYTES / 2e9;
/** A cell's size in a block is at most its text's and this. */
const CELL_BYTES = 17;

/** Adds what each record's copies will take to its batch's `copyBytes`. Only a ClickHouse sign table stores a row for each copy. */
export function countingCopies(decode: Decode, { format, columns, into }: Definition): Decode {
  if (!('weight' in format)) return decode;
  const areStored = into.engine === 'clickhouse' && into.mode === 'sign';
  return (messages, i, changes) => {
    const { count, byteLength } = changes;
    const remark = decode(messages, i, changes);
    if (changes.count === count) return remark;
    const size = areStored ? changes.byteLength - byteLength + CELL_BYTES * (columns.length + 1) : COUNT_BYTES;
    const bytes = size * (Math.abs(changes.weights[count]) - 1);
    if (changes.copyBytes + bytes <= MOST_COPY_BYTES) {
      changes.copyBytes += bytes;
      return remark;
    }
    const keyPatterns = [changes.keyText(count).split('\t')];
    changes.count = count;
    const fix = bytes > MOST_COPY_BYTES ? 'Have the job write the count as a column' : 'Replay it, which gives it another batch';
    const fault = new BadRecord(
      `has a weight that takes its batch past ${areStored ? `${MOST_COPY_BYTES >> 20} MB of` : 'two billion'} copies. ${fix}`,
    );
    return deadLetter(messages, i, fault, keyPatterns);
  };
}
