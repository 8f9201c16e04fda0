import type { Position } from '../../changelog/messages.js';
import { Outage } from '../../runtime/faults.js';
import { pause, type Retry } from '../../runtime/retry.js';
import { Expired, Replaced, type Chunk, type Range } from '../source.js';
import { childOf, unlessAborted } from '../../runtime/abort.js';
import { unpack, Unreadable } from './batches.js';
import type { Cluster } from './cluster.js';
import { loadCodecs } from './codecs.js';
import { advance, fetchPieces, type Cursor, type Lane, type Piece } from './lane.js';
import { epochOf, positionAt, positionsAmong } from './marks.js';
import { patiently } from './patience.js';
import { byLeader, locate } from './topic.js';

/** Keeps a fault that shows only after a round's first fetch from becoming a busy loop. */
const BETWEEN_ROUNDS_MS = 50;

type Arrival = { lane: Lane; pieces: Piece[] } | { error: unknown };

/** A read's time under one set of leaders. Any fault ends the round, and the next starts from the cursors. */
interface Round {
  readonly end: AbortController;
  /** One fetch for each lane, in flight or waiting to be taken. That is all the reading ahead there is. */
  readonly fetches: Map<Lane, Promise<Arrival>>;
}

export async function* readTopic(
  cluster: Cluster,
  retry: Retry,
  name: string,
  ranges: ReadonlyMap<number, Range>,
  signal: AbortSignal,
): AsyncGenerator<Chunk, void> {
  const stop = childOf(signal, cluster.closed);
  const known = new Map<number, Position>([...ranges].map(([partition, { from }]) => [partition, from]));
  const cursors = [...ranges].map(([partition, { from, to }]) => ({
    partition,
    to,
    offset: from.offset,
    epoch: epochOf(from),
    stalls: 0,
  }));
  const unfinished = (): Cursor[] => cursors.filter(({ offset, to }) => offset < to);

  /** Succeeds only once every leader has answered, so that one lost broker is one wait in the log. */
  async function openRound(): Promise<Round> {
    const topic = await locate(cluster, name, known);
    // From here on an empty mark must not match just any topic of this name.
    for (const [partition, { offset }] of known) known.set(partition, positionAt(topic.id, offset));
    const leaders = byLeader(cluster, topic, unfinished());
    const bytes = Math.ceil(cluster.settings.fetchBytes / leaders.length);
    const end = childOf(stop.signal);
    try {
      const fetches = leaders.map(async ([address, own]) => {
        const lane = { link: await cluster.dial(address, end.signal), topic, bytes, cursors: own };
        return [lane, Promise.resolve({ lane, pieces: await fetchPieces(cluster, lane, false, end.signal) })] as const;
      });
      return { end, fetches: new Map(await Promise.all(fetches)) };
    } catch (error) {
      end.abort();
      throw error;
    }
  }

  async function* follow({ end, fetches }: Round): AsyncGenerator<Chunk, void> {
    while (fetches.size > 0) {
      const arrival = await unlessAborted(Promise.race(fetches.values()), stop.signal);
      if ('error' in arrival) {
        const { error } = arrival;
        // A verdict is left to the next round, which first looks at the topic's id, and does not believe one answer.
        if ([Outage, Replaced, Expired, Unreadable].some((kind) => error instanceof kind))
          return pause(BETWEEN_ROUNDS_MS, stop.signal);
        throw error;
      }
      const { lane, pieces } = arrival;
      advance(lane, pieces);
      // Deleting first puts the lane at the back of the race.
      fetches.delete(lane);
      if (lane.cursors.length > 0) fetches.set(lane, arrive(lane, fetchPieces(cluster, lane, true, end.signal)));
      else lane.link.close();
      await loadCodecs(pieces.flatMap((piece) => [...piece.whole.codecs]));
      // kafkajs takes some turns to write a request, which must be on its way before the consumer takes the thread.
      await new Promise(setImmediate);
      yield* interleave(lane.topic.id, pieces, stop.signal);
      if (pieces.length > 0) lane.link.recycle(pieces[0].slice.records);
    }
  }

  try {
    while (unfinished().length > 0 && !stop.signal.aborted) {
      const round = await unlessAborted(
        retry(() => patiently(cluster, stop.signal, openRound), stop.signal),
        stop.signal,
      );
      yield* follow(round);
      round.end.abort();
    }
  } catch (error) {
    if (!stop.signal.aborted) throw error;
  } finally {
    stop.abort();
  }
  // Ending quietly would tell the caller that its ranges had been read.
  if (!signal.aborted) cluster.closed.throwIfAborted();
}

function arrive(lane: Lane, fetch: Promise<Piece[]>): Promise<Arrival> {
  return fetch.then(
    (pieces) => ({ lane, pieces }),
    (error: unknown) => ({ error }),
  );
}

/** Takes a chunk from each partition in turn. Each is unpacked only when it is asked for. */
function* interleave(topicId: string, pieces: readonly Piece[], signal: AbortSignal): Generator<Chunk, void> {
  const turns = pieces.map(({ slice, whole, end }) => ({ partition: slice.partition, end, runs: unpack(slice, whole) }));
  for (let turn; (turn = turns.shift());) {
    signal.throwIfAborted();
    const { value: run } = turn.runs.next();
    if (!run) continue;
    turns.push(turn);
    const { from, offset, epoch, epochs, messages, hasGaps } = run;
    const to = positionAt(topicId, offset, epoch);
    const positionAfter = positionsAmong(topicId, messages.offsets, epochs);
    yield { partition: turn.partition, from, to, messages, hasGaps, hasMore: offset < turn.end, positionAfter };
  }
}
