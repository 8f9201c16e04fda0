import { Command, InvalidArgumentError, Option } from 'commander';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Engine } from '../changelog/pipeline.js';
import { LINEUP } from './contenders/lineup.js';
import { WORKLOAD_NAMES, type WorkloadName } from './input/workloads.js';

const PART_NAMES = [
  'decode',
  'formats',
  'speed',
  'growth',
  'fifty',
  'latency',
  'idle',
  'bloat',
  'audit',
  'drift',
  'windows',
] as const;
export type PartName = (typeof PART_NAMES)[number];

export interface Options {
  readonly part: readonly PartName[];
  readonly engine: readonly Engine[];
  readonly workload: readonly WorkloadName[];
  readonly contender: readonly string[];
  readonly size?: number;
  readonly runs: number;
  readonly seconds?: number;
  readonly textKey?: boolean;
  readonly compression: string;
  readonly json?: string;
  readonly dist: string;
}

function count(text: string): number {
  if (!/^[1-9][\d_]*$/.test(text)) throw new InvalidArgumentError('Give a whole number above zero.');
  return Number(text.replaceAll('_', ''));
}

function someOf(flag: string, all: readonly string[], usual = all): Option {
  return new Option(`--${flag} <names>`, `all, or some of ${all.join(',')}`)
    .default(usual, usual === all ? 'all' : usual.join())
    .argParser((text) => {
      const names = text === 'all' ? all : text.split(',');
      if (names.some((name) => !all.includes(name))) throw new InvalidArgumentError(`Choose from ${all.join(', ')}.`);
      return all.filter((name) => names.includes(name));
    });
}

export function readOptions(): Options {
  const command = new Command('npm run bench --')
    .description('Times trueup beside its peers on real servers. Exits 1 if a target is missed, and 2 on an error.')
    .addOption(someOf('part', PART_NAMES, ['decode', 'formats', 'speed', 'audit']))
    .addOption(someOf('engine', Object.keys(LINEUP)))
    .addOption(someOf('workload', WORKLOAD_NAMES))
    .addOption(someOf('contender', [...new Set(Object.values(LINEUP).flatMap(Object.keys))]))
    .option(
      '--size <records>',
      'records in a workload, or stored windows; wide has a fifth (default: 1000000; 5000000 for audit, drift, and distinct into ClickHouse)',
      count,
    )
    .option('--runs <count>', 'runs of each contender, whose median is reported', count, 3)
    .option('--seconds <count>', 'how long latency, idle and bloat each measure (default: 30, 30, 360)', count)
    .addOption(
      new Option('--compression <codec>', 'how the broker packs the topics')
        .choices(['uncompressed', 'lz4', 'snappy', 'zstd', 'gzip'])
        .default('uncompressed'),
    )
    .option('--text-key', 'give the rows of audit and drift a UUID for a key, which has no target for speed')
    .option('--json <file>', 'also write every run and every target to this file')
    .option(
      '--dist <folder>',
      'the build to measure',
      (path) => resolve(path),
      fileURLToPath(new URL('../dist', import.meta.url)),
    )
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
    .parse();
  const options = command.opts<Options>();
  if (process.platform !== 'linux') command.error('The benchmark needs Linux: it reads CPU time and memory from /proc.');
  if (!existsSync(join(options.dist, 'cli'))) command.error(`${options.dist} holds no build of trueup. Run npm run build.`);
  return options;
}
