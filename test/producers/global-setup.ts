import { startServers } from '../servers/index.js';

/** Every test here needs every server, so a missing one is an error and not a reason to skip. */
export default async function setUp(): Promise<() => Promise<void>> {
  const servers = await startServers();
  Object.assign(process.env, servers.env);
  return servers.dispose;
}
