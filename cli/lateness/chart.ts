/** A summary as it is shown in a terminal. */
import { counted, grouped, spellSpan } from '../../runtime/words.js';
import type { Bucket, Series, Summary } from './summary.js';

const WIDTH = 80;
const LONGEST_BAR = 24;

function rangeOf({ from_ms: from, under_ms: under }: Bucket): string {
  if (from === null) return 'on time';
  return under === null ? `${spellSpan(from)} or more` : `${spellSpan(from)} to ${spellSpan(under)}`;
}

interface Table {
  readonly head: string;
  readonly series: readonly Series[];
  readonly labelOf: (bucket: Bucket) => string;
}

/** A revision's figure is only a lower bound, so in the events' rows most late firings would pass for on time. */
const TABLES: readonly Table[] = [
  { head: 'late by', series: ['events', 'side_output'], labelOf: rangeOf },
  {
    head: 'late by at least',
    series: ['revisions'],
    labelOf: ({ from_ms: from }) => (from === null ? 'not known' : spellSpan(from)),
  },
];

function padded(cells: readonly string[], side: 'padStart' | 'padEnd'): string[] {
  const width = Math.max(...cells.map((it) => it.length));
  return cells.map((it) => it[side](width));
}

const sideBySide = (columns: readonly string[][]): string[] =>
  columns[0].map((_, row) => `  ${columns.map((it) => it[row]).join('  ')}`.trimEnd());

function histogram(summary: Summary, { head, labelOf, series: wanted }: Table): string[] {
  const { lateness_ms: allowedMs } = summary;
  const shown = wanted.filter((series) => summary[series] !== null);
  const buckets = summary.buckets.filter((bucket) => shown.some((series) => bucket[series]));
  if (buckets.length === 0) return [];
  const labels = padded([head, ...buckets.map(labelOf)], 'padEnd');
  const room = Math.floor((WIDTH - 2 - labels[0].length) / shown.length) - 2;
  const columns = shown.map((series) => {
    const numbers = padded(
      buckets.map((it) => grouped(it[series] ?? 0)),
      'padStart',
    );
    // What came on time would dwarf the rest.
    const heights = buckets.map((it) => (it.from_ms === null ? 0 : (it[series] ?? 0)));
    const highest = Math.max(1, ...heights);
    const longest = Math.max(0, Math.min(LONGEST_BAR, highest, room - numbers[0].length - 1));
    const bars = heights.map((it) => '#'.repeat(Math.ceil((it * longest) / highest)));
    return padded([series.replace('_', ' '), ...numbers.map((it, row) => `${it} ${bars[row]}`)], 'padEnd');
  });
  const lines = sideBySide([labels, ...columns]);
  const within = buckets.filter(({ under_ms: under }) => under !== null && under <= allowedMs).length;
  const rule = `  -- allowed: ${spellSpan(allowedMs)} `.padEnd(Math.max(...lines.map((it) => it.length)), '-');
  return ['', ...lines.toSpliced(within + 1, 0, rule)];
}

function choices({ basis, too_late: tooLate, longer }: Summary): string[] {
  if (tooLate === null) return [];
  if (tooLate === 0) return ['', basis === 'events' ? 'No event came too late.' : 'The side output has no event.'];
  const head = `${basis === 'events' ? 'Up to ' : ''}${counted(tooLate, 'event')} came too late.`;
  if (longer.length === 0) return ['', head];
  // Rounded down, so that 100% means all of them.
  const percent = (kept: number): string => `${(Math.floor((kept * 1000) / tooLate) / 10).toFixed(1)}%`;
  const columns = [
    ['a lateness of', ...longer.map((it) => spellSpan(it.lateness_ms))],
    ['would have kept', ...longer.map((it) => grouped(it.kept))],
    ['share', ...longer.map((it) => percent(it.kept))],
    ['still too late', ...longer.map((it) => grouped(tooLate - it.kept))],
  ];
  return ['', head, '', ...sideBySide(columns.map((it, c) => padded(it, c === 0 ? 'padEnd' : 'padStart')))];
}

const wrapped = (text: string): string[] => text.match(new RegExp(`\\S.{0,${WIDTH - 1}}(?= |$)|\\S+`, 'g')) ?? [];

export function chart(name: string, summary: Summary, notes: readonly string[]): string[] {
  return [
    ...wrapped(`${name}: how long after their window's end things came, in event time`),
    ...(summary.buckets.length > 0 ? TABLES.flatMap((it) => histogram(summary, it)) : ['', '  There is nothing to count yet.']),
    ...choices(summary),
    ...notes.flatMap((note) => ['', ...wrapped(note)]),
  ];
}
