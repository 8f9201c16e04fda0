/** A batch's records, each with the window that it touches. */
import type { Records } from './changes.js';
import { agingColumn, rowColumns, type Definition } from './pipeline.js';
import { HASH_WORDS, hashOfText, hashRows } from './row-hash.js';
import { NULL_CELL } from './row.js';
import { isSession, windowReader, type Edges } from './window.js';

/** A BIGINT can be a time that no date can hold. */
const [FIRST_MS, LAST_MS] = [-62_135_596_800_000, 253_402_300_800_000];
const bounded = (ms: number): number => Math.min(Math.max(ms, FIRST_MS), LAST_MS);

/** A key's window. Where a pipeline has no key, the key is a row that has only the edges. */
export interface Pane {
  readonly hash: string;
  /** Null for a session that is only known from the ledger. */
  readonly key: string | null;
  readonly startMs: number;
  /** Null where an edge is NULL. */
  readonly endMs: number | null;
  /** Of a session: the hash of the key's other cells. */
  readonly group: string | null;
  /** Its cell in the column of `retention`. */
  age: string | null;
}

/** A record, as far as it bears on revisions. */
export interface Touch {
  readonly pane: Pane;
  readonly weight: number;
  readonly partition: number;
  /** Under an upsert changelog. */
  readonly rowHash: number | null;
}

export function paneReader(definition: Definition, edges: Edges): (keys: readonly string[]) => Pane[] {
  const spanOf = windowReader(definition, edges);
  const hasGroups = isSession(edges) && definition.key.length > 0;
  return (keys) => {
    const [spans, hashes] = [keys.map(spanOf), keys.map(hashOfText)];
    const groups = hasGroups ? spans.map((span) => hashOfText(span?.group ?? '')) : undefined;
    return spans.map((span, k) => ({
      hash: hashes[k],
      key: keys[k],
      startMs: span ? bounded(span.startMs) : FIRST_MS,
      endMs: span ? bounded(span.endMs) : null,
      group: span && groups ? groups[k] : null,
      age: null,
    }));
  };
}

/** One for each of the changes, which must not have been netted. It keeps none of their memory. */
export function touchesOf(definition: Definition, edges: Edges, records: Records): { touches: Touch[]; panes: Pane[] } {
  const { changes } = records;
  const columns = rowColumns(definition);
  // It ends at the last edge, so that a window keeps its hash when a column is added.
  const isEdge = columns.map(({ name }) => name === edges.start || name === edges.end);
  isEdge.length = isEdge.lastIndexOf(true) + 1;
  function edgesOf(row: string): string {
    const cells = row.split('\t');
    return isEdge.map((is, c) => (is && cells.at(c)) || NULL_CELL).join('\t');
  }
  const numbers = new Map<string, number>();
  const places = Array.from({ length: changes.count }, (_, i) => {
    const key = definition.key.length > 0 ? changes.keyText(i) : edgesOf(changes.rowText(i));
    return numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
  });

  const [panes, partitions] = [paneReader(definition, edges)([...numbers.keys()]), records.partitions()];
  const rows = definition.changelog === 'upsert' ? hashRows(changes, 'row') : undefined;
  const agePlace = agingColumn(definition);
  const touches = places.map((place, i) => {
    const [pane, weight] = [panes[place], changes.weights[i]];
    const hasRow = weight > 0 || definition.changelog === 'retract';
    if (agePlace >= 0 && hasRow)
      pane.age =
        changes
          .rowText(i)
          .split('\t', agePlace + 1)
          .at(agePlace) ?? NULL_CELL;
    const rowHash = rows ? rows[i * HASH_WORDS] * 2 ** 21 + (rows[i * HASH_WORDS + 1] >>> 11) : null;
    return { pane, weight, partition: partitions[i], rowHash };
  });
  return { touches, panes };
}
