import { mkdirSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../runtime/faults.js';
import { openLocked } from '../folder-lock.js';
import { loadChdb } from './chdb.js';
import { blockRelation, type Block, type ClickHouse, type Guard } from './clickhouse.js';
import { classifyAnswer } from './faults.js';
import { literal } from './quote.js';
import { LINES_FORMAT, parsePrintout, parseRows, PRINT_FORMAT, ROWS_FORMAT, splitLines } from './results.js';
import { assignments, BLOCK_SETTINGS, guardSettings, TARGET_SETTINGS } from './settings.js';
import { spooled } from './spool.js';

const NAME = 'Embedded ClickHouse';
// Tables in chdb's own default database have no UUID, and lose their rows on a restart.
const DATABASE = 'trueup';

function classify(error: unknown): unknown {
  const match = /Exception: (.*?)\(([A-Z][A-Z0-9_]{2,})\)/s.exec(messageOf(error));
  return match ? classifyAnswer(match[2], match[1], NAME) : error;
}

/** A session runs one statement at a time. Each turn resolves to the function that ends it. */
function turns(): () => Promise<() => void> {
  let last = Promise.resolve();
  return () =>
    new Promise((begin) => {
      last = last.then(() => new Promise((end) => begin(end)));
    });
}

function guarded(query: string, guard: Guard | undefined): string {
  return guard ? `${query} SETTINGS ${assignments(guardSettings(guard))}` : query;
}

async function open(chdb: Awaited<ReturnType<typeof loadChdb>>, folder: string, unlock: () => void): Promise<ClickHouse> {
  mkdirSync(folder, { recursive: true });
  const session = new chdb.Session(folder);
  const takeTurn = turns();

  async function inTurn<T>(work: () => Promise<T>): Promise<T> {
    const end = await takeTurn();
    try {
      return await work();
    } catch (error) {
      throw classify(error);
    } finally {
      end();
    }
  }
  const exchange = (text: string, format = ROWS_FORMAT): Promise<string> =>
    inTurn(async () => (await session.queryAsync(text, { format })).text());

  async function* texts(query: string): AsyncGenerator<string> {
    const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
    const end = await takeTurn();
    try {
      for await (const chunk of session.queryStream(query, { format: LINES_FORMAT }))
        yield decoder.decode(chunk.raw(), { stream: true });
    } catch (error) {
      throw classify(error);
    } finally {
      end();
    }
  }

  // chdb has no input(), so the block goes by way of a file.
  const overBlock = ({ structure, block, beside }: Block, text: (from: string) => string): Promise<string> =>
    inTurn(async () => {
      const file = join(folder, 'block.native.lz4');
      // file() reads these characters of a path as a pattern.
      const own = `file(${literal(file.replace(/[*{}]/g, '?'))}, Native, ${literal(structure)})`;
      await writeFile(file, block);
      const result = await session.queryAsync(text(blockRelation(own, beside)), { format: ROWS_FORMAT });
      await rm(file);
      return result.text();
    });

  try {
    await exchange(`CREATE DATABASE IF NOT EXISTS ${DATABASE} ENGINE = Atomic`);
    await exchange(`USE ${DATABASE}`);
    await exchange(`SET ${assignments(TARGET_SETTINGS)}`);
  } catch (error) {
    session.close();
    throw error;
  }

  return {
    name: NAME,
    query: async (text, guard) => parseRows(await exchange(guarded(text, guard))),
    run: async (text) => void (await exchange(text)),
    print: async (statement) => parsePrintout(await exchange(statement, PRINT_FORMAT)),
    // A reader that kept the turn would wait for ever on the next result that it opens.
    lines: (text, guard) => splitLines(spooled(texts(guarded(text, guard)), folder)),
    // The settings are the statement's own: a token that stayed set in the session would drop the next insert.
    async insert({ into, select, fence, token, ...block }) {
      const settings = assignments({ ...BLOCK_SETTINGS, insert_deduplication_token: token });
      await overBlock(block, (from) => `INSERT INTO ${into} SETTINGS ${settings} SELECT ${select} FROM ${from} WHERE ${fence}`);
      return true;
    },
    queryBlock: async (block, text) => parseRows(await overBlock(block, text)),
    close: () =>
      inTurn(() => {
        session.close();
        return Promise.resolve(unlock());
      }),
  };
}

export async function openEmbeddedClickHouse(folder: string): Promise<ClickHouse> {
  const chdb = await loadChdb();
  return openLocked(folder, 'clickhouse', (unlock) => open(chdb, folder, unlock));
}
