/** Results, on standard output. */
import { once } from 'node:events';
import { codeOf } from '../runtime/faults.js';

let isClosed = false;

/** The reader may have had enough, as `head` has. The command still ends with its own status. */
export function allowClosedOutput(): void {
  process.stdout.on('error', (error) => {
    if (codeOf(error) !== 'EPIPE') throw error;
    isClosed = true;
  });
}

/** False once nobody reads any more. */
export async function print(lines: string | readonly string[]): Promise<boolean> {
  const all = [lines].flat();
  if (all.length > 0 && !isClosed && !process.stdout.write(`${all.join('\n')}\n`)) {
    await once(process.stdout, 'drain').catch(() => undefined);
  }
  return !isClosed;
}

export function flushed(): Promise<void> {
  return new Promise((resolve) => (isClosed ? resolve() : process.stdout.write('', () => resolve())));
}

/** Spells out control characters, so that a user's value cannot steer the terminal, or break or reorder a line. */
export function harmless(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu, (it) =>
    it < ' ' ? JSON.stringify(it).slice(1, -1) : `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function aligned(rows: readonly (readonly string[])[]): string[] {
  const cells = rows.map((row) => row.map(harmless));
  const widths = cells.reduce<number[]>((most, row) => row.map((cell, c) => Math.max(most[c] ?? 0, cell.length)), []);
  return cells.map((row) =>
    row
      .map((cell, c) => cell.padEnd(widths[c]))
      .join('  ')
      .trimEnd(),
  );
}
