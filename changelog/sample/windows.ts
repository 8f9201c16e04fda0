/** The `window` of a draft, from the edges that its sample has. */
import { spellSpan } from '../../runtime/words.js';
import { latenessBucket, UNBOUNDED_MS } from '../lateness.js';
import { rowColumns, type Definition } from '../pipeline.js';
import { windowReader, type Edges, type Span } from '../window.js';
import { guessed, known, type Draft, type DraftWindow, type Noted } from './draft.js';
import { edgesOf, withPanes } from './firings.js';
import { refiringsOf } from './panes.js';
import type { Change } from './sample.js';

const SECOND = 1000;
/** Every zone's midnight falls on one. */
const QUARTER_HOUR = 900_000;
/** From 1973 to 2096. A BIGINT outside them is in another unit. */
const [FIRST_MS, LAST_MS] = [1e11, 4e12];

type Shape = Pick<DraftWindow, 'size' | 'slide'>;

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** Sessions have neither a size nor a slide. A text says why no `window` fits. */
function shapeOf(spans: readonly Span[], { start, end }: Edges): Shape | string {
  const step = spans.reduce((step, { startMs }) => gcd(step, Math.abs(startMs - spans[0].startMs)), 0);
  const isOnGrid = step > 0 && step % SECOND === 0;
  const areNamedSessions = /session/i.test(start);
  if (end === undefined) {
    if (!isOnGrid || areNamedSessions) return 'the sample does not show where the windows end';
    return { size: guessed(step, 'the starts are so far apart. Hopping windows are longer, and this is their slide') };
  }
  const lengths = [...new Set(spans.map(({ startMs, endMs }) => endMs - startMs))];
  if (lengths.some((length) => length < 0)) return 'some windows end before they start';
  if (areNamedSessions || (lengths.length === 1 && lengths[0] === 0)) return {};
  if (lengths.length > 1) {
    const isCumulative = step === 0 || (isOnGrid && lengths.every((length) => length <= step));
    const isCalendar = spans.every(({ startMs, endMs }) => startMs % QUARTER_HOUR === 0 && endMs % QUARTER_HOUR === 0);
    if (!isCumulative && !isCalendar) return {};
    return 'the windows differ in length on a grid, as months and cumulating windows do. For sessions, set it with merging: true';
  }
  // Some jobs write a window's last millisecond as its end.
  const size = lengths[0] + Number(lengths[0] % SECOND === SECOND - 1);
  if (step === 0 || (!isOnGrid && step % size !== 0))
    return {
      size: guessed(size, 'all are so long, but their starts show no rhythm. For sessions, use merging: true in its place'),
    };
  const slide = isOnGrid && step < size ? guessed(step, 'the windows overlap, and their starts are so far apart') : undefined;
  return { size: known(size, ''), slide };
}

function areTimes(spans: readonly Span[], { start, end }: Edges, { columns }: Definition): boolean {
  const kinds = new Set(columns.filter(({ name }) => name === start || name === end).map(({ type }) => type.kind));
  return kinds.size === 1 && spans.length > 0 && spans.every(({ startMs, endMs }) => startMs > FIRST_MS && endMs < LAST_MS);
}

/** With no size, only a key that has the end tells its window. */
function keyed(shape: Shape | string, { end = '' }: Edges, key: readonly string[]): Shape | string {
  return typeof shape === 'string' || shape.size || key.length === 0 || key.includes(end) ? shape : `the key lacks ${end}`;
}

/** A sample only shows a lower bound. It is rounded up, since too short a lateness calls a window final that may still change. */
function latenessOf(
  changes: readonly Change[],
  spanOf: (row: string) => Span | undefined,
  { size, slide }: Shape,
): Noted<number> {
  const newest = new Map<number, number>();
  const fired = new Set<string>();
  let behind = -1;
  for (const { row, key, partition, weight } of changes) {
    const endMs = spanOf(row)?.endMs;
    if (endMs === undefined || weight < 0) continue;
    const lag = (newest.get(partition) ?? -Infinity) - endMs;
    if (lag > 0 || fired.has(key)) behind = Math.max(behind, lag);
    if (lag < 0) newest.set(partition, endMs);
    fired.add(key);
  }
  const fix = "Use the job's allowed lateness or grace period";
  if (behind < 0) return guessed(0, `no window fired late. ${fix}`);
  const step = (slide ?? size)?.value;
  const ms = step === undefined ? latenessBucket(behind) : behind + step;
  const seen = spellSpan(behind - (behind % SECOND));
  return guessed(ms === UNBOUNDED_MS ? behind : ms, `a window fired ${seen} behind the newest. ${fix}`);
}

export interface Decoded {
  readonly definition: Definition;
  readonly changes: readonly Change[];
  readonly hasTombstones: boolean;
}

export const noWindow = (why: string): string => `No window is set, so none is shown as final: ${why}.`;

/** `decode` reads the sample as a draft says. */
export function withWindow(draft: Draft, decode: (draft: Draft) => Decoded): Draft {
  const format = draft.format.value;
  const inKey = format.type === 'kafka-streams' ? format.window : undefined;
  const edges = inKey ?? edgesOf(draft.columns);
  const key = draft.key.value;
  if (!edges || draft.isCapture || (key.length > 0 && !key.includes(edges.start))) return draft;

  const { definition, changes, hasTombstones } = decode(draft);
  // Read from the rows, since a key may lack the end.
  const rowSpan = windowReader({ key: [], columns: rowColumns(definition) }, edges);
  const spans = changes.flatMap(({ row, weight }) => (weight > 0 && rowSpan(row)) || []);
  const shape = !areTimes(spans, edges, definition)
    ? 'the edges are not both times, or both epoch milliseconds'
    : keyed(inKey?.kind === 'session' ? {} : shapeOf(spans, edges), edges, key);

  const areFirings =
    draft.changelog.value === 'upsert' &&
    format.type !== 'kafka-streams' &&
    !('op' in format) &&
    changes.every(({ weight }) => weight > 0);
  const merges = areFirings && !hasTombstones && typeof shape !== 'string' && !shape.size;
  const sessionOf = merges ? windowReader(definition, edges) : undefined;
  const paned = areFirings ? withPanes(draft, refiringsOf(changes, sessionOf), definition) : draft;
  if (typeof shape === 'string') return { ...paned, notes: [...paned.notes, noWindow(shape)] };

  const lateness = latenessOf(changes, rowSpan, shape);
  const window = {
    start: edges.start,
    end: edges.end,
    ...shape,
    lateness: inKey?.kind === 'session' ? { ...lateness, why: `${lateness.why}, plus the gap` } : lateness,
    merging: merges ? guessed(true, 'these seem to be sessions, so a firing replaces those that it contains') : undefined,
  };
  return { ...paned, window };
}
