import { CORRECTED_SUFFIX, OVERLAY_SUFFIX } from './overlay.js';
import { MARKER_SUFFIX, VIEW_SUFFIX } from './table.js';
import { WINDOWS } from './windows-view.js';

/** A pipeline's table and what lies beside it in either engine, as SQL. */
export type Names = Readonly<Record<'table' | 'view' | 'marker' | 'overlay' | 'corrected' | 'revised' | 'windows', string>>;

export function namesBy(name: (suffix: string) => string): Names {
  return {
    table: name(''),
    view: name(VIEW_SUFFIX),
    marker: name(MARKER_SUFFIX),
    overlay: name(OVERLAY_SUFFIX),
    corrected: name(CORRECTED_SUFFIX),
    revised: name(WINDOWS.table),
    windows: name(WINDOWS.view),
  };
}
