import { codeOf, isUntrustedCertificate, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import { Rejection } from '../rejection.js';

const UNDEFINED_TABLE = '42P01';
export const UNDEFINED_COLUMN = '42703';
export const UNIQUE_VIOLATION = '23505';
export const DEPENDENT_OBJECTS = '2BP01';

/**
 * Lost connections, aborted transactions, full disks, shutdowns and I/O errors; then a standby after a failover, the timeouts
 * that end a silent holder of a lock, and a lock that was not had in time.
 */
const PASSING = /^(08(?!P01)|40|53|57|58030|25006|25P03|25P04|55P03)/;

/** PgBouncer calls all of its errors protocol violations, so its outages are known only by their words. */
const POOLER_OUTAGE =
  /server conn crashed|server login has been failing|_timeout|no more connections|shutting down|cannot connect/;

const FIXES: readonly (readonly [RegExp, string])[] = [
  [/^28/, 'Check the user and the password in its URL, and that pg_hba.conf admits this host.'],
  [/^23505/, 'Drop every unique index of the table but that on its key: a changelog passes through states that break them.'],
  [/^23514/, 'Give the table a partition for that row, or drop the constraint. No record is lost meanwhile.'],
  [/^3D000/, 'Create the database, or correct its URL.'],
  [/^42501/, 'The user needs CREATE on the database and on the target schema, and to own the tables that trueup made.'],
];

const LEDGER_TABLE = /\btrueup\.(pipelines|positions|outbox)\b/;
const LEDGER_LOST = 'The ledger was dropped. Put it back, and restart this worker.';

/** Waiting for another worker's lock timed out. */
export class LockTimeout extends Outage {}

/** Sorts an error of the driver into those to wait out and those to refuse. */
export function classify(error: unknown, server: string): Error {
  if (error instanceof Outage || error instanceof Refusal) return error;
  const [code, message] = [codeOf(error), messageOf(error)];
  if (error instanceof Error && 'severity' in error) {
    if (code === '55P03') return new LockTimeout(server, 'another session holds a lock that this one needs');
    if (PASSING.test(code) || (code === '08P01' && POOLER_OUTAGE.test(message))) return new Outage(server, message);
    // ALLOW_CONNECTIONS is off, as for maintenance. The code alone stands for many faults that do not pass.
    if (code === '55000' && 'routine' in error && error.routine === 'CheckMyDatabase') return new Outage(server, message);
    const isLedgerLost = code === UNDEFINED_TABLE && LEDGER_TABLE.test(message);
    const fix = isLedgerLost ? LEDGER_LOST : FIXES.find(([codes]) => codes.test(code))?.[1];
    return new Rejection(code, `${server} refused: ${message}.${fix ? ` ${fix}` : ''}`);
  }
  if (isUntrustedCertificate(error)) {
    return new Refusal(
      `The certificate of ${server} is not trusted: ${message}. Name its authority in the URL: sslrootcert=FILE.`,
    );
  }
  if (message.includes('does not support SSL'))
    return new Refusal(`${server} has no TLS. Turn it on, or take sslmode out of its URL.`);
  if (message.startsWith('SASL')) return new Refusal(`${server} wants a password. Put it in the URL, or in PGPASSWORD.`);
  return new Outage(server, message);
}
