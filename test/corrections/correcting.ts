import { Changes } from '../../changelog/changes.js';
import { jsonWriter } from '../../changelog/row-json.js';
import { plan } from '../../connector/plan.js';
import { SILENT } from '../../runtime/log.js';
import type { Correction } from '../../store/corrections.js';
import { amend } from '../../store/ledger/commit.js';
import { countCorrections } from '../../store/ledger/corrections.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { openTable } from '../../store/tables.js';
import type { InProcess } from '../product/in-process.js';
import type { Project } from '../product/project.js';

const counts = (rows: string[]) => new Map(rows.map((row) => [row, rows.filter((it) => it === row).length]));

/** Of canonical rows. With no `rows` it removes the key's correction. */
export const correction = (key: string, basis: string[], rows?: string[]): Correction => ({
  key,
  basis: counts(basis),
  rows: rows && counts(rows),
});

/** A pipeline of `k` and `n`, whose source is the table `truth` in Postgres. */
export function totals(project: Project, name: string, into: object, settings: object = {}) {
  return {
    from: { file: name },
    format: 'debezium-json',
    changelog: 'retract',
    key: ['k'],
    columns: { k: 'STRING', n: 'INT' },
    into: { table: name, ...into },
    audit: { source: { postgres: project.settings.postgres ?? 'postgres://localhost/unused', query: 'SELECT * FROM truth' } },
    ...settings,
  };
}

/** A pipeline's corrections, with no audit. */
export function overlayOf({ context: { stores } }: InProcess, name: string) {
  const { signal } = new AbortController();
  const entryOf = async () => requireEntry(await stores.ledger(), name);
  return {
    /** Writes them as a repair does. */
    async correct(...all: Correction[]) {
      const entry = await entryOf();
      const { corrections, apply } = await plan(stores, entry, SILENT);
      const nothing = await apply({ changes: new Changes(), partitions: () => new Int32Array() });
      await corrections.create();
      await amend(await stores.ledger(), entry, async (sql, batch) => {
        await corrections.write(sql, batch, all);
        await nothing(sql, batch);
      });
      await corrections.deliver(signal);
    },
    /** The view, as sorted lines of JSON. */
    async rows() {
      const entry = await entryOf();
      const [lines, { columns }] = [[] as string[], entry.definition];
      await (
        await openTable(stores, entry)
      ).live(columns, async (rows) => lines.push(...rows.map(jsonWriter(columns))) >= 0, 'corrected');
      return lines.sort();
    },
    count: async () => countCorrections(await stores.ledger(), await entryOf()),
  };
}
