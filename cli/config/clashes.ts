import type { Pipeline } from '../../changelog/pipeline.js';
import { CORRECTED_SUFFIX, OVERLAY_SUFFIX } from '../../store/overlay.js';
import { MARKER_SUFFIX, splitName, VIEW_SUFFIX } from '../../store/table.js';
import { judgeCorrectedName } from './names.js';
import { showPath, type Report } from './problems.js';

/**
 * Reports pipelines whose tables, views or markers would share a name, or not fit in one. Only the server knows whether `orders` is
 * `public.orders`, so that clash is left to the table's marker.
 */
export function checkClashes(pipelines: readonly Pipeline[], report: Report): void {
  const owners = new Map<string, string>();
  for (const { name, definition, audit } of pipelines) {
    const { engine, table } = definition.into;
    const tooLong = audit.source && judgeCorrectedName(table, engine);
    if (tooLong) report(['pipelines', name, 'into', 'table'], tooLong);
    const suffixes = ['', VIEW_SUFFIX, MARKER_SUFFIX, ...(audit.source ? [OVERLAY_SUFFIX, CORRECTED_SUFFIX] : [])];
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
