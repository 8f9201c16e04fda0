/** What the registry has under an id. */
import { z } from 'zod';
import { FRAME_FIX } from '../../changelog/avro/frame.js';
import type { AvroType, SchemaId } from '../../changelog/avro/schema.js';
import { messageOf } from '../../runtime/faults.js';
import { parseSchema } from './parse.js';
import { get, nameOf, notARegistry, type Answer } from './request.js';
import type { RegistrySettings } from './settings.js';

const MAX_REFERENCES = 1000;
const MAX_COMPLAINT_LENGTH = 200;
const UNUSED_ID = 2 ** 31 - 1;

const ENTRY = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ subject: z.string(), version: z.int() })).nullish(),
});
type Entry = z.output<typeof ENTRY>;

/** A wrong path is a 404 too, but only a registry says which of its things is missing, by a code such as 40403. */
const MISSING = z.object({ error_code: z.int().min(40_400).max(40_499) });

function entryIn(settings: RegistrySettings, { status, body }: Answer): Entry | undefined {
  if (status === 404 && MISSING.safeParse(body).success) return undefined;
  const { data } = ENTRY.safeParse(body);
  if (status === 200 && data) return data;
  throw notARegistry(settings, `asked for a schema, it gave HTTP ${status} and none`);
}

/** Rejects unless the settings lead to a registry that lets them in. */
export async function checkRegistry(settings: RegistrySettings, stop: AbortSignal): Promise<void> {
  const { status, body } = await get(settings, '/schemas/types', stop);
  if (status === 200 && Array.isArray(body) && body.includes('AVRO')) return;
  // Older registries list no types.
  entryIn(settings, await get(settings, `/schemas/ids/${UNUSED_ID}`, stop));
}

async function entryOf(settings: RegistrySettings, id: SchemaId, stop: AbortSignal): Promise<Entry | undefined> {
  const answer = await get(settings, `/schemas/${typeof id === 'number' ? 'ids' : 'guids'}/${id}`, stop);
  if (typeof id === 'number' || answer.status !== 404) return entryIn(settings, answer);
  // A registry that is older than GUIDs does not know the path.
  await checkRegistry(settings, stop);
  return undefined;
}

/** The schema, or else why there is none. */
export async function lookUp(settings: RegistrySettings, id: SchemaId, stop: AbortSignal): Promise<AvroType | string> {
  const root = await entryOf(settings, id, stop);
  if (!root) return `${nameOf(settings)} does not have. Check that it is the producer's registry. ${FRAME_FIX}`;
  const kind = root.schemaType ?? 'AVRO';
  if (kind !== 'AVRO')
    return `is a schema of the type ${JSON.stringify(kind)}, and only Avro is read. Have the producer write Avro`;

  const texts = new Set<string>();
  const visited = new Set<string>();
  /** Adds the entry's text after those that it needs. */
  async function gather({ schema, references }: Entry): Promise<string | undefined> {
    for (const { subject, version } of references ?? []) {
      // A version that was deleted, but not for good, still serves the messages that were written with it.
      const path = `/subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`;
      if (visited.has(path)) continue;
      if (visited.add(path).size > MAX_REFERENCES) return `refers to more than ${MAX_REFERENCES} other schemas`;
      const entry = entryIn(settings, await get(settings, path, stop));
      if (!entry)
        return `refers to version ${version} of ${JSON.stringify(subject)}, and the registry lacks it. Register it again`;
      const problem = await gather(entry);
      if (problem) return problem;
    }
    texts.add(schema);
  }

  const problem = await gather(root);
  if (problem) return problem;
  try {
    return parseSchema([...texts]);
  } catch (error) {
    return `is not a valid Avro schema: ${JSON.stringify(messageOf(error).slice(0, MAX_COMPLAINT_LENGTH))}`;
  }
}
