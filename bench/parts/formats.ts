import type { Changes } from '../../changelog/changes.js';
import { atLeast, failed, MEGABYTE, type Goal } from '../goals.js';
import { writersFor, type Writer } from '../input/formats.js';
import { isTargeted, workloadFor, type Workload } from '../input/workloads.js';
import { messagesOf, decoderFor } from '../in-memory.js';
import { printTable } from '../report.js';
import { median } from '../trial.js';
import type { Part } from './part.js';

const TARGET = 0.7;
const RECORDS = 20_000;
/** Many short turns, so that a spell of noise falls on all formats alike. */
const TURNS_IN_A_RUN = 10;
const WARM_UP_TURNS = 3;

function cpuSecondsOf(work: () => void): number {
  const before = process.cpuUsage();
  work();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1e6;
}

async function entrant(dist: string, workload: Workload, { name, format, rows = 1, write }: Writer) {
  const changes = Array.from({ length: workload.records }, (_, record) => workload.change(record));
  const values = changes.flatMap((_, c) => (c % rows === 0 ? write(changes.slice(c, c + rows)) : []));
  const messages = messagesOf(values.map((value) => [null, value]));
  const decode = await decoderFor(dist, workload, format);
  return { name, messages, decode: () => decode(messages), seconds: [] as number[] };
}

const rowsOf = ({ bytes, byteLength, weights, count }: Changes) =>
  `${weights.subarray(0, count).join()}\n${bytes.u8.toString('latin1', 0, byteLength)}`;

/** Each JSON format beside debezium-json, in bytes for a second of CPU time, in memory and on one thread. It needs no server. */
export const formats: Part = async (options) => {
  const results = [];
  const goals: Goal[] = [];
  // Without netting, hot keys cost what scattered ones do.
  for (const name of options.workload.filter((it) => it !== 'hot')) {
    const workload = workloadFor(name, 'postgres', Math.min(options.size ?? RECORDS, RECORDS));
    const entrants = await Promise.all(writersFor(workload.columns).map((writer) => entrant(options.dist, workload, writer)));
    for (let turn = -WARM_UP_TURNS; turn < options.runs * TURNS_IN_A_RUN; turn++) {
      for (const { decode, seconds } of entrants) seconds[Math.max(turn, 0)] = cpuSecondsOf(decode);
    }

    const [base] = entrants;
    const expected = rowsOf(base.decode());
    for (const { name: format, messages, decode, seconds } of entrants) {
      const share = messages.bytes.length / base.messages.bytes.length;
      const ratio = median(seconds.map((own, turn) => (share * base.seconds[turn]) / own));
      if (rowsOf(decode()) !== expected) goals.push(failed(`${name}, ${format}`, `other rows than ${base.name}`));
      if (isTargeted(name) && format !== base.name) goals.push(atLeast(`${name}, ${format} beside ${base.name}`, ratio, TARGET));
      const [bytes, typical] = [messages.bytes.length, median(seconds)];
      results.push({
        workload: name,
        format,
        bytes,
        messages: messages.count,
        records: workload.records,
        typical,
        ratio,
        seconds,
      });
    }
  }
  printTable(
    'Decoding by format',
    results.map(({ workload, format, bytes, messages, records, typical, ratio }) => ({
      workload,
      format,
      'bytes a message': bytes / messages,
      'changes a second': records / typical,
      'MB a second': bytes / MEGABYTE / typical,
      '× debezium-json': ratio,
    })),
  );
  return { results, goals };
};
