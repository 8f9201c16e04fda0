/** Where UTF-8 text begins, after the mark that some editors put before it. */
export function afterByteOrderMark(bytes: Buffer, start: number, end: number): number {
  return start + 3 <= end && bytes[start] === 0xef && bytes[start + 1] === 0xbb && bytes[start + 2] === 0xbf ? start + 3 : start;
}
