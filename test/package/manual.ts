/** The project's own documents, as tests read them. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const MADE = /^(node_modules|dist|target|trueup-demo|\.(?!github$).*)$/;

export const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');

/** The files whose names match, without what was installed or built. */
export function filesNamed(name: RegExp, folder = ''): string[] {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (MADE.test(entry.name)) return [];
    return entry.isDirectory() ? filesNamed(name, path) : name.test(entry.name) ? [path] : [];
  });
}

export const FENCED = /^ *```(\w*)\n(.*?)^ *```$/gms;

export const blocksOf = (file: string, language: string) =>
  [...read(file).matchAll(FENCED)].filter((block) => block[1] === language).map((block) => block[2]);
