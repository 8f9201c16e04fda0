/** Pipelines for users' tables, and `check` without a process. */
import { join } from 'node:path';
import { expect } from 'vitest';
import { checkPipelines } from '../../cli/check/pipelines.js';
import { errorsIn, linesOf } from '../../cli/check/report.js';
import { loadConfig } from '../../cli/config/load.js';
import { choose, withContext, type Context } from '../../cli/context.js';
import { Outage } from '../../runtime/faults.js';
import { SILENT } from '../../runtime/log.js';
import { engineOf, pipelines, type Settings } from '../faults/pipelines.js';
import type { InProcess } from '../product/in-process.js';
import type { Project } from '../product/project.js';
import type { Proxy } from '../servers/index.js';

export const INSERT = /insert_deduplication_token=/;
export const SINKS = ['sign_postgres', 'upsert_postgres', 'sign_clickhouse', 'upsert_clickhouse'];
export const modeOf = (name: string) => (name.includes('upsert') ? 'upsert' : 'sign');

/** A pipeline for each name, in the mode that the name says. */
export function sinks(names: readonly string[], settings: Settings = {}): Record<string, object> {
  return Object.assign(
    {},
    ...names.map((name) => pipelines([name], { ...settings, into: { mode: modeOf(name), ...settings.into } })),
  );
}

/** Runs a pipeline to its end through one lost answer, which may end a command that is not patient. */
export async function runThrough(project: Project, trueup: InProcess, name: string): Promise<void> {
  await trueup.run(name).catch(async (error) => {
    if (!(error instanceof Outage)) throw error;
    await project.query('postgres', 'UPDATE trueup.outbox SET leased_until = now()');
    await trueup.run(name);
  });
}

/** Runs `meanwhile` once ClickHouse has taken the next block, and then loses its answer. */
export function loseInsert<T>(proxy: Proxy, meanwhile: () => Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    proxy.trap({
      match: INSERT,
      after: (link) =>
        meanwhile()
          .then(resolve, reject)
          .finally(() => link.cut()),
    });
  });
}

export function within<T>(project: Project, work: (context: Context) => Promise<T>): Promise<T> {
  return withContext(loadConfig(join(project.folder, 'trueup.yaml'), {}), SILENT, false, work);
}

export function check(project: Project, ...names: string[]) {
  return within(project, async (context) => {
    const lines: string[] = [];
    let errors = 0;
    for await (const section of checkPipelines(context, choose(context.config, names))) {
      lines.push(...linesOf(section));
      errors += errorsIn(section);
    }
    return { errors, text: lines.join('\n'), statements: lines.filter((line) => line.startsWith('    ')) };
  });
}

/** Demands that the check fails, runs what it prints, and demands that it then passes. Gives what it said. */
export async function mend(project: Project, name: string): Promise<string> {
  const { errors, text, statements } = await check(project, name);
  expect(errors, text).toBeGreaterThan(0);
  for (const statement of statements) await project.query(engineOf(name), statement);
  const after = await check(project, name);
  expect(after.errors, `${text}\n\n${after.text}`).toBe(0);
  return text;
}
