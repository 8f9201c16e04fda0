/** A rebuild without a process, and a reader who watches one. */
import { setTimeout as sleep } from 'node:timers/promises';
import { rebuildOne, type RebuildOptions } from '../../cli/commands/rebuild.js';
import type { InProcess } from '../product/in-process.js';
import type { Engine, Project } from '../product/project.js';

export function rebuild(trueup: InProcess, name: string, options: RebuildOptions = {}, stopping = new AbortController().signal) {
  return rebuildOne(trueup.context, trueup.pipeline(name), options, { stopping, abandoned: new AbortController().signal });
}

/** Runs a query over and over around `work`, and gives each answer that differs from the one before: its values, or its error. */
export async function seenDuring(project: Project, engine: Engine, query: string, work: () => Promise<unknown>) {
  const seen: string[] = [];
  async function look(): Promise<void> {
    const answer = await project.query(engine, query).then((rows) => rows.flatMap(Object.values).join(), String);
    if (answer !== seen.at(-1)) seen.push(answer);
  }
  await look();
  let isWorking = true;
  const polling = (async () => {
    for (; isWorking; await sleep(25)) await look();
  })();
  await work().finally(() => ((isWorking = false), polling));
  await look();
  return seen;
}

/** What rebuilds have left in the ledger and in the two databases. */
export async function leftovers(project: Project): Promise<unknown[]> {
  const found = await Promise.all([
    project.query('postgres', `SELECT name FROM trueup.pipelines WHERE name LIKE '% %' OR swap IS NOT NULL`),
    project.query('postgres', `SELECT relname FROM pg_class WHERE relname LIKE '%trueup_rebuild%'`),
    project.query('clickhouse', `SELECT name FROM system.tables WHERE database = currentDatabase() AND startsWith(name, '_t')`),
  ]);
  return found.flat();
}
