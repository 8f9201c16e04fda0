import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { temporaryFolder } from './cleanup.js';
import { freePort, LOOPBACK } from './ports.js';
import { findOnPath } from './programs.js';
import { launch, type Server } from './server.js';

export const HAS_PROMETHEUS = Boolean(findOnPath('prometheus') && findOnPath('promtool'));

export interface PrometheusServer extends Server {
  /** The `data` of an answer of its HTTP API. */
  ask<Data>(route: string, parameters?: Record<string, string>): Promise<Data>;
}

/** `files` are written as YAML, and must have prometheus.yml. Its first scrape comes about 5 s after the start. */
export async function startPrometheus(files: Record<string, unknown>): Promise<PrometheusServer> {
  const program = findOnPath('prometheus');
  if (!program) throw new Error('No Prometheus: run .ci/install, or put prometheus on the PATH.');
  const [folder, address] = [temporaryFolder('prometheus'), `${LOOPBACK}:${await freePort()}`];
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), stringify(content));

  async function ask<Data>(route: string, parameters: Record<string, string> = {}): Promise<Data> {
    const response = await fetch(`http://${address}/api/v1/${route}?${new URLSearchParams(parameters)}`);
    if (!response.ok) throw new Error(`Prometheus refused ${JSON.stringify(parameters)}: ${await response.text()}`);
    return ((await response.json()) as { data: Data }).data;
  }

  return launch(
    {
      name: 'Prometheus',
      folder,
      program,
      args: ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`],
      stopSignal: 'SIGTERM',
      isReady: (log) => log.includes('Server is ready to receive web requests'),
    },
    { ask },
  );
}
