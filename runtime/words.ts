export function grouped(count: number): string {
  return count.toLocaleString('en-US');
}

/** "1 record", "2,500 records". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}
