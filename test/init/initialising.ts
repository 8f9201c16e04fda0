import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { vi } from 'vitest';
import { parse } from 'yaml';
import { init, type InitOptions } from '../../cli/commands/init.js';
import { Project } from '../product/project.js';
import type { Written } from '../sample/jobs.js';

/** Runs init in a project's folder. `pipeline` is the last one in what it wrote. */
export async function initialise(project: Project, options: Partial<InitOptions>, name?: string) {
  const file = join(project.folder, 'trueup.yaml');
  let said = '';
  const write = (text: unknown) => Boolean((said += String(text)));
  const printing = vi.spyOn(process.stdout, 'write').mockImplementation(write);
  await init(file, name, { engine: 'postgres', sample: 20_000, ...options }, pino({}, { write })).finally(() =>
    printing.mockRestore(),
  );
  const text = readFileSync(file, 'utf8');
  const settings = parse(text);
  return { text, said, settings, pipeline: Object.values<typeof settings>(settings.pipelines).at(-1) };
}

/** As a file, or as a dump if any message has a key. */
export function fromMessages(written: readonly Written[], options: Partial<InitOptions> = {}, project = new Project()) {
  const dumped = (it: Written, offset: number) => {
    const { key = null, value = it } = typeof it === 'object' && 'value' in it ? it : {};
    return JSON.stringify({ partition: 0, offset, key: key?.toString('latin1'), payload: value?.toString('latin1') ?? null });
  };
  project.append('in', written.every((it) => typeof it === 'string') ? written : written.map(dumped));
  return initialise(project, { file: join(project.folder, 'in'), ...options });
}

export function fromDdl(sql: string | Buffer, options: Partial<InitOptions> = {}, project = new Project()) {
  project.write('job.sql', sql);
  return initialise(project, { ddl: join(project.folder, 'job.sql'), ...options });
}
