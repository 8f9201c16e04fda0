import type { Messages, Position, Positions } from '../changelog/messages.js';
import type { Sample, Sampled } from '../changelog/sample/sample.js';
import type { Range, Source, Survey } from './source.js';

const MAX_BYTES = 128 << 20;

/** A copy of the first `count` messages, since a chunk's bytes are reused. */
function keep(messages: Messages, count: number): Messages {
  const spans = messages.spans.slice(0, count * 4);
  const start = spans.reduce((least, at) => (at < 0 ? least : Math.min(least, at)), messages.bytes.length);
  const end = spans.reduce((most, at) => Math.max(most, at), start);
  return {
    ...messages,
    bytes: Buffer.from(messages.bytes.subarray(start, end)),
    count,
    spans: spans.map((at) => (at < 0 ? at : at - start)),
    partitions: messages.partitions.slice(0, count),
    offsets: messages.offsets.slice(0, count),
    timestamps: messages.timestamps.slice(0, count),
  };
}

/**
 * About `wanted` records from `origins` on, or as many as there are before the survey's ends. Every partition gives the same
 * share of its length, so that a row and its retraction are both in the sample wherever they went.
 */
export async function takeSample(
  source: Source,
  origins: Positions,
  survey: Survey,
  wanted: number,
  signal: AbortSignal,
): Promise<Sample> {
  const positions = new Map<number, Position>(origins);
  const records: Sampled[] = [];
  let size = 0;
  const unread = (): [number, Range][] =>
    [...positions]
      .map(([partition, from]): [number, Range] => [partition, { from, to: survey.partitions.get(partition)?.end ?? 0 }])
      .filter(([, { from, to }]) => from.offset < to);

  // Compaction and aborted transactions leave offsets with no record, so a round may bring too few.
  for (let reach = wanted; unread().length > 0 && records.length < wanted / 2 && !signal.aborted; reach *= 4) {
    const rest = unread();
    // A file's offsets count bytes, and a range that ended anywhere else would cut a line.
    const share = rest.length === 1 ? 1 : Math.min(1, reach / rest.reduce((sum, [, { from, to }]) => sum + to - from.offset, 0));
    const most = rest.length === 1 ? wanted : 2 * wanted + rest.length;
    const ranges = rest.map(([partition, { from, to }]): [number, Range] => [
      partition,
      { from, to: from.offset + Math.ceil((to - from.offset) * share) },
    ]);
    for await (const chunk of source.read(new Map(ranges), signal)) {
      const messages = keep(chunk.messages, Math.min(chunk.messages.count, Math.max(0, most - records.length)));
      for (let i = 0; i < messages.count; i++) records.push({ messages, i });
      if (messages.count === chunk.messages.count) positions.set(chunk.partition, chunk.to);
      size += messages.bytes.length;
      if (records.length >= most || size >= MAX_BYTES) return { records, isWhole: unread().length === 0 };
    }
  }
  return { records, isWhole: unread().length === 0 };
}
