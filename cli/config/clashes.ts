import { nameInTable } from '../../changelog/layout.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import { CORRECTIONS, wantsOverlay } from '../../store/overlay.js';
import { MARKER_SUFFIX, splitName, VIEW_SUFFIX } from '../../store/table.js';
import { REVISIONS_COLUMN, STATE_COLUMN, WINDOWS } from '../../store/windows-view.js';
import { judgeCorrectedName } from './names.js';
import { showPath, type Report } from './problems.js';

/**
 * Reports pipelines whose tables, views or markers would share a name, or not fit in one. Only the server knows whether `orders` is
 * `public.orders`, so that clash is left to the table's marker.
 */
export function checkClashes(pipelines: readonly Pipeline[], report: Report): void {
  const owners = new Map<string, string>();
  for (const pipeline of pipelines) {
    const { name, definition, window } = pipeline;
    const { engine, table } = definition.into;
    const tooLong = wantsOverlay(pipeline) && judgeCorrectedName(table, engine);
    if (tooLong) report(['pipelines', name, 'into', 'table'], tooLong);
    for (const column of window ? definition.columns : []) {
      if (![STATE_COLUMN, REVISIONS_COLUMN].includes(nameInTable(definition.into, column.name))) continue;
      const problem = `has a name that the view ${table}${WINDOWS.view} needs. Give it another in into.rename`;
      report(['pipelines', name, 'columns', column.name], problem);
    }
    const overlays = [...(wantsOverlay(pipeline) ? [CORRECTIONS] : []), ...(window ? [WINDOWS] : [])];
    const suffixes = ['', VIEW_SUFFIX, MARKER_SUFFIX, ...overlays.flatMap((it) => [it.table, it.view])];
    const relations = suffixes.map((suffix) => table + suffix);
    const taken = relations.find((relation) => owners.has(`${engine} ${relation}`));
    if (taken === undefined) {
      for (const relation of relations) owners.set(`${engine} ${relation}`, name);
    } else {
      const owner = showPath(['pipelines', owners.get(`${engine} ${taken}`) ?? '']);
      report(
        ['pipelines', name, 'into', 'table'],
        `clashes with ${owner}: both need the name ${splitName(taken).table}. Give each pipeline a table of its own`,
      );
    }
  }
}
