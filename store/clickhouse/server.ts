import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { Readable } from 'node:stream';
import {
  ClickHouseError,
  ClickHouseLogLevel,
  createClient,
  type ClickHouseClient,
  type ClickHouseSummary,
} from '@clickhouse/client';
import { Outage, Refusal } from '../../runtime/faults.js';
import { once } from '../../runtime/once.js';
import { GRACE_MS, LONGEST_TIMER_MS, type Timeouts } from '../../runtime/timeouts.js';
import { isRejection } from '../rejection.js';
import { blockRelation, type ClickHouse, type Guard } from './clickhouse.js';
import { classifyAnswer, classifyFailure, CUT_IN_NULLS } from './faults.js';
import { literal } from './quote.js';
import { LINES_FORMAT, parsePrintout, parseRows, PRINT_FORMAT, ROWS_FORMAT, splitLines } from './results.js';
import {
  BLOCK_SETTINGS,
  guardSettings,
  knownSettingsQuery,
  only,
  SOURCE_SETTINGS,
  TARGET_SETTINGS,
  USER_SETTINGS,
  type Settings,
} from './settings.js';
import { spooled } from './spool.js';

const CONNECTIONS = 32;

type Request = Omit<Parameters<ClickHouseClient['exec']>[0], 'clickhouse_settings'> & {
  values?: Readable;
  settings: Settings;
  onSummary?: (summary: ClickHouseSummary) => void;
};

function openClient(text: string): { client: ClickHouseClient; name: string } {
  try {
    const url = new URL(text);
    const [username, password, database] = [url.username, url.password, url.pathname.slice(1)].map(decodeURIComponent);
    const client = createClient({
      url: `${url.origin}/${url.search}`,
      username: username || undefined,
      password,
      database: database || undefined,
      application: 'trueup',
      max_open_connections: CONNECTIONS,
      // The client's own limit is on silence, which a long audit is, and a trickling answer is not.
      request_timeout: LONGEST_TIMER_MS,
      log: { level: ClickHouseLogLevel.OFF },
    });
    return { client, name: `ClickHouse at ${url.host}` };
  } catch {
    // The error may repeat the URL, with its password.
    throw new Refusal('Cannot use the ClickHouse URL. It should read http://user:password@host:8123/database.');
  }
}

async function joined(pieces: AsyncIterable<string>): Promise<string> {
  let text = '';
  for await (const piece of pieces) text += piece;
  return text;
}

