import type { Log } from '../runtime/log.js';
import type { Retry } from '../runtime/retry.js';
import type { Stores } from '../store/stores.js';
import type { Meter } from './meter.js';

/** What the pipelines of one process share. */
export interface Worker {
  readonly stores: Stores;
  readonly log: Log;
  readonly retry: Retry;
  /** They divide the memory between them. */
  readonly pipelineCount: number;
  /** Asks them to finish the batch that they have read. */
  readonly stopping: AbortSignal;
  /** Comes a little later: no outage is waited out any more. */
  readonly abandoned: AbortSignal;
  /** By pipeline. Without one, nothing is counted. */
  readonly meters?: ReadonlyMap<string, Meter>;
}
