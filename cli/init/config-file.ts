/** Adds to a configuration, and leaves the text that is there as it is. */
import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { isMap, isScalar, parseDocument } from 'yaml';
import { codeOf, Refusal } from '../../runtime/faults.js';
import { parseFile } from '../config/syntax.js';
import { GUESS, indented } from './render.js';
import { schemaLine } from './schema-line.js';
import type { Section } from './servers.js';

const HEAD = [
  `# Written by trueup init. Check every line that is marked ${GUESS}: the rest was read from the input or the DDL.`,
  '',
  '# Without these, embedded engines keep their data in .trueup/ beside this file.',
  '# postgres: ${DATABASE_URL}',
  '# clickhouse: ${CLICKHOUSE_URL}',
  '',
];

export interface ConfigFile {
  readonly isNew: boolean;
  has(...path: string[]): boolean;
  /** Its text with these added. */
  with(sections: readonly Section[], pipelines: readonly string[]): string;
  save(text: string): void;
}

function replace(file: string, old: string, text: string): void {
  const real = realpathSync(file);
  const draft = `${real}.${process.pid}.new`;
  if (readFileSync(real, 'utf8') !== old) throw new Refusal(`${file} changed meanwhile, and is left as it is. Run init again.`);
  // It may hold passwords, so its copy is never open to more people than it is.
  writeFileSync(draft, text, { flag: 'wx', mode: 0o600 });
  chmodSync(draft, statSync(real).mode);
  renameSync(draft, real);
}

export function openConfigFile(file: string): ConfigFile {
  const isNew = !existsSync(file);
  // It refuses what is not YAML, without showing it.
  if (!isNew) parseFile(file);
  const old = isNew ? '' : readFileSync(file, 'utf8');
  const document = parseDocument(old, { schema: 'failsafe', uniqueKeys: false });
  const lineBreak = old.includes('\r\n') ? '\r\n' : '\n';
  const joined = (lines: readonly string[]): string => lines.map((line) => line + lineBreak).join('');
  const ended = (text: string): string => (/(?:^|\n)$/.test(text) ? text : text + lineBreak);
  const indentAt = (at: number): string => /^ */.exec(old.slice(old.lastIndexOf('\n', at) + 1))?.[0] ?? '';

  const root = document.contents;
  const pair = isMap(root) ? root.items.find(({ key }) => isScalar(key) && key.value === 'pipelines') : undefined;
  const own = pair?.value;
  const isEmpty = !own || (isScalar(own) && own.value === '');
  if ((root && (!isMap(root) || root.flow)) || !(isEmpty || (isMap(own) && !own.flow))) {
    throw new Refusal(
      `init can only add to pipelines that are written one below the other, and ${file} has none such. Name another file with --config.`,
    );
  }
  const margin = root ? indentAt(root.range[0]) : '';

  function addPipelines(lines: readonly string[]): string {
    if (!pair) return ended(old) + joined(indented(['pipelines:', ...indented(lines)], margin));
    const last = own && !isEmpty ? own.range[1] - 1 : pair.key.range[1];
    const end = old.includes('\n', last) ? old.indexOf('\n', last) + 1 : old.length;
    const indent = own && !isEmpty ? indentAt(own.range[0]) : `${margin}  `;
    return ended(old.slice(0, end)) + joined(indented(isEmpty ? lines : ['', ...lines], indent)) + old.slice(end);
  }

  return {
    isNew,
    has: (...path) => document.hasIn(path),
    with(sections, pipelines) {
      const lines = sections.map(({ name, lines }) => [`${name}:`, ...indented(lines)]);
      if (isNew)
        return joined([
          ...schemaLine(file),
          ...HEAD,
          ...lines.flatMap((it) => [...it, '']),
          'pipelines:',
          ...indented(pipelines),
        ]);
      const text = addPipelines(pipelines);
      return lines.length === 0
        ? text
        : ended(text) +
            joined(
              indented(
                lines.flatMap((it) => ['', ...it]),
                margin,
              ),
            );
    },
    save(text) {
      try {
        if (!isNew) return replace(file, old, text);
        mkdirSync(dirname(file), { recursive: true });
        writeFileSync(file, text, { flag: 'wx' });
      } catch (error) {
        if (error instanceof Refusal) throw error;
        throw new Refusal(`Cannot write ${file} (${codeOf(error)}). Name another with --config FILE.`);
      }
    },
  };
}