/** It connects when it is first used. An audit's source may have a read-only user, who is left with the settings it has. */
export function connectClickHouse(url: string, { requestMs }: Timeouts, role: 'target' | 'source'): ClickHouse {
  const { client, name } = openClient(url);
  const classify = (error: unknown): Error =>
    error instanceof ClickHouseError && error.type
      ? classifyAnswer(error.type, error.message, name)
      : classifyFailure(error, name);

  async function send({ settings, onSummary, ...request }: Request): Promise<Readable> {
    // Otherwise the status is sent before the statement has ended, and may be 200 for one that fails.
    const { stream, summary } = await client.exec({ ...request, clickhouse_settings: { ...settings, wait_end_of_query: 1 } });
    if (summary) onSummary?.(summary);
    return stream.setEncoding('utf8');
  }

  async function* answer(request: Request, limitMs = Infinity): AsyncGenerator<string> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), Math.min(limitMs, LONGEST_TIMER_MS));
    try {
      const stream = await send({ ...request, abort_signal: timeout.signal });
      timeout.signal.addEventListener('abort', () => stream.destroy(new Error('timed out')));
      yield* stream;
    } catch (error) {
      throw timeout.signal.aborted ? new Outage(name, `no answer in ${limitMs / 1000} s`) : classify(error);
    } finally {
      clearTimeout(timer);
    }
  }

  const exchange = (request: Request, limitMs?: number): Promise<string> => joined(answer(request, limitMs));

  const exchangeBlock = (request: Request): Promise<string> =>
    exchange(request, requestMs).catch((error: unknown) => {
      throw isRejection(error, CUT_IN_NULLS) ? new Outage(name, 'a block came to it in part') : error;
    });

  const wanted = role === 'target' ? TARGET_SETTINGS : SOURCE_SETTINGS;
  const settable = once(async () => {
    const query = knownSettingsQuery(wanted, BLOCK_SETTINGS, guardSettings({ timeoutMs: 0, isUtc: true }));
    const request = { query, settings: { default_format: ROWS_FORMAT } };
    const text = await exchange(request, requestMs);
    if (!text.startsWith('{"known"')) throw new Refusal(`What answers for ${name} is not ClickHouse. Correct its URL.`);
    const [{ known, changeable }] = parseRows<Record<string, string[]>>(text);
    return role === 'target' ? known : changeable;
  });
  const inFormat = async (query: string, format: string, settings = wanted): Promise<Request> => ({
    query,
    settings: { ...only(settings, await settable()), default_format: format },
  });

  // A user who may change no setting leaves the limit to this side.
  async function* guarded(text: string, format: string, guard: Guard): AsyncGenerator<string> {
    yield* answer(await inFormat(text, format, { ...wanted, ...guardSettings(guard) }), guard.timeoutMs + GRACE_MS);
  }

  return {
    name,
    async query(text, guard) {
      if (!guard) return parseRows(await exchange(await inFormat(text, ROWS_FORMAT), requestMs));
      return parseRows(await joined(guarded(text, ROWS_FORMAT, guard)));
    },
    run: async (text, queryId) => void (await exchange({ ...(await inFormat(text, ROWS_FORMAT)), query_id: queryId })),
    print: async (statement) => parsePrintout(await exchange(await inFormat(statement, PRINT_FORMAT, USER_SETTINGS))),
    async *lines(text, guard) {
      // The time limit is the query's, so its result is taken off the server at once, however slow the reader is.
      yield* splitLines(
        guard ? spooled(guarded(text, LINES_FORMAT, guard), tmpdir()) : answer(await inFormat(text, LINES_FORMAT)),
      );
    },
    async insert({ into, select, fence, structure, block, beside, token, queryId }) {
      let rows = 0;
      const request: Request = {
        query: `INSERT INTO ${into} SELECT ${select} FROM ${blockRelation(`input(${literal(structure)})`, beside)} WHERE ${fence} FORMAT Native`,
        query_id: queryId,
        settings: { ...only({ ...wanted, ...BLOCK_SETTINGS }, await settable()), insert_deduplication_token: token },
        http_headers: { 'Content-Encoding': 'lz4', 'Content-Length': String(block.length) },
        values: Readable.from([block], { objectMode: false }),
        onSummary: (summary) => (rows = Number(summary.written_rows)),
      };
      await exchangeBlock(request);
      return rows > 0;
    },
    // Only an insert has input(). A query takes its data as a form's file, which the server does not decompress.
    async queryBlock({ structure, block, beside }, text) {
      const boundary = randomUUID();
      const parts = [
        Buffer.from(`--${boundary}\r\nContent-Disposition: form-data; name="block"; filename="block"\r\n\r\n`),
        (await import('lz4-napi')).decompressFrameSync(block),
        Buffer.from(`\r\n--${boundary}--\r\n`),
      ];
      const { query, settings } = await inFormat(text(blockRelation('block', beside)), ROWS_FORMAT, {
        ...wanted,
        ...BLOCK_SETTINGS,
      });
      const length = parts.reduce((sum, part) => sum + part.length, 0);
      const request: Request = {
        query,
        settings: { ...settings, block_format: 'Native', block_structure: structure },
        http_headers: { 'Content-Type': `multipart/form-data; boundary=${boundary}`, 'Content-Length': String(length) },
        values: Readable.from(parts, { objectMode: false }),
      };
      return parseRows(await exchangeBlock(request));
    },
    close: () => client.close(),
  };
}
