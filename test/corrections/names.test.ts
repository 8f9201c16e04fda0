import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadConfig } from '../../cli/config/load.js';
import { Project } from '../product/project.js';
import { totals } from './correcting.js';

function load(tables: string[], settings: object) {
  const project = new Project();
  project.configure(
    Object.fromEntries(tables.map((table, i) => [`p${i}`, totals(project, table, { engine: 'postgres' }, settings)])),
  );
  return () => loadConfig(join(project.folder, 'trueup.yaml'), {});
}

test.for([
  [['t', 't_corrected'], 'both need the name t_corrected'],
  [['t_overlay', 't'], 'both need the name t_overlay'],
  [['t'.repeat(54)], 'Shorten it to 53 bytes'],
] as const)('the tables %j are refused only where there is a source', ([tables, problem]) => {
  expect(load([...tables], {})).toThrow(problem);
  expect(load([...tables], { audit: undefined })).not.toThrow();
});
