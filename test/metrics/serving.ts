/** A worker with its HTTP server, in this process. */
import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { work, type RunOptions } from '../../cli/commands/run.js';
import { loadConfig } from '../../cli/config/load.js';
import { withContext, type Context } from '../../cli/context.js';
import { endsWithin } from '../../runtime/abort.js';
import { SILENT } from '../../runtime/log.js';
import { until, type Project } from '../product/project.js';

const GRACE_MS = 10_000;

export const HTTP = { http: { listen: 0 }, timeouts: { backoff: '200ms' } };

/** The series of trueup's own metrics, without their prefix and their quotes: `wrong_keys{pipeline=p,cause=job}`. */
export type Figures = Record<string, number>;

export function figuresIn(text: string): Figures {
  const series = [...text.replaceAll('"', '').matchAll(/^trueup_(\S+) (\S+)$/gm)];
  return Object.fromEntries(series.map(([, name, value]) => [name, Number(value)]));
}

/** It is stopped when the test ends. */
export async function serving(project: Project, options: RunOptions = {}) {
  const [stop, abandon] = [new AbortController(), new AbortController()];
  const config = loadConfig(join(project.folder, 'trueup.yaml'), {});
  setMaxListeners(0, stop.signal, abandon.signal);
  let onServing: (url: string) => void;
  const listening = new Promise<string>((resolve) => (onServing = resolve));
  let context: Context;
  const ended = withContext(config, SILENT, true, (it) =>
    work((context = it), [], { ...options, onServing }, { stopping: stop.signal, abandoned: abandon.signal }),
  );
  const end = () => (stop.abort(), ended);
  onTestFinished(async () => {
    // A test that has failed may have left a server away.
    if (!(await endsWithin(end(), GRACE_MS))) abandon.abort();
  });
  const url = await Promise.race([listening, ended.then(() => '')]);

  async function get(path: string) {
    const response = await fetch(url + path);
    return { status: response.status, body: await response.text() };
  }
  const scrape = async () => figuresIn((await get('/metrics')).body);

  /** Gives the first scrape that has these figures and has heard from every server, unless they say otherwise. */
  async function shows(wanted: Figures): Promise<Figures> {
    let found: Figures = {};
    const isAway = (name: string) => /^(ledger|input)_up/.test(name) && found[name] === 0 && wanted[name] !== 0;
    const holds = () =>
      Object.entries(wanted).every(([name, value]) => found[name] === value) && !Object.keys(found).some(isAway);
    await until('the metrics were right', async () => ((found = await scrape()), holds())).catch(() => {
      throw new Error(`The metrics never had ${JSON.stringify(wanted)}: ${JSON.stringify(found)}`);
    });
    return found;
  }

  const answers = (path: string, status: number, body: string) =>
    until(`${path} said ${body}`, async () => JSON.stringify(await get(path)) === JSON.stringify({ status, body }));

  return { url, context: context!, get, scrape, shows, answers, end };
}
