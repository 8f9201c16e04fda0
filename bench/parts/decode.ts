import type { Messages } from '../../changelog/messages.js';
import { atLeast, failed, type Goal } from '../goals.js';
import { decoderFor, loadBuilt, messagesOf } from '../in-memory.js';
import { messageKey, messageValue } from '../input/messages.js';
import { isTargeted, nettedBlocks, workloadFor, type Workload } from '../input/workloads.js';
import { printTable } from '../report.js';
import { median } from '../trial.js';
import type { Part } from './part.js';

const TARGET = 1.5;

/** Reads one batch, and gives the number of rows that it made of it. */
type Reader = (messages: Messages) => number;

function batchOf(workload: Workload, start: number): Messages {
  const count = Math.min(workload.blockRecords, workload.records - start);
  const changes = Array.from({ length: count }, (_, i) => workload.change(start + i));
  return messagesOf(changes.map((change) => [messageKey(change), messageValue(workload.columns, change, 'flink')]));
}

/** Messages arrive as bytes, so the string that JSON.parse needs is part of its cost. */
const parseAll: Reader = ({ bytes, count, spans }) => {
  let rows = 0;
  for (let i = 0; i < count; i++) if (JSON.parse(bytes.toString('utf8', spans[i * 4 + 2], spans[i * 4 + 3])).after) rows++;
  return rows;
};

async function decodeAndNet(dist: string, workload: Workload): Promise<Reader> {
  const { net }: typeof import('../../changelog/net.js') = await loadBuilt(dist, 'net.js');
  const decodeAll = await decoderFor(dist, workload, { type: 'debezium-json' });
  return (messages) => net(decodeAll(messages), 'retract').picks.length;
}

function time(read: Reader, batches: readonly Messages[]): { seconds: number; rows: number } {
  const started = performance.now();
  const rows = batches.reduce((sum, messages) => sum + read(messages), 0);
  return { seconds: (performance.now() - started) / 1000, rows };
}

function nettedRows(workload: Workload): number {
  let rows = 0;
  for (const changes of nettedBlocks(workload)) for (const { from } of changes) rows += from === undefined ? 1 : 2;
  return rows;
}

/** Decoding and netting beside JSON.parse alone, on the same bytes in memory and on one thread. It needs no server. */
export const decode: Part = async (options) => {
  const results = [];
  const goals: Goal[] = [];
  for (const name of options.workload) {
    // The smaller of the two engines' sizes: every message is held in memory.
    const workload = workloadFor(name, 'postgres', options.size);
    const { records, blockRecords } = workload;
    const batches = Array.from({ length: Math.ceil(records / blockRecords) }, (_, b) => batchOf(workload, b * blockRecords));
    const read = await decodeAndNet(options.dist, workload);
    for (const warmUp of [read, parseAll]) time(warmUp, batches.slice(0, 2));
    const runs = Array.from({ length: options.runs }, () => ({ ours: time(read, batches), theirs: time(parseAll, batches) }));
    const [ours, theirs] = (['ours', 'theirs'] as const).map((side) => records / median(runs.map((run) => run[side].seconds)));

    const expected = nettedRows(workload);
    const wrong = runs.find((run) => run.ours.rows !== expected);
    if (wrong) goals.push(failed(`${name}, decode and net`, `${wrong.ours.rows} rows instead of ${expected}`));
    if (isTargeted(name)) goals.push(atLeast(`${name}, decode and net beside JSON.parse`, ours / theirs, TARGET));
    const messageBytes = batches.reduce((sum, { bytes }) => sum + bytes.length, 0) / records;
    results.push({ workload: name, records, messageBytes, decodeAndNet: ours, jsonParse: theirs, runs });
  }
  printTable(
    'Decode and net, in records a second',
    results.map(({ workload, records, messageBytes, decodeAndNet, jsonParse }) => ({
      workload,
      records,
      'bytes each': messageBytes,
      trueup: decodeAndNet,
      'JSON.parse': jsonParse,
      'trueup ×': decodeAndNet / jsonParse,
    })),
  );
  return { results, goals };
};
