import { pino } from 'pino';
import { expect, onTestFinished, vi } from 'vitest';
import type { Messages, Position } from '../../changelog/messages.js';
import { createRetry } from '../../runtime/retry.js';
import { connectKafka, type Kafka } from '../../source/kafka/kafka.js';
import type { KafkaSettings } from '../../source/kafka/settings.js';
import type { Chunk, Range, Source } from '../../source/source.js';
import { uniqueName } from './topics.js';

export const SHARED_BROKERS = process.env.TRUEUP_TEST_KAFKA?.split(',') ?? [];
export const NEVER = new AbortController().signal;
export const NOTHING_KNOWN = new Map<number, Position>();

export function settingsWith(changes: Partial<KafkaSettings> = {}): KafkaSettings {
  const limits = { sessionTimeoutMs: 30_000, requestTimeoutMs: 30_000, fetchBytes: 8 << 20 };
  return { brokers: SHARED_BROKERS, group: uniqueName(), ...limits, ...changes };
}

/** The client under test, with the messages that it has logged. It is closed when the test ends. */
export function connect(changes: Partial<KafkaSettings> = {}): Kafka & { logged: string[] } {
  const logged: string[] = [];
  const log = pino({}, { write: (line) => void logged.push(JSON.parse(line).msg) });
  const kafka = connectKafka(settingsWith(changes), log, createRetry(log, 300));
  onTestFinished(() => kafka.close());
  return { ...kafka, logged };
}

/** Repeats assertions until they hold. The limit only ends a test that hangs. */
export function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  return vi.waitFor(check, { timeout: 90_000, interval: 25 });
}

export function failureOf(work: Promise<unknown>): Promise<Error> {
  return work.then(
    () => expect.unreachable('It should have failed.'),
    (error: Error) => error,
  );
}

/** Keys and values are Latin-1, which has a character for every byte. */
export interface PlainRecord {
  offset: number;
  timestamp: number;
  key: string | null;
  value: string | null;
}

export function recordsOf({ bytes, count, spans, offsets, timestamps }: Messages): PlainRecord[] {
  const text = (at: number) => (spans[at] < 0 ? null : bytes.toString('latin1', spans[at], spans[at + 1]));
  return Array.from({ length: count }, (_, i) => ({
    offset: offsets[i],
    timestamp: timestamps[i],
    key: text(4 * i),
    value: text(4 * i + 2),
  }));
}

/** A read that runs in the background, and that fails if a chunk breaks the source's contract. */
export interface Reading {
  readonly done: Promise<void>;
  readonly positions: ReadonlyMap<number, Position>;
  readonly chunks: readonly Chunk[];
  records(partition?: number): PlainRecord[];
  values(partition?: number): (string | null)[];
  stop(): Promise<void>;
}

export function startReading(source: Source, ranges: ReadonlyMap<number, Range>): Reading {
  const stopping = new AbortController();
  const positions = new Map([...ranges].map(([partition, { from }]) => [partition, from]));
  const chunks: Chunk[] = [];

  async function run(): Promise<void> {
    for await (const chunk of source.read(ranges, stopping.signal)) {
      const { partition, from, to, messages } = chunk;
      expect(from).toBe(positions.get(partition)?.offset);
      expect(to.offset).toBeGreaterThan(from);
      expect(messages.offsets.every((offset) => offset >= from && offset < to.offset)).toBe(true);
      expect(messages.partitions.every((own) => own === partition)).toBe(true);
      positions.set(partition, to);
      chunks.push({ ...chunk, messages: { ...messages, bytes: Buffer.from(messages.bytes) } });
    }
    if (stopping.signal.aborted) return;
    for (const [partition, { to }] of ranges) expect(positions.get(partition)?.offset).toBe(to);
  }

  const done = run();
  done.catch(() => undefined);
  onTestFinished(() => stopping.abort());
  const records = (partition = 0) =>
    chunks.filter((chunk) => chunk.partition === partition).flatMap((chunk) => recordsOf(chunk.messages));
  return {
    done,
    positions,
    chunks,
    records,
    values: (partition) => records(partition).map(({ value }) => value),
    stop: () => (stopping.abort(), done),
  };
}

export async function read(source: Source, ranges: ReadonlyMap<number, Range>): Promise<Reading> {
  const reading = startReading(source, ranges);
  await reading.done;
  return reading;
}

/** A range of partition 0. */
export function between(from: number | Position | undefined, to: number): Map<number, Range> {
  return new Map([[0, { from: typeof from === 'object' ? from : { offset: from ?? 0, mark: '' }, to }]]);
}

/** Every partition from its start, up to `to` or else its present end. */
export async function wholeOf(source: Source, to?: number): Promise<Map<number, Range>> {
  const { partitions } = await source.survey(NOTHING_KNOWN);
  return new Map([...partitions].map(([partition, { start, end }]) => [partition, { from: start, to: to ?? end }]));
}

export const readAll = async (source: Source): Promise<Reading> => read(source, await wholeOf(source));
export const follow = async (source: Source): Promise<Reading> => startReading(source, await wholeOf(source, Infinity));

export function numbered(from: number, to: number): string[] {
  return Array.from({ length: to - from }, (_, i) => String(from + i));
}
