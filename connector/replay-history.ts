/** What the fold has near the keys of a page of dead letters, kept up as those are replayed. */
import { sessionReader } from '../changelog/merging.js';
import type { Definition } from '../changelog/pipeline.js';
import { contains, type Span } from '../changelog/window.js';
import { NO_PARTITION } from '../store/ledger/fold-input.js';
import { partitionsOf, type LastFiring } from '../store/ledger/fold-keys.js';

/** A record to apply. With no row, it is a tombstone. */
export type Due = Omit<LastFiring, 'removal'>;

/** Of a key, of the sessions that contain it, and of those that it contains. The latest is first. */
type Near = Record<'own' | 'outer' | 'inner', LastFiring[]>;

export interface History {
  near(key: string): Near;
  note(record: Due): void;
}

type Group = { firing: LastFiring; readonly span?: Span }[];

export const isLive = ({ row }: Due): boolean => row !== null;

/** The live sessions of other partitions, which have replaced a firing within them whenever it came. */
export function hostsAmong(outer: readonly LastFiring[], partition: number): string[] {
  return [...partitionsOf(outer)].flatMap(([key, last]) => (last === partition || last === NO_PARTITION ? [] : key));
}

export function historyOf(definition: Definition, stored: readonly LastFiring[]): History {
  const spansOf = sessionReader(definition);
  const groups = new Map<string, Group>();

  function find(key: string): { span?: Span; group: Group } {
    const span = spansOf([key]).get(key);
    const group = groups.get(span?.group ?? key) ?? [];
    groups.set(span?.group ?? key, group);
    return { span, group };
  }

  function near(key: string): Near {
    const { span, group } = find(key);
    const found: Near = { own: [], outer: [], inner: [] };
    for (const { firing, span: other } of group) {
      if (firing.key === key) found.own.push(firing);
      else if (span && other && contains(other, span)) found.outer.push(firing);
      else if (span && other && contains(span, other)) found.inner.push(firing);
    }
    return found;
  }

  for (const firing of stored) {
    const { span, group } = find(firing.key);
    group.push({ firing, span });
  }

  return {
    near,
    note(record) {
      const { own, outer, inner } = near(record.key);
      if (isLive(record) && hostsAmong(outer, record.partition).length > 0) return;
      const { span, group } = find(record.key);
      const gone = new Set(isLive(record) ? inner : own);
      for (const it of gone.size > 0 ? group : []) if (gone.has(it.firing)) it.firing = { ...it.firing, row: null };
      const at = group.findIndex(({ firing }) => firing.key === record.key && firing.partition === record.partition);
      const before = at < 0 ? undefined : group.splice(at, 1)[0].firing;
      group.unshift({ span, firing: { ...record, removal: isLive(record) ? (before?.removal ?? null) : record } });
    },
  };
}
