/** What a repair and its preview both work from: the latest audit's wrong keys, a page at a time, and a fold that keeps up. */
import type { Changes } from '../changelog/changes.js';
import { extentReader, joined } from '../changelog/extent.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { isSession } from '../changelog/window.js';
import type { Log } from '../runtime/log.js';
import { openCorrections, type Corrections } from '../store/corrections.js';
import { isJudged, readRuns, type AuditResult, type AuditRun } from '../store/ledger/audit-log.js';
import { isOutdated } from '../store/ledger/mended-keys.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import { readUnits, spoilUnits, wrongKeysAmong } from '../store/ledger/units.js';
import { countWrongKeys, readWrongKeys, type Mendable } from '../store/ledger/wrong-keys.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import { settledEntry } from '../store/swap.js';
import { auditPipeline } from './audit.js';
import type { Auditor } from './auditor.js';
import { createFolder, withFold } from './fold.js';
import { repairRule, type Page, type Ruling, type Skip } from './repair-rule.js';

/** A page is about as large as one of the connector's batches. The first is small, since nothing says yet how wide the rows are. */
const FIRST_KEYS = 500;
const MOST_KEYS = 10_000;
const PAGE_CHARACTERS = 4 << 20;

export type Audit = typeof auditPipeline;

/** Gives about so many keys from a place on, and the place of the last. Undefined at the end. */
type Reader = (after: number, limit: number) => Promise<{ page: Page; last: number } | undefined>;

export interface Skipped extends Skip {
  keys: number;
}

export interface Desk {
  readonly postgres: Postgres;
  readonly entry: Entry;
  readonly log: Log;
  readonly signal: AbortSignal;
  readonly audit: AuditRun & AuditResult;
  readonly counts: Readonly<Record<Mendable, number>>;
  readonly corrections: Corrections;
  readonly skipped: Skipped[];
  pages(causes: readonly Mendable[]): AsyncIterable<Page>;
  /** Brings the fold up to the positions that the transaction sees, and rules by it. */
  rule(sql: Sql, page: Page): Promise<Ruling>;
  skip(skips: readonly Skip[]): void;
}

async function openDesk(auditor: Auditor, pipeline: Pipeline, entry: Entry, audit: Desk['audit']): Promise<Desk> {
  const { stores, log, signal = new AbortController().signal } = auditor;
  const { window } = pipeline;
  const { run } = audit;
  const postgres = await stores.ledger();
  const corrections = await openCorrections(stores, entry);
  const counts = await countWrongKeys(postgres, entry, run);
  const extentOf = window && isSession(window) ? extentReader(entry.definition, window) : undefined;

  /** A firing that has the events of a unit's session need name none of its keys. */
  async function onFolded(sql: Sql, changes: Changes): Promise<void> {
    if (!extentOf || changes.count === 0) return;
    await spoilUnits(sql, entry, joined(Array.from({ length: changes.count }, (_, i) => extentOf(changes.keyText(i)))));
  }
  const folder = createFolder(entry, await auditor.source(pipeline), log, signal, onFolded);
  const rule = repairRule(entry, corrections);
  const skipped: Skipped[] = [];
  let characters = 0;

  function keysOf(cause: Mendable): Reader {
    return async (after, limit) => {
      const page = (await readWrongKeys(postgres, entry, { run, cause, after, limit })).map((it) => ({ ...it, cause }));
      return page.length > 0 ? { page, last: page[page.length - 1].number } : undefined;
    };
  }

  function unitsOf(causes: readonly Mendable[]): Reader {
    return async (after, limit) => {
      const units = await readUnits(postgres, entry, after, limit);
      if (units.length === 0) return undefined;
      const unitOf = new Map(units.flatMap((unit) => unit.numbers.map((number) => [number, unit])));
      const keys = await wrongKeysAmong(postgres, entry, { run, causes }, [...unitOf.keys()]);
      return { page: keys.map((it) => ({ ...it, unit: unitOf.get(it.number) })), last: units[units.length - 1].id };
    };
  }

  async function* pagesOf(read: Reader): AsyncGenerator<Page> {
    // Most of the reading is done in steps that are kept.
    await folder.advance((work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));
    for (let after = 0, limit = FIRST_KEYS; ;) {
      signal.throwIfAborted();
      const found = await read(after, limit);
      if (!found) return;
      const { page } = found;
      after = found.last;
      if (page.length === 0) continue;
      characters = 0;
      yield page;
      for (const { key, source } of page) characters += [key, ...source.keys()].join().length;
      limit = Math.min(Math.ceil((page.length * PAGE_CHARACTERS) / characters), MOST_KEYS);
    }
  }

  return {
    ...{ postgres, entry, log, signal, audit, counts, corrections, skipped },
    async *pages(causes) {
      const due = causes.filter((cause) => counts[cause] > 0);
      const inUnits: Mendable[] = extentOf ? due.filter((cause) => cause !== 'sink') : [];
      for (const cause of due) if (!inUnits.includes(cause)) yield* pagesOf(keysOf(cause));
      if (inUnits.length > 0) yield* pagesOf(unitsOf(inUnits));
    },
    async rule(sql, page) {
      await folder.advance((work) => work(sql), await readPositions(sql, entry));
      const ruling = await rule(sql, page);
      characters ||= ruling.fixes.reduce((sum, { basis }) => sum + [...basis.keys()].join().length, 0);
      return ruling;
    },
    skip(skips) {
      // What is in brackets is of one key, and the first stands for them all.
      const kind = (reason: string): string => reason.split(' (')[0];
      for (const { cause, reason } of skips) {
        const same = skipped.find((it) => it.cause === cause && kind(it.reason) === kind(reason));
        if (same) same.keys++;
        else skipped.push({ cause, reason, keys: 1 });
      }
    },
  };
}

/** Holds the fold's lock. If the latest audit has no verdict on this table, `audit` is called for another. */
export async function withDesk<T>(
  auditor: Auditor,
  pipeline: Pipeline,
  work: (desk: Desk) => Promise<T>,
  audit: Audit = auditPipeline,
): Promise<T> {
  const { name } = pipeline;
  const postgres = await auditor.stores.ledger();
  const log = auditor.log.child({ pipeline: name });
  for (;;) {
    const done = await withFold(postgres, name, log, async () => {
      const entry = await settledEntry(auditor.stores, name);
      const latest = (await readRuns(postgres, [name], 1)).at(0);
      if (!latest || !isJudged(latest) || (await isOutdated(postgres, entry, latest.run))) return undefined;
      return { result: await work(await openDesk({ ...auditor, log }, pipeline, entry, latest)) };
    });
    if (done) return done.result;
    await audit(auditor, pipeline);
  }
}
