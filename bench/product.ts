import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import type { Engine } from '../changelog/pipeline.js';
import { temporaryFolder } from '../test/servers/cleanup.js';
import { KEY, type Column } from './input/columns.js';
import { startNode, type NodeProcess } from './node-process.js';
import type { Databases, Rig } from './rig.js';

/** A pipeline from a topic to a table, which it is named after. */
export interface Route {
  readonly topic: string;
  readonly engine: Engine;
  readonly table: string;
  readonly columns: readonly Column[];
  /** The pipeline's `audit` setting. */
  readonly audit?: object;
}

const folder = temporaryFolder('bench');
let workers = 0;

function pipelineOf({ topic, engine, table, columns, audit }: Route): object {
  return {
    from: { topic },
    format: 'debezium-json',
    changelog: 'retract',
    key: [KEY.name],
    columns: Object.fromEntries(columns.map(({ name, type }) => [name, type])),
    into: { engine, table },
    audit,
  };
}

/** Node's arguments for a command with default settings, in a consumer group of its own. */
export function commandFor(rig: Rig, databases: Databases, pipelines: object, ...words: string[]): string[] {
  const group = `trueup-${++workers}`;
  const file = join(folder, `${group}.yaml`);
  writeFileSync(file, stringify({ ...databases, kafka: { brokers: [rig.broker], group }, pipelines }));
  return [join(rig.dist, 'cli', 'main.js'), ...words, '--config', file];
}

export function commandOf(rig: Rig, databases: Databases, routes: readonly Route[], ...words: string[]): string[] {
  return commandFor(rig, databases, Object.fromEntries(routes.map((route) => [route.table, pipelineOf(route)])), ...words);
}

export function startTrueup(rig: Rig, databases: Databases, routes: readonly Route[], ...flags: string[]): NodeProcess {
  return startNode(commandOf(rig, databases, routes, 'run', ...flags));
}

export const runOnce = (rig: Rig, databases: Databases, routes: readonly Route[]) =>
  startTrueup(rig, databases, routes, '--once').ended;
