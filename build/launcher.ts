#!/usr/bin/env node
/** Becomes dist/cli/main.js. It runs the bundle as a script, since Node 20 can keep no compiled form of a module. */
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import { BUNDLE, cacheNameOf } from './code-cache.js';

function compile(bundle: URL): Script {
  const source = readFileSync(bundle);
  const cache = new URL(cacheNameOf(source), bundle);
  const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
  return new Script(source.toString(), { filename: fileURLToPath(bundle), cachedData });
}

const bundle = new URL(`../bundle/${BUNDLE}`, import.meta.url);
const run = compile(bundle).runInThisContext() as (require: NodeJS.Require, bundleUrl: string) => void;
run(createRequire(bundle), bundle.href);
