/** From a pipeline's `columns` and `read` to its columns, with the checks that span the two. */
import type { Column } from '../../changelog/pipeline.js';
import type { Report } from './problems.js';
import type { PipelineSettings } from './schema.js';

export function columnsOf({ columns, read }: PipelineSettings, report: Report): Column[] {
  for (const name of read?.keys() ?? []) if (!columns.has(name)) report(['read', name], 'is not a column. Add it to columns');
  return [...columns].map(([name, type]) => {
    const given = read?.get(name);
    if (!given) return { name, type };
    const { path, fit, ...rest } = given;
    const steps = typeof path === 'string' ? path.split('.') : path;
    return { name, type, read: { ...rest, ...(steps && { path: steps }), ...(fit && { fit: [fit].flat() }) } };
  });
}
