import type { Layout } from '../../changelog/layout.js';
import type { Column } from '../../changelog/pipeline.js';
import { readViewEdges } from '../ledger/event-time.js';
import type { Overlay } from '../overlay.js';
import type { Sql } from '../postgres/postgres.js';
import type { Address } from '../table.js';
import { HORIZON_KEY, stateColumns, windowColumns, WINDOWS, type ViewEdges } from '../windows-view.js';
import type { ClickHouse } from './clickhouse.js';
import { namesOf } from './layout.js';
import { correctedRows, createOverlay, heldBy, inForce, keyBytes, overlayOfKind, type Held } from './overlay.js';
import { identifier, identifiers } from './quote.js';

/** Rounded up. */
function epochMs({ name, type }: Column): string {
  const value = identifier(name);
  if (type.kind === 'integer') return `toInt128(${value})`;
  if (type.kind === 'date') return `toInt64(toInt32(${value})) * 86400000`;
  return `toInt64(ceil(toDecimal128(${value}, 9) * 1000))`;
}

function createWindows(address: Address, layout: Layout, edges: ViewEdges, live: Held): string {
  const { windows, revised } = namesOf(address);
  const { counted, first, last, plusMs } = windowColumns(layout, edges);
  const span = { start: identifier(first.name), endMs: `${epochMs(last)} + ${plusMs}` };
  const key = keyBytes(counted, live);
  // As a scalar it is read before the rows are, so they are at least as new as it is.
  const horizon = `SELECT _trueup_count FROM ${inForce(revised)} AND _trueup_key = '${HORIZON_KEY}'`;
  const counts = `SELECT ${key} AS _trueup_of, _trueup_count FROM ${inForce(revised)} AND _trueup_key != '${HORIZON_KEY}'`;
  return (
    `CREATE OR REPLACE VIEW ${windows} AS SELECT ${stateColumns(edges, span, horizon, '_trueup_count')}, ` +
    `${identifiers(layout.columns)} FROM (${correctedRows(address, layout, live, true)}) AS _trueup_rows ` +
    `ALL LEFT JOIN (${counts}) AS _trueup_counts ON ${key} = _trueup_of`
  );
}

export function windowsCreation(address: Address, layout: Layout, edges: ViewEdges): string[] {
  return [createOverlay(address, layout, WINDOWS), createWindows(address, layout, edges, [])];
}

export function clickHouseRevised(clickhouse: ClickHouse, address: Address, layout: Layout): Overlay {
  async function createView(sql: Sql): Promise<string | undefined> {
    const edges = await readViewEdges(sql, address);
    return edges && createWindows(address, layout, edges, await heldBy(clickhouse, address));
  }
  return overlayOfKind(clickhouse, address, layout, { suffixes: WINDOWS, createView });
}
