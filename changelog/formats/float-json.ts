/** A float as JSON. What JSON has no number for is a string, as Flink writes it. */
export function floatJson(value: number): string {
  if (!Number.isFinite(value)) return `"${value}"`;
  return Object.is(value, -0) ? '-0' : String(value);
}
