/**
 * Takes blocks from the outbox to ClickHouse, in order: insert, move the marker, delete. Any number of couriers may work at
 * once, and any may die or freeze at any step. Four things keep a block from landing twice or not at all:
 *
 * - the token makes a second insert do nothing, while ClickHouse remembers it;
 * - the fence refuses an insert once the marker has moved on, however late it comes;
 * - the query id keeps later blocks out while an insert that passed the fence is running, so that its token is remembered;
 * - the witnesses decide whether a block that was tried more than once is there, in a partitioned table for each partition.
 */
import { randomUUID } from 'node:crypto';
import { layoutOf } from '../../changelog/layout.js';
import { Outage } from '../../runtime/faults.js';
import type { Log } from '../../runtime/log.js';
import { once } from '../../runtime/once.js';
import { pause } from '../../runtime/retry.js';
import type { Timeouts } from '../../runtime/timeouts.js';
import { payOwed, readDebt } from '../ledger/corrections.js';
import * as outbox from '../ledger/outbox.js';
import type { Lease, Parcel } from '../ledger/outbox.js';
import type { Entry } from '../ledger/pipelines.js';
import type { Postgres } from '../postgres/postgres.js';
import { tableDropped } from '../refusals.js';
import { isRejection, Rejection } from '../rejection.js';
import type { Sink, Write } from '../table.js';
import { blockColumns, blockEncoder } from './block.js';
import { isReplica, shapeOf } from './catalog.js';
import type { ClickHouse } from './clickhouse.js';
import { BUSY, FENCED, NO_COLUMN, READONLY } from './faults.js';
import { namesOf } from './layout.js';
import { lookUpRows } from './look-up.js';
import { fence, fencedDeletion, moveMark, readMarks } from './marker.js';
import { findRemedy } from './mend.js';
import { watchPartitions } from './partitions.js';
import { clickHouseTable } from './table.js';
import { chooseWitnesses, watchWhole, type Piece, type Watch } from './witnesses.js';

/** Reading waits while the outbox holds this many of a pipeline's blocks. */
export const OUTBOX_BLOCKS = 4;

const SWEEP_BYTES = 32 << 20;
const LONGEST_LEASE_MS = 5000;
const FIRST_WAIT_MS = 20;
const LONGEST_WAIT_MS = 500;

export interface Courier {
  /** Puts a batch's block in the outbox. */
  readonly sink: Sink;
  /** Puts in the outbox the order to empty the table. */
  readonly empty: Write;
  /** Delivers the first block, or sees it delivered. False if there is none, or none up to the batch `through`. */
  deliverNext(signal: AbortSignal, through?: number): Promise<boolean>;
  /** The canonical rows that an upsert table now has for these canonical keys. It does not look in the outbox. */
  rowsOf(keys: readonly string[]): Promise<string[]>;
}

