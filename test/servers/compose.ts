import { spawnSync } from 'node:child_process';

const CANDIDATES = [['docker-compose'], ['docker', 'compose']];

/** The command for Compose 2 or later, if there is one. The docker-compose of Debian 12 is release 1, which has no --format. */
export const COMPOSE = CANDIDATES.find(([program, ...args]) =>
  spawnSync(program, [...args, 'config', '--help'], { encoding: 'utf8' }).stdout?.includes('--format'),
);
