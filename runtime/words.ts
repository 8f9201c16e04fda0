export function grouped(count: number): string {
  // The first use of a locale takes a twentieth of a short command's time.
  return Number.isInteger(count) && count >= 0 && count < 1000 ? String(count) : count.toLocaleString('en-US');
}

/** "1 record", "2,500 records". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

const UNITS_MS = Object.entries({ d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000 });

/** As a setting spells it: "2m", "90s", "0s". */
export function spellSpan(ms: number): string {
  const [unit, length] = ms === 0 ? ['s', 1] : (UNITS_MS.find(([, length]) => ms % length === 0) ?? ['ms', 1]);
  return `${ms / length}${unit}`;
}
