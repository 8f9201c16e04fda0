/** A worker's part in one pipeline: read its partitions from the ledger's positions, decode, net, resolve and commit. */
import type { Merges } from '../changelog/changes.js';
import type { Decode } from '../changelog/decode.js';
import type { Position, Positions } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { childOf, whenAborted } from '../runtime/abort.js';
import type { Log } from '../runtime/log.js';
import type { Chunk, Range, Share, Source } from '../source/source.js';
import { commit, Stale, type Commit, type Committed } from '../store/ledger/commit.js';
import { countCorrections } from '../store/ledger/corrections.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { UNDEFINED_COLUMN } from '../store/postgres/faults.js';
import type { Postgres } from '../store/postgres/postgres.js';
import { Refusal } from '../runtime/faults.js';
import { isRejection } from '../store/rejection.js';
import type { Table, Write } from '../store/table.js';
import { batchLimits, type Batch } from './batch.js';
import type { Delivery } from './delivery.js';
import type { Goal } from './goal.js';
import { createGuard } from './guard.js';
import { createIntake } from './intake.js';
import { liftAll, stageLifts } from './lift.js';
import { stageCounts } from './meter.js';
import { findStanding } from './partitions.js';
import type { Plan } from './plan.js';
import { pump } from './pump.js';
import { completeRows, type Completed } from './unsent.js';
import type { Windows } from './windows.js';
import type { Worker } from './worker.js';

export interface Job extends Plan {
  readonly worker: Worker;
  readonly pipeline: Pipeline;
  readonly entry: Entry;
  readonly postgres: Postgres;
  readonly table: Table;
  readonly source: Source;
  readonly delivery?: Delivery;
  readonly windows?: Windows;
  /** Unset to follow the input. */
  readonly goal?: Goal;
  readonly log: Log;
  /** Ends the reading. What has been read is still committed. */
  readonly stop: AbortSignal;
  /** Ends the waiting for a server. */
  readonly giveUp: AbortSignal;
  onCommit(records: number): void;
}

function rangesOf(partitions: readonly number[], positions: Positions, goal?: Goal): Map<number, Range> {
  const ranges = [...positions].map(
    ([partition, from]) => [partition, { from, to: goal?.endOf(partition) ?? Infinity }] as const,
  );
  return new Map(ranges.filter(([partition, { from, to }]) => partitions.includes(partition) && from.offset < to));
}

/** Returns once `job.stop` has aborted. */
export async function consume(job: Job, share: Share): Promise<void> {
  const { worker, pipeline, entry, postgres, table, source, corrections, stop } = job;
  const intake = createIntake(pipeline, entry, job.log);
  const guard = createGuard(job);
  const meter = worker.meters?.get(pipeline.name);
  /** As far as this worker knows. Without any, a batch does nothing for their sake. */
  let hasCorrections = false;

  async function commitOrExplain(batch: Commit): Promise<Committed> {
    try {
      return await commit(postgres, entry, batch);
    } catch (error) {
      // A server's "no such relation" holds no fix.
      if (error instanceof Refusal && !job.delivery) await table.verify(entry);
      if (isRejection(error, UNDEFINED_COLUMN)) await table.checkLayout(entry);
      throw error;
    }
  }

  async function* read(ranges: ReadonlyMap<number, Range>, signal: AbortSignal): AsyncGenerator<Chunk> {
    for await (const chunk of source.read(ranges, signal)) {
      await guard.admit(chunk.messages.count, signal);
      if (signal.aborted) return;
      intake.truncates.onMessages(chunk.messages);
      yield chunk;
    }
  }

  function newDecoder(partitionCount: number): Decode {
    const decode = intake.newDecoder();
    return (messages, i, into) => {
      const remark = decode(messages, i, into);
      if (remark?.surprise === 'truncate') intake.truncates.admit(remark, partitionCount);
      else if (remark && !remark.surprise) intake.admit(remark);
      return remark;
    };
  }

  async function stage(batch: Batch, before: Promise<void>): Promise<() => Promise<void>> {
    const { moves } = batch;
    const { records, stranded, amendments }: Completed =
      batch.partials.length > 0 ? await before.then(() => completeRows(job, batch)) : { records: batch, stranded: [] };
    const deadLetters = [...batch.deadLetters, ...stranded];
    // A replay takes them in the order in which they are stored.
    if (stranded.length > 0) deadLetters.sort((a, b) => a.offset - b.offset);
    const truncate = batch.truncate && { ...batch.truncate, write: job.empty };
    const ignoredFields = intake.unsavedFields();
    const strands = intake.truncates.check(batch.truncate);
    let merges: Merges | undefined;
    const lift = truncate ? liftAll(corrections) : hasCorrections ? stageLifts(job, records.changes, () => merges) : undefined;
    const noteWindows = job.windows?.stage(records, Boolean(truncate));
    const count = meter && stageCounts(meter, batch, stranded, job.delivery);
    const rows = await job.apply(records);
    // These come after the compare-and-set: a stale worker may have found a row gone that was there in its turn.
    const write: Write = async (sql, number) => {
      for (const letter of stranded) intake.admit(letter);
      await strands.write(sql, number);
      merges = await rows(sql, number);
      await noteWindows?.(sql, number, merges);
    };
    return async () => {
      await job.delivery?.room();
      const staged = { moves, deadLetters, ignoredFields, truncate, amendments, lift, write };
      const committed = await worker.retry(() => commitOrExplain(staged), job.giveUp);
      hasCorrections = committed.hadCorrections;
      count?.(committed.batch);
      job.delivery?.wake(committed.hasLifted);
      strands.committed();
      intake.committed(ignoredFields, deadLetters);
      share.mirror(new Map([...moves].map(([partition, { to }]): [number, Position] => [partition, to])));
      job.onCommit(batch.records);
    };
  }

  async function resume(): Promise<Positions> {
    // The positions may have moved because the ledger was restored.
    await table.verify(entry);
    hasCorrections = (await countCorrections(postgres, entry)) > 0;
    return (await findStanding(postgres, entry, pipeline, source)).positions;
  }

  while (!stop.aborted) {
    const { partitions, revoked } = await share.assignment(stop);
    const term = childOf(stop, revoked);
    try {
      const positions = await worker.retry(resume, stop);
      share.mirror(positions);
      const ranges = rangesOf(partitions, positions, job.goal);
      const stages = {
        read: (signal: AbortSignal) => read(ranges, signal),
        decode: newDecoder(positions.size),
        stage,
        isTimed: Boolean(meter),
      };
      if (ranges.size > 0) await pump(stages, batchLimits(pipeline, worker.pipelineCount), term.signal);
      await whenAborted(term.signal);
    } catch (error) {
      if (!(error instanceof Stale)) throw error;
      job.log.debug('The ledger has moved on. Reading on from its positions.');
      // It may be this worker that moved them, in a commit whose answer was lost.
      job.delivery?.wake(true);
    } finally {
      term.abort();
    }
  }
}
