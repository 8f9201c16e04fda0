import { destination, pino, stdTimeFunctions, type DestinationStream } from 'pino';
import { messageOf, Outage, Refusal } from '../runtime/faults.js';
import type { Log } from '../runtime/log.js';
import { harmless } from './output.js';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;

const STDERR = 2;

export function jsonLog(level: string, stream: DestinationStream): Log {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino({ level, formatters, timestamp: stdTimeFunctions.isoTime }, stream);
}

/** JSON lines when standard error is piped, and plain lines at a terminal. Nothing is buffered, so a kill loses no line. */
export async function openLog(level: string): Promise<Log> {
  if (!process.stderr.isTTY) return jsonLog(level, destination({ fd: STDERR, sync: true }));
  const { PinoPretty } = await import('pino-pretty');
  const stream = PinoPretty({
    destination: STDERR,
    sync: true,
    hideObject: true,
    ignore: 'pid,hostname',
    translateTime: 'SYS:HH:MM:ss',
    messageFormat: ({ pipeline, msg }) =>
      (typeof pipeline === 'string' ? `${pipeline}: ` : '') + String(msg).split('\n').map(harmless).join('\n'),
  });
  return pino({ level }, stream);
}

export function describeFault(error: unknown): string {
  if (error instanceof Refusal || error instanceof Outage) return error.message;
  return `Unexpected error, which is a bug in trueup: ${(error instanceof Error && error.stack) || messageOf(error)}`;
}

/** The error itself is never logged: a driver's error can carry its connection's settings. */
export function logFault(log: Log, error: unknown): void {
  log.error(describeFault(error));
}
