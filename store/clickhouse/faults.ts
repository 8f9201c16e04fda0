import { isUntrustedCertificate, messageOf, Outage, Refusal } from '../../runtime/faults.js';
import { Rejection } from '../rejection.js';

export const ACCESS_DENIED = 'ACCESS_DENIED';
export const BUSY = 'QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING';
/** What a block gets that ends within a Nullable column. */
export const CUT_IN_NULLS = 'INCORRECT_DATA';
export const FENCED = 'FUNCTION_THROW_IF_VALUE_IS_NON_ZERO';
export const NO_COLUMN = 'NO_SUCH_COLUMN_IN_TABLE';
export const READONLY = 'READONLY';

const PASSING = new Set(
  [
    // Out of room, or asked to do too much at once.
    'TOO_MANY_PARTS TOO_MANY_MUTATIONS TOO_MANY_SIMULTANEOUS_QUERIES SERVER_OVERLOADED QUOTA_EXCEEDED CANNOT_SCHEDULE_TASK',
    'MEMORY_LIMIT_EXCEEDED CANNOT_ALLOCATE_MEMORY NOT_ENOUGH_SPACE CANNOT_WRITE_TO_FILE_DESCRIPTOR DEADLOCK_AVOIDED',
    // Starting, stopping, or cut off from its Keeper, its replicas or its storage.
    'TABLE_IS_READ_ONLY TABLE_IS_PERMANENTLY_READ_ONLY ABORTED QUERY_WAS_CANCELLED ASYNC_LOAD_CANCELED NOT_INITIALIZED S3_ERROR',
    'KEEPER_EXCEPTION NO_ZOOKEEPER UNKNOWN_STATUS_OF_INSERT TOO_FEW_LIVE_REPLICAS UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE',
    // A request that came slowly, or in part.
    'TIMEOUT_EXCEEDED SOCKET_TIMEOUT NETWORK_ERROR POCO_EXCEPTION UNEXPECTED_END_OF_FILE CANNOT_READ_ALL_DATA',
    'CANNOT_READ_FROM_ISTREAM CANNOT_READ_FROM_SOCKET ATTEMPT_TO_READ_AFTER_EOF LZ4_DECODER_FAILED',
  ].flatMap((names) => names.split(' ')),
);

const LOG_IN = 'Check the user and the password in its URL.';
const WRITE = 'trueup needs a user who may write and change settings.';
const FIXES: Record<string, string | undefined> = {
  AUTHENTICATION_FAILED: LOG_IN,
  REQUIRED_PASSWORD: LOG_IN,
  UNKNOWN_USER: LOG_IN,
  WRONG_PASSWORD: LOG_IN,
  UNKNOWN_DATABASE: 'Create the database, or correct its name.',
  [ACCESS_DENIED]:
    'The user needs SELECT, INSERT, CREATE, ALTER and DROP on the tables of the target database, and TABLE ENGINE to create them.',
  SETTING_CONSTRAINT_VIOLATION: WRITE,
  [READONLY]: WRITE,
};

/** Sorts an error that ClickHouse itself sent into those to wait out and those to refuse. */
export function classifyAnswer(code: string, text: string, server: string): Error {
  // What follows the first line is a stack, or advice for another product, unless a colon leads up to it.
  const message = text
    .replace(/:\n/, ': ')
    .split('\n')[0]
    .replace(/[.\s]+$/, '');
  if (PASSING.has(code)) return new Outage(server, message);
  return new Rejection(code, `${server} refused: ${message}.${FIXES[code] ? ` ${FIXES[code]}` : ''}`);
}

/** Sorts an error of the way there. */
export function classifyFailure(error: unknown, server: string): Error {
  if (error instanceof Outage || error instanceof Refusal) return error;
  if (isUntrustedCertificate(error)) {
    return new Refusal(
      `The certificate of ${server} is not trusted: ${messageOf(error)}. Name its authority in NODE_EXTRA_CA_CERTS.`,
    );
  }
  if (messageOf(error).includes('is for clickhouse-client program')) {
    return new Refusal(`${server} is the native port. Use the HTTP port, which is 8123 or 8443 by default.`);
  }
  return new Outage(server, messageOf(error).split('\n')[0].slice(0, 200));
}
