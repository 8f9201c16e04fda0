import { childOf } from '../runtime/abort.js';
import { Bell } from '../runtime/bell.js';
import type { Retry } from '../runtime/retry.js';
import { OUTBOX_BLOCKS, type Courier } from '../store/clickhouse/courier.js';
import type { Corrections } from '../store/corrections.js';
import { firstParcel, outboxDepth } from '../store/ledger/outbox.js';
import { requireEntry, type Entry } from '../store/ledger/pipelines.js';
import type { Postgres } from '../store/postgres/postgres.js';
import type { WindowsView } from '../store/windows.js';

/** How often an idle worker looks for blocks that a dead one left, and any worker for lifted corrections. */
const IDLE_POLL_MS = 5000;
const FULL_POLL_MS = 500;

/** All that goes to ClickHouse: blocks, and after them the corrections that they lift. */
export interface Couriers extends Courier {
  readonly corrections: Pick<Corrections, 'deliver'>;
}

/** Keeps a pipeline's outbox moving, in the background. The state of its windows follows their rows. */
export interface Delivery {
  /** Resolves once the outbox has room for another block. */
  room(): Promise<void>;
  /** Resolves once all that has been committed so far is in the table. */
  caughtUp(): Promise<void>;
  /** Calls back once a committed batch is in the table, whichever worker delivers it. Batches come in order, each before its `wake`. */
  whenVisible(batch: number, onVisible: () => void): void;
  /** Tells it of a new batch. */
  wake(mayHaveLifted: boolean): void;
  /** Delivers all that has been committed so far, and ends. */
  drain(): Promise<void>;
  /** Resolves once it has ended, after `drain` or `signal`. */
  readonly ended: Promise<void>;
}

export function startDelivery(
  courier: Couriers,
  postgres: Postgres,
  entry: Entry,
  { retry, signal, onFault, view }: { retry: Retry; signal: AbortSignal; onFault: (error: unknown) => void; view?: WindowsView },
): Delivery {
  const looping = childOf(signal);
  const [woken, delivered] = [new Bell(), new Bell()];
  let isDue = true;
  let liftsDueAt = performance.now() + IDLE_POLL_MS;

  async function deliverLifts(): Promise<void> {
    liftsDueAt = performance.now() + IDLE_POLL_MS;
    if (await retry(() => courier.corrections.deliver(looping.signal), looping.signal)) liftsDueAt = 0;
    if (view && (await retry(() => view.deliver(), looping.signal))) liftsDueAt = 0;
  }

  const awaited: { batch: number; onVisible: () => void }[] = [];

  async function tellVisible(): Promise<void> {
    // The answer says nothing of a batch that is committed while it is on its way.
    const asked = [...awaited];
    const first = (await retry(() => firstParcel(postgres, entry, ''), signal))?.batch ?? Infinity;
    for (const { onVisible } of awaited.splice(0, asked.filter(({ batch }) => batch < first).length)) onVisible();
  }

  async function loop(): Promise<void> {
    while (!looping.signal.aborted) {
      isDue = false;
      const hasDelivered = await retry(() => courier.deliverNext(looping.signal), looping.signal);
      if (hasDelivered) delivered.ring();
      if (awaited.length > 0) await tellVisible();
      if (performance.now() >= liftsDueAt) await deliverLifts();
      if (!hasDelivered && !isDue) await woken.wait(IDLE_POLL_MS, looping.signal);
    }
  }
  const ended = loop().catch((error: unknown) => (looping.signal.aborted ? undefined : onFault(error)));

  const lastBatch = async (): Promise<number> => (await retry(() => requireEntry(postgres, entry.name), signal)).batch;

  async function until(holds: () => Promise<boolean>): Promise<void> {
    while (!(await retry(holds, signal))) {
      await delivered.wait(FULL_POLL_MS, signal);
      signal.throwIfAborted();
    }
  }

  return {
    ended,
    room: () => until(async () => (await outboxDepth(postgres, entry)) < OUTBOX_BLOCKS),
    async caughtUp() {
      const batch = await lastBatch();
      await until(async () => ((await firstParcel(postgres, entry, ''))?.batch ?? Infinity) > batch);
    },
    whenVisible: (batch, onVisible) => void awaited.push({ batch, onVisible }),
    wake(mayHaveLifted) {
      if (mayHaveLifted || view) liftsDueAt = 0;
      isDue = true;
      woken.ring();
    },
    async drain() {
      looping.abort();
      await ended;
      const batch = await lastBatch();
      while (await retry(() => courier.deliverNext(signal, batch), signal));
      if (awaited.length > 0) await tellVisible();
      await retry(() => courier.corrections.deliver(signal, batch), signal);
      if (view) await retry(() => view.deliver(), signal);
    },
  };
}
