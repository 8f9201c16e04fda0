import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LICENCE_FILE = /^(licen[cs]e|notice|copying)/i;
const LICENCE_SECTION = /^#+ *licen[cs]e[^]*/im;

function noticeOf(folder: string): string {
  const read = (file: string) => readFileSync(join(folder, file), 'utf8');
  const { name, version, license } = JSON.parse(read('package.json')) as Record<string, string>;
  const files = readdirSync(folder).filter((file) => LICENCE_FILE.test(file));
  const text = files.length > 0 ? files.map(read).join('\n') : LICENCE_SECTION.exec(read('README.md'))?.[0];
  if (!text) throw new Error(`${name} has no licence text, so it cannot be bundled. Take it out of BUNDLED in build/main.ts.`);
  return `== ${name} ${version} (${license})\n\n${text.trim()}\n`;
}

/** The licence of every package that one of these files belongs to. */
export function licencesOf(files: readonly string[]): string {
  const folders = new Set(files.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []));
  return [...folders].sort().map(noticeOf).join('\n');
}