export function createCourier(clickhouse: ClickHouse, postgres: Postgres, entry: Entry, timeouts: Timeouts, log: Log): Courier {
  const courier = randomUUID();
  const leaseMs = Math.min(timeouts.frozenMs, LONGEST_LEASE_MS);
  const queryId = `trueup-${entry.uid}`;
  const { table } = namesOf(entry.address);
  const target = clickHouseTable(clickhouse, postgres, entry.address, entry.definition);
  const encode = blockEncoder(entry.definition);
  const verify = (): Promise<void> => target.verify(entry);
  /** This worker's latest blocks, which need not be read back. */
  const staged = new Map<string, Buffer>();
  /** The block whose token this courier last replaced, and its tries until then. */
  let renewed: { id: string; tries: number } | undefined;
  let mayBeCutOff = false;
  let unsweptBytes = 0;

  const watching = once(async (): Promise<Watch> => {
    const shape = await shapeOf(clickhouse, entry.address);
    if (!shape) throw tableDropped(entry);
    // What is learned here is kept, so it must not be of a table that stands in this one's place for a while.
    if (shape.identity !== entry.identity) await verify();
    return (shape.partitionKey ? watchPartitions : watchWhole)(clickhouse, shape);
  });

  async function insert(parcel: Parcel, lease: Lease, block: Buffer, { suffix, guard, beside }: Piece): Promise<boolean> {
    try {
      return await clickhouse.insert({
        ...blockColumns(table, parcel.definition, parcel.batch),
        block,
        beside,
        token: `${parcel.id}-${lease.tokenNumber}${suffix}`,
        fence: [fence(entry, parcel.previous), guard].filter(Boolean).join(' AND '),
        queryId,
      });
    } catch (error) {
      // This user could write when the table was made, so it is the server that has been made read-only.
      throw isRejection(error, READONLY) ? new Outage(clickhouse.name, 'it is read-only') : error;
    }
  }

  async function sync(): Promise<void> {
    if (isReplica(entry.identity)) await clickhouse.query(`SYSTEM SYNC REPLICA ${table} LIGHTWEIGHT`);
  }

  /** Undefined if the block has gone. */
  const blockOf = async (parcel: Parcel): Promise<Buffer | undefined> =>
    staged.get(parcel.id) ?? (await outbox.readBlock(postgres, entry, parcel));

  /** True once the block is known to be in the table. */
  async function land(parcel: Parcel, lease: Lease): Promise<boolean> {
    if (parcel.isEmptying) {
      await verify();
      await clickhouse.run(fencedDeletion(entry, parcel.previous), queryId);
      return true;
    }
    const watch = await watching();
    // Looking first covers a token that has been forgotten, as a replicated table's is after an hour.
    if (lease.tries > 1) await sync();
    const pieces = await watch.toSend(parcel, lease);
    if (pieces.length === 0) return true;
    const block = await blockOf(parcel);
    if (!block) return false;
    unsweptBytes += block.length;
    let isWritten = true;
    for (const piece of pieces) isWritten = (await insert(parcel, lease, block, piece)) && isWritten;
    // With no other try under this token, nothing else can have used it up. A look might miss rows that a TTL took at once.
    const soleTry = renewed?.id === parcel.id ? renewed.tries + 1 : 1;
    if (isWritten && lease.tries === soleTry && (await outbox.countTries(postgres, entry, parcel)) === soleTry) return true;
    await sync();
    if (await watch.hasLanded(parcel, lease)) return true;
    const tries = await outbox.replaceToken(postgres, entry, parcel, lease);
    if (tries !== undefined) {
      renewed = { id: parcel.id, tries };
      log.warn(`ClickHouse acknowledged batch ${parcel.batch} and does not have its rows. Sending it again.`);
    }
    return false;
  }

  async function isMarked({ id }: Parcel): Promise<boolean> {
    return (await readMarks(clickhouse, entry.address)).some(({ block }) => block === id);
  }

  /** Deletes the strays, and then delivers what the table lacks like any other block. */
  async function mend(parcel: Parcel): Promise<boolean> {
    const mending = await outbox.readMending(postgres, entry, parcel);
    if (!mending) return false;
    await verify();
    await sync();
    const { strays, effect } = await findRemedy(clickhouse, table, parcel, mending);
    for (const which of strays) await clickhouse.run(fencedDeletion(entry, parcel.previous, which), queryId);
    if (effect.picks.length === 0) {
      await moveMark(clickhouse, entry, parcel);
      await outbox.removeBlock(postgres, entry, parcel);
      return true;
    }
    const block = await blockEncoder(parcel.definition)(effect);
    await outbox.resolveMending(postgres, entry, parcel, block, chooseWitnesses(effect, parcel.definition));
    return false;
  }

  async function tryOnce(parcel: Parcel): Promise<boolean> {
    const witnessed = parcel.isWitnessed || parcel.isEmptying ? [] : await (await watching()).before(parcel, blockOf);
    if (!witnessed) return false;
    const lease = await outbox.takeLease(postgres, entry, parcel, { courier, leaseMs, witnessed });
    if (!lease) return false;
    if (lease.tries > 1) await verify();
    try {
      if (!(await land(parcel, lease))) return false;
      await moveMark(clickhouse, entry, parcel);
    } catch (error) {
      if (!isRejection(error, FENCED)) throw error;
      await verify();
      if (!(await isMarked(parcel))) return false;
    }
    await outbox.removeBlock(postgres, entry, parcel);
    if (unsweptBytes >= SWEEP_BYTES) {
      unsweptBytes = 0;
      // The next block need not wait for it. If it fails, autovacuum is still there.
      outbox.sweep(postgres).catch(() => undefined);
    }
    return true;
  }

  /** A unit that outlived the firing that lifts it would be shown beside that firing, which has the same events. */
  async function deliverUnits({ batch }: Parcel): Promise<void> {
    const { overlay } = target;
    if (!(await readDebt(postgres, entry)) || (await overlay.look(postgres)).table !== 'own') return;
    await payOwed(postgres, entry, batch, (page) => overlay.put(postgres, entry, page));
  }

  async function tryOrExplain(parcel: Parcel): Promise<boolean> {
    try {
      // A courier that cannot reach ClickHouse must take no lease, which would keep out those that can.
      if (mayBeCutOff) await clickhouse.query('SELECT 1');
      mayBeCutOff = false;
      if (parcel.followsUnits) await deliverUnits(parcel);
      return await (parcel.isMending ? mend : tryOnce)(parcel);
    } catch (error) {
      if (isRejection(error, BUSY)) return false;
      mayBeCutOff = error instanceof Outage;
      // "Unknown table" holds no fix.
      if (error instanceof Rejection) await verify();
      if (isRejection(error, NO_COLUMN)) await target.checkLayout(entry);
      throw error;
    }
  }

  return {
    async sink(effect) {
      if (effect.picks.length === 0) return () => Promise.resolve();
      const witnesses = chooseWitnesses(effect, entry.definition);
      const block = await encode(effect);
      return async (sql, batch) => {
        staged.set(await outbox.enqueue(sql, entry, batch, block, witnesses), block);
        for (const id of [...staged.keys()].slice(0, -OUTBOX_BLOCKS)) staged.delete(id);
      };
    },

    empty: async (sql, batch) => void (await outbox.enqueue(sql, entry, batch, null, [])),

    rowsOf: (keys) => lookUpRows(clickhouse, table, layoutOf(entry.definition), keys),

    async deliverNext(signal, through = Infinity) {
      const first = await outbox.firstParcel(postgres, entry, courier);
      if (!first || first.batch > through) return false;
      let began = Date.now();
      let parcel: Parcel | undefined = first;
      for (let waitMs = FIRST_WAIT_MS; parcel?.id === first.id; waitMs = Math.min(waitMs * 2, LONGEST_WAIT_MS)) {
        if (!parcel.isLeased && (await tryOrExplain(parcel))) break;
        // A deletion rewrites parts of the table, and takes as long as that takes.
        if (parcel.isMending) began = Date.now();
        if (Date.now() - began > timeouts.requestMs + leaseMs)
          throw new Outage(clickhouse.name, 'an earlier insert has not ended');
        await pause(waitMs, signal);
        signal.throwIfAborted();
        parcel = await outbox.firstParcel(postgres, entry, courier);
      }
      staged.delete(first.id);
      return true;
    },
  };
}
