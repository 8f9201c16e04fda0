import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

// The folders that each folder may import. Imports point one way.
const MAY_IMPORT = {
  runtime: [],
  changelog: ['runtime'],
  source: ['runtime', 'changelog'],
  store: ['runtime', 'changelog'],
  connector: ['runtime', 'changelog', 'source', 'store'],
  auditor: ['runtime', 'changelog', 'source', 'store'],
  cli: ['runtime', 'changelog', 'source', 'store', 'connector', 'auditor'],
};
const DRIVERS = { source: 'kafkajs', store: 'pg|@clickhouse/client|@electric-sql/pglite|chdb|bullmq|ioredis' };
const LAYERS = Object.keys(MAY_IMPORT);

function forbidImports(bans) {
  const imports = ':matches(ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration)';
  const selectors = bans.map(([pattern, message]) => ({
    selector: `${imports}[source.value=/${pattern.replaceAll('/', '\\u002F')}/]`,
    message,
  }));
  return { 'no-restricted-syntax': ['error', ...selectors] };
}

const outOf = (folders) => `^(\\.\\./)+(${folders.join('|')})/`;

function layerRules(layer) {
  const above = [...LAYERS, 'test', 'bench'].filter((other) => other !== layer && !MAY_IMPORT[layer].includes(other));
  const bans = [[outOf(above), `${layer}/ may import only from: ${MAY_IMPORT[layer].join(', ') || 'itself'}.`]];
  for (const [owner, drivers] of Object.entries(DRIVERS)) {
    if (owner !== layer) bans.push([`^(${drivers})($|/)`, `Only ${owner}/ imports this driver.`]);
  }
  if (layer === 'changelog') bans.push(['^node:(?!buffer$)', 'changelog/ is pure: it does no I/O.']);
  return { files: [`${layer}/**`], rules: forbidImports(bans) };
}

export default defineConfig(
  { ignores: ['dist', '.servers'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    files: LAYERS.map((layer) => `${layer}/**`),
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  LAYERS.map(layerRules),
  {
    files: ['test/soak/**'],
    rules: forbidImports([[outOf([...LAYERS, 'dist']), 'The soak shares no code with the product.']]),
  },
);
