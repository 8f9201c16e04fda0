import { checkPipelines } from '../../cli/check/pipelines.js';
import { linesOf } from '../../cli/check/report.js';
import type { InProcess } from '../product/in-process.js';
import type { Engine, Project } from '../product/project.js';

export const COUNT = 'SELECT k, count(*) AS n FROM events GROUP BY k';

/** A count by `k`, whose changelog is NAME.jsonl and whose events are NAME-events.jsonl unless the source says otherwise. */
export function counting(name: string, engine: Engine, source: object = {}, audit: object = {}) {
  const events = { from: { file: `${name}-events.jsonl` }, columns: { k: 'STRING' } };
  const isServer = 'postgres' in source || 'clickhouse' in source;
  return {
    from: { file: `${name}.jsonl` },
    format: 'json',
    changelog: 'upsert',
    key: ['k'],
    columns: { k: 'STRING', n: 'BIGINT' },
    into: { engine, table: name },
    audit: { source: { ...(!isServer && { events }), query: COUNT, ...source }, ...audit },
  };
}

export const eventsOf = (keys: string) => [...keys].map((k) => ({ k }));

/** What the job makes of all these events. */
export const countsOf = (keys: string) => [...new Set(keys)].map((k) => ({ k, n: keys.split(k).length - 1 }));

export async function eventTable(project: Project, name: string): Promise<string> {
  const [{ table_name }] = await project.query(
    'postgres',
    `SELECT table_name FROM trueup.event_tables WHERE pipeline = '${name}'`,
  );
  return String(table_name);
}

export async function check({ context, pipeline }: InProcess, name: string): Promise<string> {
  const lines: string[] = [];
  for await (const section of checkPipelines(context, [pipeline(name)])) lines.push(...linesOf(section));
  return lines.join('\n');
}
