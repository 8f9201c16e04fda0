/** A small session job. Each event of a visitor has a bit of its own, so a session's sum tells which events it holds. */
import type { InProcess } from '../product/in-process.js';
import { add, retract, type Engine, type Project } from '../product/project.js';
import { overlayOf } from './correcting.js';

export const STYLES = ['merging', 'delta', 'tombstones', 'retract'] as const;
export type Style = (typeof STYLES)[number];
export type Session = { v: string; starts: number; ends: number; bits: number };

const GAP = 10;

/** Flink's sessions end a gap after their last event, and those of Kafka Streams at it. */
const tailOf = (style: Style) => (style === 'tombstones' ? 0 : GAP);

export const shown = (sessions: Session[]) =>
  sessions.map(({ v, starts, ends, bits }) => `${v} ${starts}-${ends} ${bits}`).sort();

export function sessionPipeline(style: Style, engine: Engine, audit: object = {}) {
  const isMerging = style === 'merging' || style === 'delta';
  const before = 'max(t) OVER (PARTITION BY v ORDER BY t ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)';
  const query = `SELECT v, min(t) AS starts, max(t) + ${tailOf(style)} AS ends, sum(b) AS bits FROM (
      SELECT v, t, b, sum(is_first) OVER (PARTITION BY v ORDER BY t) AS visit
      FROM (SELECT v, t, b, CASE WHEN t <= nullif(${before}, 0) + ${GAP} THEN 0 ELSE 1 END AS is_first FROM events) marked
    ) numbered GROUP BY v, visit`;
  return {
    from: { file: 'in' },
    format: isMerging ? 'json' : 'debezium-json',
    changelog: style === 'delta' || style === 'retract' ? style : 'upsert',
    sum: style === 'delta' ? ['bits'] : undefined,
    key: ['v', 'starts', 'ends'],
    columns: { v: 'STRING', starts: 'BIGINT', ends: 'BIGINT', bits: 'INT' },
    window: { start: 'starts', end: 'ends', merging: isMerging },
    into: { engine, table: 'p' },
    audit: {
      late: { file: 'late', time: 't' },
      source: { events: { from: { file: 'events' }, columns: { v: 'STRING', t: 'BIGINT', b: 'INT' } }, query },
      ...audit,
    },
  };
}

export function sessionJob(project: Project, style: Style) {
  type Event = { v: string; t: number; b: number };
  const all: Event[] = [];
  const lastRecord = new Map<string, unknown>();
  let [live, waiting]: [Session[], Event[]] = [[], []];
  for (const file of ['in', 'events', 'late']) project.write(file, '');

  function join(sessions: Session[], { v, t, b }: Event) {
    const tail = tailOf(style);
    const taken = sessions.filter((it) => it.v === v && it.starts <= t + GAP && t <= it.ends - tail + GAP);
    const made = {
      v,
      starts: Math.min(t, ...taken.map((it) => it.starts)),
      ends: Math.max(t + tail, ...taken.map((it) => it.ends)),
      bits: taken.reduce((sum, it) => sum + it.bits, b),
    };
    return { taken, made, after: [...sessions.filter((it) => !taken.includes(it)), made] };
  }

  function fire(event: Event): void {
    const { taken, made, after } = join(live, event);
    live = after;
    const records =
      style === 'merging' ? [made] : style === 'delta' ? [{ ...made, bits: event.b }] : [...taken.map(retract), add(made)];
    project.append('in', records);
    lastRecord.set(event.v, records.at(-1));
  }

  return {
    /** One that is `lagging` is in the source, and waits for `catchUp`. One that is `lost` is not in the side output. */
    event(v: string, t: number, fate: 'fired' | 'late' | 'lagging' | 'lost' = 'fired'): void {
      const event = { v, t, b: 2 ** all.filter((it) => it.v === v).length };
      all.push(event);
      project.append('events', [event]);
      if (fate === 'late') project.append('late', [event]);
      if (fate === 'lagging') waiting.push(event);
      if (fate === 'fired') fire(event);
    },
    catchUp(v: string): void {
      for (const event of waiting) if (event.v === v) fire(event);
      waiting = waiting.filter((it) => it.v !== v);
    },
    /** Writes the visitor's last record again, where that is harmless. */
    repeat(v: string): void {
      if (lastRecord.has(v) && (style === 'merging' || style === 'tombstones')) project.append('in', [lastRecord.get(v)]);
    },
    live: () => live,
    batchAnswer: () => all.reduce((sessions, event) => join(sessions, event).after, [] as Session[]),
  };
}

export async function correctedSessions(trueup: InProcess): Promise<Session[]> {
  const rows = (await overlayOf(trueup, 'p').rows()).map((line) => JSON.parse(line));
  return rows.map((it) => ({ ...it, starts: Number(it.starts), ends: Number(it.ends) }));
}
