/** Finds the field by which flat rows say whether they add or retract. */
import type { Marks, Meaning } from '../format.js';
import { tally, type Tally } from './polarity.js';
import { EVIDENCE, isNearlyAll } from './sample.js';

/** Rows as text, with a cell for each name. */
export interface Grid {
  readonly names: readonly string[];
  readonly rows: readonly (readonly (string | null)[])[];
}

export interface Marking {
  readonly marks: Marks;
  readonly field: string;
  /** Fields that describe the record and not its row. No retraction would equal its row with them. */
  readonly metadata: readonly string[];
  /** Whether an update comes with no retraction. */
  readonly isUpsert: boolean;
  readonly retractions: number;
}

/** As Flink, Delta, Debezium, GoldenGate and others spell them. The first list that has every value is taken. */
const OPS: readonly { add: string[]; retract: string[]; isUpsert?: true; only?: RegExp }[] = [
  { add: ['insert', 'update_postimage'], retract: ['update_preimage', 'delete'], only: /change_type/ },
  { add: ['INSERT', 'UPDATE_AFTER'], retract: ['UPDATE_BEFORE', 'DELETE'] },
  { add: ['+I', '+U'], retract: ['-U', '-D'] },
  { add: ['ADD'], retract: ['RETRACT'] },
  { add: ['c', 'r', 'u'], retract: ['d'], isUpsert: true },
  { add: ['I', 'U'], retract: ['D'], isUpsert: true },
  { add: ['insert', 'update_postimage'], retract: ['update_preimage', 'delete'] },
  { add: ['insert', 'update', 'upsert'], retract: ['delete'], isUpsert: true },
];
const OP_NAME = /^_*(?:op|operation|action|(?:op|change|row)_?(?:type|kind))$/i;
const TELLING_OP = /^(?:[-+][IUD]|update_\w+|retract)$/i;
const RETRACT_NAME = /^_*(?:is_?)?(?:deleted?|retract(?:ed|ion)?|removed?)$/i;
const FLAG_NAME = /^_*(?:is_?)?(?:flag|add(?:ed)?|accumulate|insert(?:ed)?)$/i;
const DIFF_NAME = /^(?:diff|mz_diff|_+(?:sign|weight|diff))$/i;
const WEIGHT_NAME = /^(?:weight|sign|multiplicity|delta)$/i;

function metadataOf(names: readonly string[], field: string): string[] {
  return names.filter((name) => name !== field && (/^(?:__|_commit_|mz_)/.test(name) || (field === 'diff' && name === 'time')));
}

/** What true stands for, by a tally that took it to add. */
export function trueMeansBy({ above, below, forwards, backwards }: Tally): Meaning {
  if (above > below * 10 || below > above * 10) return above > below ? 'add' : 'retract';
  return forwards + above >= backwards + below ? 'add' : 'retract';
}

function markingOf({ names, rows }: Grid, c: number): Marking | undefined {
  const field = names[c];
  const values = rows.flatMap((row) => row[c] ?? []);
  if (!isNearlyAll(values.length, rows.length)) return undefined;
  const metadata = metadataOf(names, field);
  const distinct = [...new Set(values)];
  const count = (retracts: (value: string) => boolean): number => values.filter(retracts).length;
  const tallyBy = (weightOf: (value: string | null) => number): Tally & { distinct: number } => {
    const own = names.flatMap((name, n) => (n === c || metadata.includes(name) ? [] : [n]));
    const texts = rows.map((row) => JSON.stringify(own.map((n) => row[n])));
    const changes = texts.map((row, r) => ({ row, key: row, weight: weightOf(rows[r][c]), partition: 0, isAlone: true }));
    return { ...tally(changes, 'retract'), distinct: new Set(texts).size };
  };

  if (distinct.every((value) => value === 'true' || value === 'false')) {
    const signs = tallyBy((value) => (value === 'true' ? 1 : -1));
    const trueMeans = RETRACT_NAME.test(field) ? 'retract' : trueMeansBy(signs);
    const retractions = count((value) => (value === 'true') === (trueMeans === 'retract'));
    const pairs = signs.forwards + signs.backwards;
    // A boolean that is only data cancels nothing, unless the rows are so few that anything does.
    const cancels = pairs * 2 >= retractions && pairs <= signs.distinct * 4;
    const isFlag = FLAG_NAME.test(field) ? cancels : cancels && pairs >= EVIDENCE && isNearlyAll(pairs, retractions);
    if (!isFlag && !RETRACT_NAME.test(field)) return undefined;
    return { marks: { flag: { field, trueMeans } }, field, metadata, retractions, isUpsert: /delet/i.test(field) };
  }

  const has = (list: readonly string[], value: string): boolean =>
    list.some((name) => name.toLowerCase() === value.toLowerCase());
  const ops = OPS.find(
    ({ add, retract, only }) =>
      only?.test(field) !== false &&
      isNearlyAll(
        count((it) => has([...add, ...retract], it)),
        values.length,
      ),
  );
  if (ops && (OP_NAME.test(field) || distinct.some((value) => TELLING_OP.test(value)))) {
    const { add, retract, isUpsert = false } = ops;
    return { marks: { op: { field, add, retract } }, field, metadata, isUpsert, retractions: count((it) => has(retract, it)) };
  }

  if (!(DIFF_NAME.test(field) || WEIGHT_NAME.test(field)) || !distinct.every((value) => /^-?\d{1,6}$/.test(value)))
    return undefined;
  const retractions = count((value) => value.startsWith('-'));
  const { forwards, backwards } = tallyBy(Number);
  const isWeight = retractions > 0 ? (forwards + backwards) * 2 >= retractions : DIFF_NAME.test(field) && distinct.includes('1');
  return isWeight ? { marks: { weight: { field } }, field, metadata, retractions, isUpsert: false } : undefined;
}

export function findMarking(grid: Grid): Marking | undefined {
  const found = grid.names.flatMap((_, c) => markingOf(grid, c) ?? []);
  // A producer's own field begins with underscores, and a table may have a column that only looks like one.
  const rank = ({ field, marks }: Marking): number => (field.startsWith('_') ? 2 : 0) + (marks.flag ? 0 : 1);
  return found.sort((a, b) => rank(b) - rank(a)).at(0);
}
