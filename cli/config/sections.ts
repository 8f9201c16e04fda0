import * as z from 'zod';

export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, `must be a mapping with the settings ${Object.keys(shape).join(', ')}`);
}

/** Entries that the user names. An object would put number-like names first, and lose `__proto__`. */
export function named<Entry extends z.ZodType>(entry: Entry, what: string): z.ZodMap<z.ZodString, Entry> {
  return z.map(z.string(), entry, `must be a mapping from names to ${what}`).min(1, 'is empty. Add at least one');
}
