/** The first records of an input, and what a real decoder makes of them. */
import { Changes } from '../changes.js';
import { createDecoder, type Remark } from '../decode.js';
import type { Messages } from '../messages.js';
import type { Definition, Limits } from '../pipeline.js';

/** So many records are evidence. A handful are not. */
export const EVIDENCE = 24;
/** Of so many records that are all updates, half are retractions. */
export const RETRACTIONS = EVIDENCE / 2;
/** A warning or a guess takes less evidence than a halt. */
export const HINTS = 10;

export interface Sampled {
  readonly messages: Messages;
  readonly i: number;
}

export interface Sample {
  readonly records: readonly Sampled[];
  /** Whether it reaches the input's present end. */
  readonly isWhole: boolean;
}

function span({ bytes, spans }: Messages, at: number): Buffer | null {
  return spans[at] < 0 ? null : bytes.subarray(spans[at], spans[at + 1]);
}

export const keyBytes = ({ messages, i }: Sampled): Buffer | null => span(messages, i * 4);
export const valueBytes = ({ messages, i }: Sampled): Buffer | null => span(messages, i * 4 + 2);
export const isTombstone = ({ messages, i }: Sampled): boolean => messages.spans[i * 4 + 2] < 0;

/** Whether `part` is all of `whole`, but for the odd bad record. */
export const isNearlyAll = (part: number, whole: number): boolean => part > 0 && part >= whole * 0.9;

/** At most so many, from all over the sample, since a file may begin with a licence. */
export const glanceAt = (records: readonly Sampled[], most: number): Sampled[] =>
  records.filter((_, r) => r % Math.ceil(records.length / most) === 0);

/** The dead letters whose fix is `changelog: upsert`. */
export const needingUpsert = (letters: readonly Remark[]): Remark[] =>
  letters.filter(({ reason }) => reason.includes('changelog: upsert'));

/** Whether the records are from a dump that leaves out the beginning of a partition. */
export function beginsLate(records: readonly Sampled[]): boolean {
  const firsts = new Map<number, number>();
  for (const { messages, i } of records)
    if (!firsts.has(messages.partitions[i])) firsts.set(messages.partitions[i], messages.offsets[i]);
  return [...firsts].some(([partition, offset]) => partition >= 0 && offset > 0);
}

export interface Change {
  readonly row: string;
  readonly key: string;
  readonly weight: number;
  readonly partition: number;
  /** Whether its message made no other change. */
  readonly isAlone: boolean;
}

export interface Trial {
  /** Without those of tombstones, which mean the same however a flag is read. */
  readonly changes: readonly Change[];
  readonly letters: readonly Remark[];
  readonly unknownFields: readonly string[];
  readonly truncates: number;
}

export function tryDecoding(records: readonly Sampled[], definition: Definition, limits: Limits): Trial {
  const [changes, letters, unknownFields] = [[] as Change[], [] as Remark[], new Set<string>()];
  const decode = createDecoder(definition, limits, { onUnknownField: (name) => void unknownFields.add(name) });
  const into = new Changes();
  let truncates = 0;
  for (const record of records) {
    into.count = 0;
    const remark = decode(record.messages, record.i, into);
    if (remark && !remark.surprise) letters.push(remark);
    if (remark?.surprise === 'truncate') truncates++;
    if (isTombstone(record)) continue;
    const partition = record.messages.partitions[record.i];
    for (let c = 0; c < into.count; c++) {
      changes.push({ row: into.rowText(c), key: into.keyText(c), weight: into.weights[c], partition, isAlone: into.count === 1 });
    }
  }
  return { changes, letters, truncates, unknownFields: [...unknownFields] };
}
