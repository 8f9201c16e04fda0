export function grouped(count: number): string {
  // The first use of a locale takes a twentieth of a short command's time.
  return Number.isInteger(count) && count >= 0 && count < 1000 ? String(count) : count.toLocaleString('en-US');
}

/** "1 record", "2,500 records". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}
