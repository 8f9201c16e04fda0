/** Every state has a mark and a word as well as a colour. */
import type { AuditRun } from '../../../store/ledger/audit-log.js';
import type { Level } from './health.js';
import { markup, type Markup } from './markup.js';

const MARKS: Record<Level, string> = { right: '✓', wrong: '✕', unsure: '!' };

export const VERDICTS: Record<AuditRun['verdict'], { level: Level | 'pending'; mark: string }> = {
  match: { level: 'right', mark: MARKS.right },
  drift: { level: 'wrong', mark: MARKS.wrong },
  inconclusive: { level: 'unsure', mark: '?' },
  error: { level: 'unsure', mark: MARKS.unsure },
  crashed: { level: 'unsure', mark: '†' },
  running: { level: 'pending', mark: '…' },
};

export function markOf(level: Level): Markup {
  return markup`<span class="mark" aria-hidden="true">${MARKS[level]}</span>`;
}

export function badge(level: Level | 'pending', label: string, mark = level === 'pending' ? '' : MARKS[level]): Markup {
  return markup`<span class="badge ${level}"><span aria-hidden="true">${mark}</span> ${label}</span>`;
}

export function clock(isoTime: string): string {
  return `${isoTime.slice(0, 19).replace('T', ' ')} UTC`;
}
