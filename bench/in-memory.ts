import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Changes } from '../changelog/changes.js';
import type { Format } from '../changelog/format.js';
import type { Messages } from '../changelog/messages.js';
import type { Definition } from '../changelog/pipeline.js';
import { CLICKHOUSE_LIMITS } from '../store/clickhouse/columns.js';
import { KEY } from './input/columns.js';
import type { Workload } from './input/workloads.js';

export const loadBuilt = (dist: string, file: string) => import(pathToFileURL(join(dist, 'changelog', file)).href);

export function messagesOf(pairs: readonly (readonly [key: string | null, value: string])[]): Messages {
  const count = pairs.length;
  const texts = pairs.flat();
  const spans = new Int32Array(count * 4);
  let at = 0;
  texts.forEach((text, t) => spans.set(text === null ? [-1, -1] : [at, (at += Buffer.byteLength(text))], t * 2));
  const zeros = new Float64Array(count);
  return {
    bytes: Buffer.from(texts.join('')),
    count,
    spans,
    partitions: new Int32Array(count),
    offsets: zeros,
    timestamps: zeros,
  };
}

/** The build's decoder, as a function of a batch. Each call overwrites the changes of the one before. */
export async function decoderFor(dist: string, workload: Workload, format: Format): Promise<(messages: Messages) => Changes> {
  const built: typeof import('../changelog/changes.js') = await loadBuilt(dist, 'changes.js');
  const { parseType }: typeof import('../changelog/type-parser.js') = await loadBuilt(dist, 'type-parser.js');
  const { createDecoder }: typeof import('../changelog/decode.js') = await loadBuilt(dist, 'decode.js');

  const definition: Definition = {
    input: workload.name,
    format,
    changelog: 'retract',
    key: [KEY.name],
    columns: workload.columns.map(({ name, type }) => ({ name, type: parseType(type) })),
    into: { engine: 'clickhouse', table: workload.name, mode: 'sign' },
  };
  const decodeOne = createDecoder(definition, CLICKHOUSE_LIMITS);
  const changes = new built.Changes();
  return (messages) => {
    changes.count = 0;
    for (let i = 0; i < messages.count; i++) {
      const deadLetter = decodeOne(messages, i, changes);
      if (deadLetter) throw new Error(deadLetter.reason);
    }
    return changes;
  };
}
