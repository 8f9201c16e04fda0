/**
 * The view `_windows`: the corrected rows, each with its window's state and its count of revisions. It reads those from the
 * table `_revised`, which is laid out as an overlay, with a row for each revised key and one for the horizon.
 */
import { nameInTable, type Layout } from '../changelog/layout.js';
import { keyColumns, type Column, type Pipeline } from '../changelog/pipeline.js';
import type { Edges } from '../changelog/window.js';
import type { Suffixes } from './overlay.js';

export const WINDOWS: Suffixes = { table: '_revised', view: '_windows' };

/** They come first in the view, since Postgres lets a view gain columns only at its end. */
export const STATE_COLUMN = '_state';
export const REVISIONS_COLUMN = '_revisions';

/** The `_trueup_key` of the row whose count is the horizon: the windows that end before that millisecond are final. */
export const HORIZON_KEY = 'horizon';

/** All that the view depends on, beside the table's layout. The ledger keeps it. */
export interface ViewEdges extends Edges {
  /** As of a file. */
  readonly areAllFinal: boolean;
}

export function viewEdgesOf({ window, from }: Pipeline): ViewEdges | undefined {
  return window && { start: window.start, end: window.end, sizeMs: window.sizeMs, areAllFinal: from.kind !== 'topic' };
}

export function areSameEdges(a: Edges, b: Edges): boolean {
  return a.start === b.start && a.end === b.end && a.sizeMs === b.sizeMs;
}

export interface WindowColumns {
  /** Revisions are counted for the rows that are equal in these: the key, or where there is none, the window's edges. */
  readonly counted: readonly Column[];
  /** A window starts at the time in `first`, and ends `plusMs` after the time in `last`. */
  readonly first: Column;
  readonly last: Column;
  readonly plusMs: number;
}

/** As in `windowReader`, an end that is not in the key goes unread. */
export function windowColumns(layout: Layout, { start, end, sizeMs = 0 }: Edges): WindowColumns {
  const key = keyColumns(layout);
  const edges = [start, end].flatMap((edge) => key.filter(({ name }) => edge && name === nameInTable(layout.into, edge)));
  return {
    counted: layout.key.length > 0 ? key : edges,
    first: edges[0],
    last: edges[edges.length - 1],
    plusMs: edges.length > 1 ? 0 : sizeMs,
  };
}

/** The view's own columns. `span` is SQL for a window's edges, `horizon` a query, and the rows have `_trueup_corrected`. */
export function stateColumns(
  { areAllFinal }: ViewEdges,
  span: Record<'start' | 'endMs', string>,
  horizon: string,
  revisions: string,
): string {
  const open = areAllFinal ? '' : `WHEN ${span.start} IS NULL OR NOT coalesce(${span.endMs} < (${horizon}), false) THEN 'open' `;
  return (
    `CASE ${open}WHEN _trueup_corrected THEN 'corrected' ELSE 'final' END AS ${STATE_COLUMN}, ` +
    `coalesce(${revisions}, 0) AS ${REVISIONS_COLUMN}`
  );
}
