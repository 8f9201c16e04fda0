import { randomBytes } from 'node:crypto';
import { temporaryFolder } from './cleanup.js';
import { freePort, LOOPBACK } from './ports.js';
import { findOnPath } from './programs.js';
import { launch, type Server } from './server.js';

export interface RedisServer extends Server {
  url: string;
  password: string;
}

/** It keeps nothing on disk, so a restart empties it. It starts in a moment, so each test file has its own. */
export async function startRedis(): Promise<RedisServer> {
  const program = findOnPath('redis-server');
  if (!program) throw new Error('No Redis server: run .ci/install, or put redis-server on the PATH.');
  const [port, password] = [await freePort(), randomBytes(12).toString('hex')];
  return launch(
    {
      name: 'Redis',
      folder: temporaryFolder('redis'),
      program,
      args: ['--bind', LOOPBACK, '--port', String(port), '--requirepass', password, '--save', ''],
      stopSignal: 'SIGTERM',
      isReady: (log) => log.includes('Ready to accept connections'),
    },
    { url: `redis://:${password}@${LOOPBACK}:${port}/0`, password },
  );
}
