import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Messages, Position } from '../../changelog/messages.js';
import type { Definition } from '../../changelog/pipeline.js';
import { SILENT } from '../../runtime/log.js';
import { openFile } from '../../source/file/file.js';
import { START } from '../../source/file/progress.js';
import type { Chunk, Source } from '../../source/source.js';
import { temporaryFolder } from '../servers/cleanup.js';

export type Kind = 'file' | 'kcat';

export interface Message {
  partition: number;
  offset: number;
  timestamp: number;
  key: string | null;
  value: string | null;
  unreadable?: string;
}

const folder = temporaryFolder('file');
let files = 0;

export function save(content: string | Buffer): string {
  const path = join(folder, `${++files}.jsonl`);
  writeFileSync(path, content);
  return path;
}

export const open = (path: string, kind: Kind = 'file', definition?: Definition): Source =>
  openFile({ kind, path }, SILENT, definition);

export function listMessages({ bytes, count, spans, partitions, offsets, timestamps, unreadable }: Messages): Message[] {
  const text = (at: number) => (spans[at] < 0 ? null : bytes.toString('utf8', spans[at], spans[at + 1]));
  return Array.from({ length: count }, (_, i) => ({
    partition: partitions[i],
    offset: offsets[i],
    timestamp: timestamps[i],
    key: text(i * 4),
    value: text(i * 4 + 2),
    unreadable: unreadable?.get(i),
  }));
}

export async function readRange(source: Source, from: Position, to: number) {
  const chunks: Chunk[] = [];
  for await (const chunk of source.read(new Map([[0, { from, to }]]), new AbortController().signal)) chunks.push(chunk);
  return { chunks, messages: chunks.flatMap(({ messages }) => listMessages(messages)), position: chunks.at(-1)?.to ?? from };
}

/** Reads to the present end, as a run with --once does. */
export async function readOn(source: Source, from: Position = START) {
  const { partitions } = await source.survey(new Map([[0, from]]));
  return readRange(source, from, partitions.get(0)?.end ?? NaN);
}

/** `next` gives the next chunk, or undefined once the read has ended. */
export function follow(source: Source, from: Position = START) {
  const stop = new AbortController();
  const chunks = source.read(new Map([[0, { from, to: Infinity }]]), stop.signal)[Symbol.asyncIterator]();
  const next = async (): Promise<Chunk | undefined> => (await chunks.next()).value;
  const nextValues = async () => {
    let chunk = await next();
    while (chunk && chunk.from === chunk.to.offset) chunk = await next();
    return chunk && listMessages(chunk.messages).map(({ value }) => value);
  };
  return { next, nextValues, abort: () => stop.abort() };
}

export const dumpLine = (fields: object): string =>
  `${JSON.stringify({ topic: 't', partition: 0, offset: 0, ts: 5, key: null, payload: 'v', ...fields })}\n`;
