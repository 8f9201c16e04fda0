import { addCount, placeText, rowText } from './model.js';
import type { Counts, Model } from './model.js';
import type { Rig } from './rig.js';
import { shapeOf } from './sinks.js';
import type { Sink } from './sinks.js';

const EXAMPLES = 5;

interface StoredRow {
  id: string;
  region: string | null;
  label: string | null;
  amount: string | null;
  starts?: string | null;
  ends?: string | null;
  copies: string | number;
  revisions?: string | number;
}

const columnsOf = (sink: Sink) => Object.keys(shapeOf(sink).columns).join(', ');
const numberOf = (text?: string | null) => (typeof text === 'string' || typeof text === 'number' ? Number(text) : undefined);

function tableQuery({ name, engine, mode }: Sink): string {
  if (mode === 'sign') return `_sign AS copies FROM ${name}`;
  return `1 AS copies FROM ${name} ${engine === 'clickhouse' ? 'FINAL WHERE _deleted = 0' : ''}`;
}

/** `rest` is what follows the columns in the query. */
async function readRows(rig: Rig, sink: Sink, rest: string): Promise<Counts> {
  const counts: Counts = new Map();
  for (const stored of await rig.query<StoredRow>(sink.engine, `SELECT ${columnsOf(sink)}, ${rest}`)) {
    const [amount = null, starts, ends] = [stored.amount, stored.starts, stored.ends].map(numberOf);
    const text = rowText({ ...stored, id: Number(stored.id), amount, starts, ends });
    addCount(counts, stored.revisions === undefined ? text : `${text} ${stored.revisions}`, Number(stored.copies));
  }
  return counts;
}

async function readDeadLetters({ operator }: Rig, { name }: Sink): Promise<Counts> {
  const counts: Counts = new Map();
  const letters = await operator.demand<{ partition: number; offset: number | string }>('dead-letters', name, '--json');
  for (const { partition, offset } of letters) addCount(counts, placeText(partition, Number(offset)), 1);
  return counts;
}

/** The things whose counts differ, each with a sentence that says how. */
function differences(place: string, expected: Counts, found: Counts): [string, string][] {
  return [...new Set([...expected.keys(), ...found.keys()])]
    .filter((thing) => expected.get(thing) !== found.get(thing))
    .map((thing) => [thing, `${place} has ${found.get(thing) ?? 0} of ${thing}, and should have ${expected.get(thing) ?? 0}`]);
}

async function checkSink(rig: Rig, model: Model): Promise<number> {
  const { sink, rows, deadLetters, records } = model;
  const windows = `_revisions AS revisions, 1 AS copies FROM ${sink.name}_windows WHERE starts IS NOT NULL`;
  const view = `${sink.name}_live`;
  const liveRows = new Map([...rows].filter(([, count]) => count > 0));
  // By row, so that one which is wrong in both the table and the view counts once.
  const wrong = new Map([
    ...differences('the view', liveRows, await readRows(rig, sink, `1 AS copies FROM ${view}`)),
    ...differences('the table', rows, await readRows(rig, sink, tableQuery(sink))),
    ...(sink.window ? differences('the view of windows', model.revisions, await readRows(rig, sink, windows)) : []),
    ...differences('the list of dead letters', deadLetters, await readDeadLetters(rig, sink)),
  ]);
  console.log(`${sink.name}: ${records} records, ${rows.size} rows, ${deadLetters.size} dead letters, ${wrong.size} wrong`);
  for (const sentence of [...wrong.values()].slice(0, EXAMPLES)) console.log(`  ${sentence}`);
  for (const sentence of wrong.values()) rig.journal.note(`${sink.name}: ${sentence}`);
  return wrong.size;
}

/** Compares every table, view and list of dead letters with its model. */
export async function countWrongRows(rig: Rig): Promise<number> {
  let wrong = 0;
  for (const { model } of rig.feed.topics) wrong += await checkSink(rig, model);
  return wrong;
}
