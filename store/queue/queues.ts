/** A process's queues. BullMQ is loaded when the first is opened. */
import type { Schedule } from '../../changelog/audit-plan.js';
import { once } from '../../runtime/once.js';
import { book, cancelBooking, findBooking, forgetBooking, staleBookings, type Booking } from '../ledger/schedules.js';
import type { Stores } from '../stores.js';
import type { Home } from './home.js';
import type { AuditQueue } from './queue.js';

export interface Queues {
  /** Puts the schedule in force, in place of any other. */
  start(pipeline: string, schedule: Schedule): Promise<AuditQueue>;
  /** Fills an empty queue again, unless a later start has removed its schedule or moved it to another server. */
  restore(pipeline: string, schedule: Schedule): Promise<AuditQueue | undefined>;
  /** Removes the schedules of the `unscheduled` pipelines, and of those that are gone. Gives their names. */
  sweep(unscheduled: readonly string[], configured: readonly string[]): Promise<string[]>;
  close(): Promise<void>;
}

export function openQueues(stores: Stores, redis: string | undefined): Queues {
  const own = redis === undefined ? 'postgres' : 'redis';
  const opened = new Map<string, AuditQueue>();
  let redisOpened: Home | undefined;
  const homes = {
    postgres: once(async () => (await import('./postgres.js')).postgresHome(await stores.ledger())),
    redis: once(async () => (redisOpened = (await import('./redis.js')).redisHome(redis!, stores.timeouts))),
  };

  async function queueOf({ home, queue }: Booking): Promise<AuditQueue> {
    const [{ openQueue }, server] = await Promise.all([import('./queue.js'), homes[home]()]);
    const key = `${home} ${queue}`;
    if (!opened.has(key)) opened.set(key, openQueue(server, queue, Math.ceil(stores.timeouts.frozenMs)));
    return opened.get(key)!;
  }

  /** A Redis that is no longer configured keeps its queue, which no worker takes from. */
  async function empty(booking: Booking): Promise<void> {
    if (booking.schedule && (booking.home === 'postgres' || own === 'redis')) await (await queueOf(booking)).remove();
  }

  /** Workers that start together would each make a first job. */
  async function alone<T>(pipeline: string, work: (booking?: Booking) => Promise<T>): Promise<T> {
    const postgres = await stores.ledger();
    const look = async (): Promise<T> => work(await findBooking(postgres, pipeline));
    return postgres.exclusively(`trueup schedule ${pipeline}`, () => undefined, look);
  }

  async function fill(pipeline: string, schedule: Schedule): Promise<AuditQueue> {
    const queue = await queueOf(await book(await stores.ledger(), pipeline, own, schedule));
    await queue.set(schedule);
    return queue;
  }

  return {
    start: (pipeline, schedule) =>
      alone(pipeline, async (old) => {
        if (old && old.home !== own) await empty(old);
        return fill(pipeline, schedule);
      }),
    restore: (pipeline, schedule) =>
      alone(pipeline, async (old) => {
        if (!old) return fill(pipeline, schedule);
        return old.schedule && old.home === own ? fill(pipeline, old.schedule) : undefined;
      }),
    async sweep(unscheduled, configured) {
      const postgres = await stores.ledger();
      const names = (await staleBookings(postgres, unscheduled, configured)).map(({ pipeline }) => pipeline);
      for (const name of names) {
        await alone(name, async (old) => {
          if (old) await empty(old);
          await (unscheduled.includes(name) ? cancelBooking : forgetBooking)(postgres, name);
        });
      }
      return names;
    },
    async close() {
      await Promise.allSettled([...opened.values()].map((queue) => queue.close()));
      redisOpened?.close();
    },
  };
}
