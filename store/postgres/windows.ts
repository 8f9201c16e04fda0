import type { Layout } from '../../changelog/layout.js';
import { readViewEdges } from '../ledger/event-time.js';
import type { Overlay } from '../overlay.js';
import type { Address } from '../table.js';
import { HORIZON_KEY, stateColumns, windowColumns, WINDOWS, type ViewEdges } from '../windows-view.js';
import { columnOf } from './columns.js';
import { namesOf } from './layout.js';
import { correctedRows, createOverlay, overlayOfKind, sameKey } from './overlay.js';
import type { Sql } from './postgres.js';

function createWindows(address: Address, layout: Layout, edges: ViewEdges): string {
  const { windows, revised } = namesOf(address);
  const { counted, first, last, plusMs } = windowColumns(layout, edges);
  const own = columnOf('l');
  const ms = last.type.kind === 'integer' ? `${own(last)}::numeric` : `ceil(extract(epoch FROM ${own(last)}) * 1000)`;
  const span = { start: own(first), endMs: `${ms} + ${plusMs}` };
  const horizon = `SELECT max(_trueup_count) FROM ${revised} WHERE _trueup_key = '${HORIZON_KEY}'`;
  return (
    `CREATE OR REPLACE VIEW ${windows} AS SELECT ${stateColumns(edges, span, horizon, 'o._trueup_count')}, ` +
    `${layout.columns.map(own).join(', ')} FROM (${correctedRows(address, layout, true)}) l ` +
    `LEFT JOIN ${revised} o ON o._trueup_key <> '${HORIZON_KEY}' AND ${sameKey(layout, counted)}`
  );
}

export function windowsCreation(address: Address, layout: Layout, edges: ViewEdges): string[] {
  return [...createOverlay(address, layout, WINDOWS), createWindows(address, layout, edges)];
}

export function postgresRevised(postgres: Sql, address: Address, layout: Layout): Overlay {
  async function createView(sql: Sql): Promise<string | undefined> {
    const edges = await readViewEdges(sql, address);
    return edges && createWindows(address, layout, edges);
  }
  return overlayOfKind(postgres, address, layout, { suffixes: WINDOWS, createView });
}
