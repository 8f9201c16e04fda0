/** What `run` serves over HTTP. */
import type { Pipeline } from '../../changelog/pipeline.js';
import { createMeter, type Meter } from '../../connector/meter.js';
import type { HttpSettings } from '../config/http.js';
import type { Context } from '../context.js';
import { scrape } from './metrics.js';
import { statusPage } from './page/page.js';
import { readiness } from './readiness.js';
import { listen, type Route, type Server } from './server.js';
import { watchStandings } from './standings.js';

interface Serving extends Server {
  /** For the connector to keep up, by pipeline. */
  readonly meters: ReadonlyMap<string, Meter>;
}

/** Of the worker's `pipelines` it applies the `connected`. */
export async function serve(
  context: Context,
  settings: HttpSettings,
  { pipelines, connected }: Record<'pipelines' | 'connected', readonly Pipeline[]>,
  stopping: AbortSignal,
): Promise<Serving> {
  const closed = new AbortController();
  const meters = new Map(connected.map(({ name }) => [name, createMeter()]));
  const standings = watchStandings(context, pipelines, meters, closed.signal);
  const routes = new Map<string, Route>([
    ['/', statusPage(context, standings, settings.token)],
    ['/metrics', async () => scrape(await standings.all())],
    ['/healthz', () => Promise.resolve({ body: 'Alive.\n' })],
    ['/readyz', readiness(context, standings, meters, stopping)],
  ]);
  const server = await listen(settings, async (request) => routes.get(request.url.pathname)?.(request), context.log);
  context.log.info({ url: server.url }, `Serving the status page and /metrics at ${server.url}`);
  return { ...server, meters, close: () => (closed.abort(), server.close()) };
}
