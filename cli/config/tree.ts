import { isAlias, isMap, isNode, isScalar, isSeq, type Scalar, type YAMLMap } from 'yaml';
import * as z from 'zod';
import { childrenOf, formsOf, type Schema } from './outline.js';
import { showPath, type Path, type Problem, type Report } from './problems.js';
import type { Syntax } from './syntax.js';
import { explainUnknown } from './unknown.js';
import { substitute } from './variables.js';

/** The file's values, ready for the schema, and the problems found in them so far. */
export interface Tree {
  readonly value: unknown;
  readonly problems: readonly Problem[];
  /** Adds a problem at the setting's line, or its parent's if it is missing. A value that could not be read gets no second one. */
  readonly report: Report;
  readonly lineOf: (path: Path) => number;
}

interface Entry {
  readonly line: number;
  readonly node: unknown;
}

const NUMBER = /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

const isPlain = (node: Scalar, pattern: RegExp): boolean => node.type === 'PLAIN' && pattern.test(String(node.value));

/** The schema leads the walk: it says which text is a number, and aliases cannot take the walk deeper than the settings go. */
export function readTree(syntax: Syntax, root: Schema, env: NodeJS.ProcessEnv): Tree {
  const problems: Problem[] = [];
  const lines = new Map<string, number>();
  const unread = new Set<string>();

  const lineOf = (path: Path): number => lines.get(showPath(path)) ?? (path.length > 0 ? lineOf(path.slice(0, -1)) : 1);
  const lineOfNode = (node: unknown, path: Path): number =>
    isNode(node) && node.range ? syntax.lineAt(node.range[0]) : lineOf(path);
  const resolved = (node: unknown): unknown => (isAlias(node) ? node.resolve(syntax.document) : node);
  const add = (path: Path, predicate: string, line = lineOf(path)): void =>
    void problems.push({ line, sentence: `${showPath(path)} ${predicate}` });

  function giveUp(path: Path, predicate: string): void {
    add(path, predicate);
    unread.add(showPath(path));
  }

  /** A mapping's entries in the order written, with those of `<<` in its place. Its own win over merged ones. */
  function entriesOf(map: YAMLMap, path: Path, merged = new Set([map])): Map<string, Entry> {
    const entries = new Map<string, Entry>();
    const own = new Set<string>();
    for (const { key, value } of map.items) {
      const line = lineOfNode(key, path);
      if (!isScalar(key)) {
        add(path, 'has a name that is not text. Put it in quotes', line);
      } else if (isPlain(key, /^<<$/)) {
        for (const source of (isSeq(value) ? value.items : [value]).map(resolved)) {
          if (!isMap(source)) add(path, 'has a << that names no mapping. Give it the *alias of an earlier one', line);
          else if (!merged.has(source)) {
            for (const [name, entry] of entriesOf(source, path, merged.add(source)))
              if (!entries.has(name)) entries.set(name, entry);
          }
        }
      } else {
        const name = String(key.value);
        if (own.has(name)) add(path, `has the same name here as on line ${entries.get(name)?.line}. Keep one of them`, line);
        else entries.set(name, { line, node: value });
        own.add(name);
      }
    }
    return entries;
  }

  function readMapping(map: YAMLMap, schema: Schema, path: Path): unknown {
    const children = childrenOf(schema);
    if (children.size === 0) return {};
    const values = new Map<string, unknown>();
    for (const [name, entry] of entriesOf(map, path)) {
      const child = children.get('*') ?? children.get(name);
      if (child) values.set(name, read(entry, child, [...path, name]));
      else problems.push({ line: entry.line, sentence: explainUnknown(path, name, [...children.keys()]) });
    }
    return children.has('*') ? values : Object.fromEntries(values);
  }

  function readScalar(node: Scalar, forms: Schema[], path: Path): unknown {
    if (isPlain(node, /^(|~|null|Null|NULL)$/)) return null;
    const text = substitute(String(node.value), env, (predicate) => giveUp(path, predicate));
    if (forms.some((form) => form instanceof z.ZodBoolean) && /^(true|false)$/i.test(text)) return /^t/i.test(text);
    return forms.some((form) => form instanceof z.ZodNumber) && NUMBER.test(text) ? Number(text) : text;
  }

  function read({ line, node: written }: Entry, schema: Schema, path: Path): unknown {
    lines.set(showPath(path), line);
    const node = resolved(written);
    const forms = formsOf(schema);
    if (isScalar(node)) return readScalar(node, forms, path);
    if (isMap(node)) return readMapping(node, schema, path);
    if (isSeq(node)) {
      const list = forms.find((form) => form instanceof z.ZodArray);
      return list
        ? node.items.map((item, i) => read({ line: lineOfNode(item, path), node: item }, list.element, [...path, i]))
        : [];
    }
    if (isAlias(written)) giveUp(path, 'is an alias with no anchor before it. Put a value that starts with * in quotes');
    return null;
  }

  return {
    value: read({ line: 1, node: syntax.document.contents }, root, []),
    problems,
    lineOf,
    report(path, predicate) {
      if (!unread.has(showPath(path))) add(path, predicate);
    },
  };
}
