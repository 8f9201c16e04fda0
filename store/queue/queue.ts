/**
 * One pipeline's BullMQ queue, with one job scheduler and one job at a time. The next job is made when the last is taken, so
 * at most one waits. Jobs are taken by hand, so that a worker takes none that it has no room for.
 */
import { randomUUID } from 'node:crypto';
import { Queue, Worker, type IQueueBackend, type WorkerOptions } from 'bullmq';
import type { Schedule } from '../../changelog/audit-plan.js';
import { Outage } from '../../runtime/faults.js';
import { once } from '../../runtime/once.js';
import type { Home } from './home.js';

const ID = 'audit';
const KEPT_EVENTS = 100;
const RECONNECT_MS = 1000;

/** A job that this worker has taken. Its lease ends unless it is renewed, and then the job is given out again. */
export interface Turn {
  readonly id: string;
  renew(): Promise<unknown>;
  /** Does nothing if the lease was lost. */
  finish(): Promise<void>;
  giveBack(): Promise<unknown>;
}

export interface AuditQueue {
  /** Leaves a schedule that is there already as it is, with its next time. */
  set(schedule: Schedule): Promise<void>;
  remove(): Promise<void>;
  /** When the next job is due, or undefined if none will ever be. It also frees a job whose lease has ended. */
  dueAt(): Promise<number | undefined>;
  take(): Promise<Turn | undefined>;
  close(): Promise<void>;
}

export function openQueue(home: Home, name: string, leaseMs: number): AuditQueue {
  const options = {
    lockDuration: leaseMs,
    stalledInterval: Math.ceil(leaseMs / 4),
    // The backend has no default of its own. A scheduler's job is given out again however often it stalls.
    maxStalledCount: 1,
    runRetryDelay: RECONNECT_MS,
    skipMetasUpdate: true,
  };
  let opened: Worker | undefined;
  const open = once(async () => {
    const backend = await home.backend(name, options);
    // Every fault also fails the request that met it.
    backend.on('error', () => undefined);
    await backend.waitUntilReady();
    const settings: WorkerOptions = { ...options, connection: {} };
    const shared = (): never => backend as never;
    const queue = new Queue(name, { ...settings }, shared).on('error', () => undefined);
    opened = new Worker(name, null, settings, shared).on('error', () => undefined);
    return { backend, queue, worker: opened };
  });
  const ask = <T>(request: (parts: { backend: IQueueBackend; queue: Queue; worker: Worker }) => Promise<T>): Promise<T> =>
    home.ask(async () => request(await open()));

  return {
    set: (schedule) =>
      ask(async ({ backend, queue }) => {
        await backend.setQueueMeta({ concurrency: 1, 'opts.maxLenEvents': KEPT_EVENTS });
        // A removal that was cut off leaves it paused.
        if (await queue.isPaused()) await queue.resume();
        const repeat = 'cron' in schedule ? { pattern: schedule.cron, tz: schedule.zone } : { every: schedule.everyMs };
        const old = await queue.getJobScheduler(ID);
        const isSame = old?.every === repeat.every && old?.pattern === repeat.pattern && old?.tz === repeat.tz;
        if (isSame && (await queue.getJobCountByTypes('active', 'waiting', 'delayed')) > 0) return;
        await queue.removeJobScheduler(ID);
        await queue.drain(true);
        await queue.upsertJobScheduler(ID, repeat, { opts: { removeOnComplete: true, removeOnFail: true } });
      }),
    remove: () => ask(({ queue }) => queue.obliterate({ force: true })),
    dueAt: () =>
      ask(async ({ backend, queue }) => {
        const { active, waiting, delayed } = await queue.getJobCounts('active', 'waiting', 'delayed');
        const freed = active > 0 ? await backend.moveStalledJobsToWait() : [];
        if (waiting + freed.length > 0) return 0;
        return active + delayed === 0 ? undefined : ((await queue.getJobScheduler(ID))?.next ?? undefined);
      }),
    async take() {
      const token = randomUUID();
      const job = await ask(({ worker }) => worker.getNextJob(token, { block: false }));
      if (!job) return undefined;
      return {
        id: job.id!,
        renew: () => ask(() => job.extendLock(token, leaseMs)),
        finish: () =>
          ask(async () => {
            if (await job.extendLock(token, leaseMs)) await job.moveToCompleted(null, token, false);
          }).catch((error: unknown) => (error instanceof Outage ? Promise.reject(error) : undefined)),
        giveBack: () => ask(() => job.moveToWait(token)),
      };
    },
    close: async () => opened?.close(true),
  };
}
