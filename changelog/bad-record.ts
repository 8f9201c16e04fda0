const EXCERPT_BYTES = 60;

/** A message that cannot be decoded, or a value that does not fit its column. */
export class BadRecord extends Error {
  override readonly name = 'BadRecord';
  column?: string;
}

/** The start of a value, quoted, for a reason that will be logged and stored. */
export function excerpt(bytes: Buffer, start: number, end: number): string {
  const text = JSON.stringify(bytes.toString('utf8', start, Math.min(end, start + EXCERPT_BYTES)));
  return end - start > EXCERPT_BYTES ? `${text}…` : text;
}

export function badValue(bytes: Buffer, start: number, end: number, problem: string): BadRecord {
  return new BadRecord(`${excerpt(bytes, start, end)} ${problem}`);
}

/** Undefined if the work meets a bad record. */
export function unlessBad<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof BadRecord) return undefined;
    throw error;
  }
}
