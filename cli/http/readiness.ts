import type { Meter } from '../../connector/meter.js';
import type { Context } from '../context.js';
import type { Answer } from './server.js';
import type { Standings } from './standings.js';

const NOT_RUNNING = { starting: 'has not started yet', stopped: "has stopped. The worker's log says why" };

/** A reason names no server and quotes no error, since anyone may ask. */
export function readiness(
  { config }: Context,
  standings: Standings,
  meters: ReadonlyMap<string, Meter>,
  stopping: AbortSignal,
): () => Promise<Answer> {
  // An embedded ledger cannot go away, and is silent for as long as an audit has its one connection.
  let isEmbeddedOpen = false;

  async function reasons(): Promise<string[]> {
    if (stopping.aborted) return ['The worker is stopping.'];
    const isUp = isEmbeddedOpen || (await standings.isLedgerUp());
    isEmbeddedOpen ||= isUp && config.stores.postgres === undefined;
    const waiting = [...meters].flatMap(([name, { state }]) => (state === 'running' ? [] : [`${name} ${NOT_RUNNING[state]}.`]));
    return isUp ? waiting : ['The ledger does not answer.', ...waiting];
  }

  return async () => {
    const found = await reasons();
    return found.length === 0 ? { body: 'Ready.\n' } : { status: 503, body: `${found.join('\n')}\n` };
  };
}
