/** What a repair and its preview both work from: the latest audit's wrong keys, a page at a time, and a fold that keeps up. */
import type { Pipeline } from '../changelog/pipeline.js';
import type { Log } from '../runtime/log.js';
import { openCorrections, type Corrections } from '../store/corrections.js';
import { isJudged, readRuns, type AuditResult, type AuditRun } from '../store/ledger/audit-log.js';
import { isOutdated } from '../store/ledger/mended-keys.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { readPositions } from '../store/ledger/positions.js';
import { countWrongKeys, readWrongKeys, type Mendable, type WrongKey } from '../store/ledger/wrong-keys.js';
import type { Postgres, Sql } from '../store/postgres/postgres.js';
import { settledEntry } from '../store/swap.js';
import { auditPipeline } from './audit.js';
import type { Auditor } from './auditor.js';
import { createFolder, withFold } from './fold.js';
import { repairRule, type Ruling } from './repair-rule.js';

/** A page is about as large as one of the connector's batches. The first is small, since nothing says yet how wide the rows are. */
const FIRST_KEYS = 500;
const MOST_KEYS = 10_000;
const PAGE_CHARACTERS = 4 << 20;

export type Audit = typeof auditPipeline;
export type Page = readonly (WrongKey & { readonly number: number })[];

/** Keys that are left alone. The reason is a clause. */
export interface Skipped {
  readonly cause: Mendable;
  readonly reason: string;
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
  pages(cause: Mendable): AsyncIterable<Page>;
  /** Brings the fold up to the positions that the transaction sees, and rules by it. */
  rule(sql: Sql, cause: Mendable, page: Page): Promise<Ruling>;
  skip(cause: Mendable, reasons: readonly string[]): void;
}

async function openDesk(auditor: Auditor, pipeline: Pipeline, entry: Entry, audit: Desk['audit']): Promise<Desk> {
  const { stores, log, signal = new AbortController().signal } = auditor;
  const postgres = await stores.ledger();
  const corrections = await openCorrections(stores, entry);
  const counts = await countWrongKeys(postgres, entry, audit.run);
  const folder = createFolder(entry, await auditor.source(pipeline), log, signal);
  const rule = repairRule(entry, corrections);
  const skipped: Skipped[] = [];
  let characters = 0;

  return {
    ...{ postgres, entry, log, signal, audit, counts, corrections, skipped },
    async *pages(cause) {
      if (counts[cause] === 0) return;
      // Most of the reading is done in steps that are kept.
      await folder.advance((work) => postgres.transaction({ isPatient: true }, work), await readPositions(postgres, entry));
      for (let after = 0, limit = FIRST_KEYS; ;) {
        signal.throwIfAborted();
        const page = await readWrongKeys(postgres, entry, { run: audit.run, cause, after, limit });
        if (page.length === 0) return;
        characters = 0;
        yield page;
        after = page[page.length - 1].number;
        for (const { key, source } of page) characters += [key, ...source.keys()].join().length;
        limit = Math.min(Math.ceil((page.length * PAGE_CHARACTERS) / characters), MOST_KEYS);
      }
    },
    async rule(sql, cause, page) {
      await folder.advance((work) => work(sql), await readPositions(sql, entry));
      const ruling = await rule(sql, cause, page);
      characters ||= ruling.fixes.reduce((sum, { basis }) => sum + [...basis.keys()].join().length, 0);
      return ruling;
    },
    skip(cause, reasons) {
      // What is in brackets is of one key, and the first stands for them all.
      const kind = (reason: string): string => reason.split(' (')[0];
      for (const reason of reasons) {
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
