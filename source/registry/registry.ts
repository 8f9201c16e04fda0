import { schemaIdAt } from '../../changelog/avro/frame.js';
import type { AvroType, SchemaId } from '../../changelog/avro/schema.js';
import type { Messages } from '../../changelog/messages.js';
import { childOf } from '../../runtime/abort.js';
import type { Retry } from '../../runtime/retry.js';
import type { Source } from '../source.js';
import { checkRegistry, lookUp } from './lookup.js';
import { nameOf } from './request.js';
import type { RegistrySettings } from './settings.js';

const MAX_CACHED_SCHEMAS = 1000;
const PARALLEL_REQUESTS = 4;
const NEVER = new AbortController().signal;

/** Its methods reject with a Refusal or an Outage. */
export interface Registry {
  /** For messages. It holds no secret. */
  readonly name: string;
  /** Tests the address and the login. */
  check(): Promise<void>;
  /** The messages with the schemas that they name. */
  annotate(messages: Messages, signal?: AbortSignal): Promise<Messages>;
}

function idsIn({ bytes, spans, count, unreadable }: Messages): Set<SchemaId> {
  const ids = new Set<SchemaId>();
  for (let at = 0; at < count * 4; at += 2) {
    const id = unreadable?.has(at >> 2) ? undefined : schemaIdAt(bytes, spans[at], spans[at + 1]);
    if (id !== undefined) ids.add(id);
  }
  return ids;
}

/** One serves a whole process. It connects when a schema is first needed. */
export function openRegistry(settings: RegistrySettings): Registry {
  /** The one that was used last comes last. A schema never changes, but one that is missing may yet be registered. */
  const cache = new Map<SchemaId, AvroType>();

  async function schemaOf(id: SchemaId, signal: AbortSignal): Promise<AvroType | string> {
    const schema = cache.get(id) ?? (await lookUp(settings, id, signal));
    if (typeof schema === 'string') return schema;
    cache.delete(id);
    cache.set(id, schema);
    if (cache.size > MAX_CACHED_SCHEMAS) cache.delete(cache.keys().next().value ?? id);
    return schema;
  }

  return {
    name: nameOf(settings),
    check: () => checkRegistry(settings, NEVER),
    async annotate(messages, signal = NEVER) {
      const schemas = new Map<SchemaId, AvroType | string>();
      const waiting = idsIn(messages).values();
      const work = childOf(signal);
      const fetchSome = async (): Promise<void> => {
        for (const id of waiting) schemas.set(id, await schemaOf(id, work.signal));
      };
      await Promise.all(Array.from({ length: PARALLEL_REQUESTS }, fetchSome)).finally(() => work.abort());
      return { ...messages, schemas };
    },
  };
}

/** Decoding cannot wait, so each chunk waits here for its schemas. An outage then holds it back, and makes no dead letter. */
export function withSchemas(source: Source, registry: Registry, retry: Retry): Source {
  return {
    ...source,
    annotate: (messages) => registry.annotate(messages),
    async *read(ranges, signal) {
      for await (const chunk of source.read(ranges, signal)) {
        let messages: Messages;
        try {
          messages = await retry(() => registry.annotate(chunk.messages, signal), signal);
        } catch (error) {
          if (signal.aborted) return;
          throw error;
        }
        yield { ...chunk, messages };
      }
    },
  };
}
