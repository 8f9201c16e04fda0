import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const SCHEMA = 'node_modules/trueup/dist/schema.json';

/**
 * The comment that shows an editor the schema, if trueup is installed in the file's folder or above it. The path of any other
 * installation would be wrong on the next machine.
 */
export function schemaLine(file: string): string[] {
  for (let [folder, up] = [dirname(resolve(file)), '']; ; [folder, up] = [dirname(folder), `${up}../`]) {
    if (existsSync(join(folder, SCHEMA))) return [`# yaml-language-server: $schema=${up || './'}${SCHEMA}`];
    if (folder === dirname(folder)) return [];
  }
}
