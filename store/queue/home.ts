import type { IQueueBackend, WorkerOptions } from 'bullmq';

/** The server that holds the queues. */
export interface Home {
  backend(queue: string, options: Omit<WorkerOptions, 'connection'>): Promise<IQueueBackend>;
  /** Makes a request of a backend. A fault of the server's becomes an Outage or a Refusal. */
  ask<T>(request: () => Promise<T>): Promise<T>;
  close(): void;
}
