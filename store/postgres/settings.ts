import type { Timeouts } from '../../runtime/timeouts.js';
import type { TransactionKind } from './postgres.js';
import { literal } from './quote.js';

/**
 * What every transaction relies on, whatever the server's or the role's defaults. All of it is local to the transaction, so
 * it holds behind a pooler too.
 */
export function localSettings(
  { lockName, isPatient }: TransactionKind,
  { frozenMs, requestMs }: Omit<Timeouts, 'backoffMs'>,
): string {
  const patience = lockName === undefined ? 0 : Math.ceil(frozenMs);
  const settings = {
    DateStyle: `'ISO'`,
    extra_float_digits: 1,
    array_nulls: 'on',
    // Compiling a batch's statement costs more than it saves.
    jit: 'off',
    work_mem: `'64MB'`,
    // A batch finds its rows by key. The planner would often read the whole table for each batch.
    ...(lockName !== undefined && { enable_seqscan: 'off', enable_hashjoin: 'off', enable_mergejoin: 'off' }),
    statement_timeout: 0,
    // A wait for a lock must time out before its request does, or nobody would learn that the holder has to be ended.
    lock_timeout: isPatient ? patience : Math.min(patience, Math.ceil(requestMs / 2)),
    idle_in_transaction_session_timeout: patience,
    application_name: literal(lockName ?? 'trueup'),
  };
  return [
    ...Object.entries(settings).map(([name, value]) => `SET LOCAL ${name} = ${value}`),
    // Without it a block can be delivered and then vanish from the ledger in a crash, and its number is used twice.
    `SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'`,
    // Otherwise the statement of a worker that has died runs on, with its locks. Not every platform has the setting.
    `SELECT set_config('client_connection_check_interval', '2s', true) WHERE version() LIKE '%-linux-%'`,
  ].join('; ');
}
