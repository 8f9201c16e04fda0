import type { Log } from './log.js';
import { counted, grouped } from './words.js';

export interface Progress {
  readonly records: number;
  /** `share` is how much of the whole is done, from 0 to 1, if that is known. */
  advance(records: number, share?: number): void;
}

/** Says how far some work has got, at most once in `everyMs`, and only while it moves. */
export function trackProgress(log: Log, verb: string, everyMs: number): Progress {
  let total = 0;
  let last = { at: Date.now(), total };
  return {
    get records() {
      return total;
    },
    advance(records, share) {
      total += records;
      const elapsedMs = Date.now() - last.at;
      if (elapsedMs < everyMs || total === last.total) return;
      const rate = grouped(Math.round(((total - last.total) * 1000) / elapsedMs));
      const percent = share === undefined ? '' : ` (${Math.floor(share * 100)}%)`;
      log.info({ records: total }, `${verb} ${counted(total, 'record')}${percent}, ${rate} a second.`);
      last = { at: Date.now(), total };
    },
  };
}
