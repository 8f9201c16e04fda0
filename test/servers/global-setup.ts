import { CHROMIUM } from './chromium.js';
import { COMPOSE } from './compose.js';
import { missingServers, SERVER_NAMES, startServers } from './index.js';
import { findOnPath } from './programs.js';
import { HAS_PROMETHEUS } from './prometheus.js';

const PROGRAMS = {
  Chromium: CHROMIUM,
  'Docker Compose 2': COMPOSE,
  Prometheus: HAS_PROMETHEUS,
  Redis: findOnPath('redis-server'),
};

/** Vitest's `globalSetup`. A test that needs a server skips itself when that server's variable is unset. */
export default async function setUp(): Promise<() => Promise<void>> {
  const missing = await missingServers();
  const absent = missing.map(({ name }) => name);
  const lacking = Object.entries(PROGRAMS).flatMap(([name, found]) => (found ? [] : [name]));
  const reasons = [...missing.map(({ message }) => message), ...lacking.map((name) => `${name} is not on the PATH.`)];
  if (reasons.length > 0 && process.env.CI) throw new Error(['CI leaves no test out.', ...reasons].join('\n'));

  const servers = await startServers({ only: SERVER_NAMES.filter((name) => !absent.includes(name)) });
  Object.assign(process.env, servers.env);

  return async () => {
    await servers.dispose();
    // Printed last, where the results do not scroll it away.
    if (reasons.length === 0) return;
    const leftOut = `Left out: every test that needs ${[...absent, ...lacking].join(' or ')}.`;
    console.warn([leftOut, ...reasons, 'On Debian or Ubuntu, .ci/install installs all of it.', ''].join('\n'));
  };
}
