/** A real worker's status page. */
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { HTTP, serving } from '../metrics/serving.js';
import { inProcess } from '../product/in-process.js';
import { add, POSTGRES, Project, until, type Row } from '../product/project.js';
import { scratchPostgres } from '../servers/index.js';

export const TOKEN = 'not:a-real-token-0123456789';

export const pipeline = (name: string, more: object = {}) => ({
  from: { file: `${name}.jsonl` },
  format: 'debezium-json',
  changelog: 'retract',
  key: ['k'],
  columns: { k: 'STRING NOT NULL', n: 'INT', note: 'STRING' },
  into: { engine: 'postgres', table: name },
  ...more,
});

export const newProject = async (settings: object = {}) =>
  new Project({ postgres: await scratchPostgres(POSTGRES), ...HTTP, ...settings });

/** The pipeline `t`, with a clean audit as run 1 and, after `damage` in SQL, run 2. */
export async function drifted(rows: Row[], damage: string, more: object = {}, settings: object = {}): Promise<Project> {
  const project = (await newProject(settings)).configure({ t: pipeline('t', more) });
  project.append('t.jsonl', rows.map(add));
  await inProcess(project, async (trueup) => {
    await trueup.run('t');
    await trueup.audit('t');
    await trueup.context.stores.print('postgres', damage);
    await trueup.audit('t');
  });
  return project;
}

/** What a slow machine can make the page say for a moment. */
export const PASSING = /Starting|Input away|does not answer/;

export async function site(project: Project) {
  const worker = await serving(project);
  const url = `http://127.0.0.1:${new URL(worker.url).port}/`;

  /** Not fetch, which will not send another Host. */
  async function ask(query = '', headers: Record<string, string> = {}) {
    const [response] = (await once(get(url + query, { headers, agent: false }), 'response')) as [IncomingMessage];
    const html = await text(response);
    const words = html.replace(/<style>.*<\/style>|<[^>]*>/gs, ' ').replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
    return { status: response.statusCode, headers: response.headers, html, words: words.replace(/\s+/g, ' ') };
  }

  /** The first answer that says `wanted`. */
  async function read(query = '', headers: Record<string, string> = {}, wanted = /./) {
    let answer: Awaited<ReturnType<typeof ask>> | undefined;
    const holds = (words: string) => wanted.test(words) && (PASSING.test(wanted.source) || !PASSING.test(words));
    await until('the page was right', async () => holds((answer = await ask(query, headers)).words)).catch(() => {
      throw new Error(`The page never said ${wanted}: ${answer?.words}`);
    });
    return answer!;
  }
  return { ...worker, url, read, says: (wanted: RegExp, query = '') => read(query, {}, wanted) };
}
