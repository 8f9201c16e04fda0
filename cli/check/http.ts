import { note } from '../../store/problems.js';
import type { HttpSettings } from '../config/http.js';
import type { Context } from '../context.js';
import { listen, PortInUse } from '../http/server.js';
import { fromWarning, section, type Section } from './report.js';

/** Listens for a moment, and serves nothing. */
export function checkHttp({ log }: Context, settings: HttpSettings): Promise<Section> {
  return section('The HTTP server', async (add) => {
    try {
      const server = await listen(settings, () => Promise.resolve(undefined), log);
      await server.close();
      if (server.isLoopback || settings.token !== undefined) return;
      add(note("other machines can reach it, so the status page will show no row's values. To see them, set http.token"));
    } catch (error) {
      if (!(error instanceof PortInUse)) throw error;
      // A check is often run beside the worker whose port it is.
      add(fromWarning(`${error.message} If this configuration's worker is running, the port is its own.`));
    }
  });
}
