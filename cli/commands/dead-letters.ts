import { isUtf8 } from 'node:buffer';
import { createFolder, withFold } from '../../auditor/fold.js';
import { placeOf } from '../../changelog/dead-letter.js';
import type { Input, Pipeline } from '../../changelog/pipeline.js';
import { isSession } from '../../changelog/window.js';
import { explainInputFault } from '../../connector/partitions.js';
import { replay, type CatchUp, type Replayed } from '../../connector/replay.js';
import { Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { closeLetters, openLetters, readLetters, type StoredLetter } from '../../store/ledger/dead-letters.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { spoilUnits } from '../../store/ledger/units.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { harmless, print } from '../output.js';

const SHOWN_BYTES = 300;

/** Bytes that are not UTF-8 are given exactly in a second member. */
function bytesAs(name: string, bytes: Buffer | null): object {
  return { [name]: bytes?.toString() ?? null, ...(bytes && !isUtf8(bytes) && { [`${name}_base64`]: bytes.toString('base64') }) };
}

function toJson({ id, partition, offset, timestamp, column, reason, key, value, rejectedAt }: StoredLetter): string {
  const times = { timestamp: timestamp > 0 ? timestamp : null, rejected_at: new Date(rejectedAt) };
  return JSON.stringify({ id, partition, offset, column, reason, ...bytesAs('key', key), ...bytesAs('value', value), ...times });
}

function describe(letter: StoredLetter, { kind }: Input): string[] {
  const shown = (bytes: Buffer): string => bytes.toString('utf8', 0, SHOWN_BYTES) + (bytes.length > SHOWN_BYTES ? '…' : '');
  const { key, value, reason } = letter;
  const parts = [...(key ? [`  key    ${shown(key)}`] : []), `  value  ${value ? shown(value) : 'none: a tombstone'}`];
  return [`#${letter.id}, ${placeOf(letter, kind)}: ${reason}`, ...parts].map(harmless);
}

export interface DeadLetterOptions {
  readonly json?: boolean;
  readonly replay?: boolean;
  readonly discard?: boolean;
  readonly id?: readonly number[];
}

async function list({ stores }: Context, { name, from }: Pipeline, { json, id }: DeadLetterOptions): Promise<void> {
  const postgres = await stores.ledger();
  const entry = await requireEntry(postgres, name);
  const pages = await openLetters(postgres, entry, id);
  if (pages.length === 0 && !json) await print(`${name} has no dead letters.`);
  for (const page of pages) {
    const letters = await readLetters(postgres, entry, page);
    if (!(await print(letters.flatMap((letter) => (json ? toJson(letter) : describe(letter, from)))))) break;
  }
}

async function discard({ stores }: Context, { name }: Pipeline, { json, id }: DeadLetterOptions): Promise<void> {
  const postgres = await stores.ledger();
  const entry = await requireEntry(postgres, name);
  const discarded = await closeLetters(postgres, entry, (await openLetters(postgres, entry, id)).flat(), 'discarded');
  await print(
    json ? JSON.stringify({ pipeline: name, discarded }) : `Discarded ${counted(discarded, 'dead letter')} of ${name}.`,
  );
}

export async function replayLetters(context: Context, pipeline: Pipeline, ids?: readonly number[]): Promise<Replayed> {
  const { stores } = context;
  const [source, log] = [await context.source(pipeline), context.log.child({ pipeline: pipeline.name })];
  const catchUp: CatchUp = (entry, transact, to) => createFolder(entry, source, log).advance(transact, to);
  try {
    const postgres = await stores.ledger();
    return await withFold(postgres, pipeline.name, log, async () => {
      // A repair of sessions must see all that has entered the fold since its audit.
      if (isSession(pipeline.window)) await spoilUnits(postgres, await requireEntry(postgres, pipeline.name));
      return replay({ stores, source, catchUp, log }, pipeline, ids);
    });
  } catch (error) {
    throw explainInputFault(error, pipeline, source);
  }
}

async function replayAll(context: Context, pipeline: Pipeline, { json, id }: DeadLetterOptions): Promise<void> {
  const { name } = pipeline;
  const done = await replayLetters(context, pipeline, id);
  const sentences = [
    `Replayed ${counted(done.replayed, 'dead letter')} of ${name}.`,
    done.superseded > 0 && `Closed ${done.superseded} that later records had superseded.`,
    done.open > 0 && `${done.open} could not be applied: "trueup dead-letters ${name}" says why.`,
  ];
  await print(json ? JSON.stringify({ pipeline: name, ...done }) : sentences.filter(Boolean).join(' '));
}

async function checkIds({ stores }: Context, name: string, ids: readonly number[]): Promise<void> {
  const postgres = await stores.ledger();
  const open = (await openLetters(postgres, await requireEntry(postgres, name), ids)).flat();
  const unknown = ids.find((id) => !open.includes(id));
  if (unknown !== undefined)
    throw new Refusal(`No open dead letter has the id ${unknown}. "trueup dead-letters ${name}" lists them.`);
}

export function deadLetters(context: Context, name: string, options: DeadLetterOptions): Promise<Exit> {
  return inTurn(context, [name], async (pipeline) => {
    if (options.id) await checkIds(context, name, options.id);
    await (options.replay ? replayAll : options.discard ? discard : list)(context, pipeline, options);
  });
}
