import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import type { Source } from '../source/source.js';
import type { Stores } from '../store/stores.js';

/** What audits and repairs work with. */
export interface Auditor {
  readonly stores: Stores;
  readonly log: Log;
  /** Ends an audit at its next step. It is then logged as an error. */
  readonly signal?: AbortSignal;
  source(pipeline: Pick<Pipeline, 'name' | 'from' | 'definition'>): Promise<Source>;
}
