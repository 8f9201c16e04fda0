/** The live sessions that a batch can bear on, as its firings merge them. */
import type { Definition } from './pipeline.js';
import { sessionTree } from './session-tree.js';
import { windowReader, type Span } from './window.js';

/** Keys, each with the partition of its last firing, or with undefined if it is not live. */
export type Partitions = ReadonlyMap<string, number | undefined>;

/** Gives the windows of those of the keys that can merge: they have both edges, and the end is not before the start. */
export type SpansOf = (keys: Iterable<string>) => Map<string, Span>;

export function sessionReader(definition: Definition): SpansOf {
  const read = definition.merging && windowReader(definition, definition.merging);
  return (keys) => {
    const spans = new Map<string, Span>();
    for (const key of keys) {
      const span = spans.has(key) ? undefined : read?.(key);
      if (span && span.start <= span.end) spans.set(key, span);
    }
    return spans;
  };
}

/** A key that has no span merges with nothing. */
export interface Sessions {
  /** The larger session of another partition that has replaced this firing already. */
  hostOf(key: string, partition: number): string | undefined;
  /** Makes the key live in place of the sessions that it contains, and gives those. */
  fire(key: string, partition: number): string[];
  remove(key: string): void;
  isLive(key: string): boolean;
  /** The keys that are not as they were stored. */
  changed(): Partitions;
}

/** `spans` are those of the stored keys and of all that will be asked about. */
export function liveSessions(spans: ReadonlyMap<string, Span>, stored: Partitions): Sessions {
  const keys = [...spans.keys()];
  const numbers = new Map(keys.map((key, n) => [key, n]));
  const tree = sessionTree([...spans.values()]);
  keys.forEach((key, n) => stored.has(key) && tree.set(n, stored.get(key)));

  function ifSession<T>(key: string, work: (session: number) => T): T | undefined {
    const session = numbers.get(key);
    return session === undefined ? undefined : work(session);
  }

  return {
    hostOf(key, partition) {
      const host = ifSession(key, (session) => tree.around(session, partition));
      return host === undefined ? undefined : keys[host];
    },
    fire(key, partition) {
      const taken = ifSession(key, (session) => (tree.set(session, partition), tree.within(session))) ?? [];
      for (const session of taken) tree.set(session, undefined);
      return taken.map((session) => keys[session]);
    },
    remove: (key) => ifSession(key, (session) => tree.set(session, undefined)),
    isLive: (key) => ifSession(key, (session) => tree.partitionOf(session)) !== undefined,
    changed: () =>
      new Map(keys.flatMap((key, n) => (tree.partitionOf(n) === stored.get(key) ? [] : [[key, tree.partitionOf(n)]]))),
  };
}
