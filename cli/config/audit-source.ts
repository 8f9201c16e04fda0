/** The settings of `audit.source`, with the checks that span them. */
import type { z } from 'zod';
import type { AuditSource } from '../../changelog/audit-plan.js';
import type { Report } from './problems.js';
import { section } from './sections.js';
import { clickhouseUrl, duration, postgresUrl, text } from './values.js';

export const AUDIT_SOURCE = section({
  postgres: postgresUrl.optional().describe("The URL of the Postgres that the job's input came from"),
  clickhouse: clickhouseUrl.optional().describe("The URL of the ClickHouse that the job's input came from"),
  query: text.describe("The SQL that recomputes the result. Its columns are matched to the pipeline's by name"),
  timeout: duration.prefault('10m').describe('How long the query may take'),
});

/** `report` takes paths from `audit.source` down. */
export function auditSourceOf(
  { postgres, clickhouse, query, timeout: timeoutMs }: z.output<typeof AUDIT_SOURCE>,
  _: { readonly folder: string; readonly hasScope: boolean },
  report: Report,
): AuditSource | undefined {
  if (postgres !== undefined && clickhouse === undefined) return { engine: 'postgres', url: postgres, query, timeoutMs };
  if (clickhouse !== undefined && postgres === undefined) return { engine: 'clickhouse', url: clickhouse, query, timeoutMs };
  report([], 'needs exactly one of postgres: URL and clickhouse: URL');
  return undefined;
}
