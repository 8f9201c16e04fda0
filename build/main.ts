/**
 * Builds the package into dist/, or into the folder that is named. Finding and compiling hundreds of modules would be two thirds
 * of a short command's work, so they become one file, which is compiled here. A module is still run only when it is imported.
 */
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build, type BuildOptions } from 'esbuild';
import { BUNDLE, cacheNameOf } from './code-cache.js';
import { configurationSchema } from './json-schema.js';
import { licencesOf } from './licences.js';

/** What most commands load. The other packages are seldom needed, or have native code or WebAssembly beside them. */
const BUNDLED = ['@clickhouse/client', 'commander', 'fastest-levenshtein', 'kafkajs', 'pg', 'pino', 'yaml', 'zod'];
// Not minified, so that a stack trace has the functions' names, and its lines can be read.
const FOR_NODE: BuildOptions = { bundle: true, platform: 'node', target: 'node20.19' };

/** V8 would otherwise compile a function only at its first call. It rejects a cache that was made under other flags. */
function compiled(source: Buffer): Buffer {
  setFlagsFromString('--no-lazy');
  const script = new Script(source.toString());
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

const dist = process.argv[2] ?? 'dist';
const folder = join(dist, 'bundle');
const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8')) as Record<string, object>;
rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });

const { metafile } = await build({
  ...FOR_NODE,
  entryPoints: ['cli/main.ts'],
  outfile: join(folder, BUNDLE),
  format: 'cjs',
  banner: { js: '(function (require, bundleUrl) {' },
  footer: { js: '})' },
  external: ['pg-native', ...Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !BUNDLED.includes(name))],
  // A script from a cache has lost the means to import().
  supported: { 'dynamic-import': false },
  // Node 20 has no navigator, and without one pg loads all of fetch to learn whether it runs at Cloudflare.
  define: { 'import.meta.url': 'bundleUrl', navigator: '{ "userAgent": "Node.js" }' },
  metafile: true,
});
const source = readFileSync(join(folder, BUNDLE));
writeFileSync(join(folder, cacheNameOf(source)), compiled(source));
writeFileSync(join(folder, 'LICENSES.txt'), licencesOf(Object.keys(metafile.inputs)));
await build({ ...FOR_NODE, entryPoints: ['build/launcher.ts'], outfile: join(dist, 'cli', 'main.js'), format: 'esm' });

// The API is ordinary modules, which share the program's copies of the packages. It is split so that a driver loads only when it is used.
const api = join(dist, 'api');
rmSync(api, { recursive: true, force: true });
await build({
  ...FOR_NODE,
  entryPoints: ['cli/api/index.ts'],
  outdir: api,
  format: 'esm',
  packages: 'external',
  splitting: true,
});
copyFileSync('cli/api/contract.ts', join(api, 'index.d.ts'));
writeFileSync(join(dist, 'schema.json'), configurationSchema());
