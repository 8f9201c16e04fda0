/** Debezium's stand-ins for a value that Postgres did not send, since it is stored out of line (TOAST) and did not change. */
import { Bytes, equalBytes } from '../bytes.js';
import { ARRAY, ESCAPED, OBJECT, PLAIN, type Tokens } from '../json/tokens.js';

const TEXT = '__debezium_unavailable_value';
const BYTES = Buffer.from(TEXT);
const BASE64 = BYTES.toString('base64');
const UUID = 'b68a35a7-17ad-35b3-af2a-ae46edb4545a';
const HSTORE = JSON.stringify({ [TEXT]: TEXT });

const AS_TEXT = new Bytes(BYTES);
const AS_BASE64 = new Bytes(Buffer.from(BASE64));
/** By default an hstore is sent as JSON inside a string. */
const AS_HSTORE_TEXT = new Bytes(Buffer.from(JSON.stringify(HSTORE).slice(1, -1)));
const CONTAINERS = new Set([HSTORE, ...[[TEXT], [BASE64], [UUID], [...BYTES]].map((array) => JSON.stringify(array))]);

const [TEXT_LENGTH, BASE64_LENGTH] = [TEXT.length, BASE64.length];
/** With room for a writer's spaces and line breaks. */
const LONGEST_CONTAINER = 1000;
/** How the first item or name of one begins. */
const CONTAINER_START = /^.\s*(?:"__d|"X19|"b68|95)/;
const START_LENGTH = 40;
/** Postgres moves no value out of line that is about as short as the pointer to it. */
const LONGEST_KEPT_IN_LINE = 20;

/** For a string with no escape. */
export function mayBePlaceholder(length: number): boolean {
  return length === TEXT_LENGTH || length === BASE64_LENGTH;
}

function isContainer({ u8 }: Bytes, start: number, end: number): boolean {
  if (end - start <= TEXT_LENGTH || end - start > LONGEST_CONTAINER) return false;
  if (!CONTAINER_START.test(u8.toString('latin1', start, Math.min(end, start + START_LENGTH)))) return false;
  return CONTAINERS.has(JSON.stringify(JSON.parse(u8.toString('utf8', start, end))));
}

/** Flattened rows keep them too. */
export function isPlaceholder({ kinds, starts, ends }: Tokens, bytes: Bytes, slot: number): boolean {
  const kind = kinds[slot];
  if (kind === ARRAY || kind === OBJECT) return isContainer(bytes, starts[slot], ends[slot]);
  if (kind !== PLAIN && kind !== ESCAPED) return false;
  const length = ends[slot] - starts[slot];
  const { u8, view } = kind === ESCAPED ? AS_HSTORE_TEXT : length === TEXT_LENGTH ? AS_TEXT : AS_BASE64;
  return length === u8.length && equalBytes(view, 0, bytes.view, starts[slot], length);
}

/** Whether an old row has the value that a placeholder stands for. A partial one has null or a default for what it lacks. */
export function isRealValue(tokens: Tokens, bytes: Bytes, slot: number): boolean {
  const isLongEnough = tokens.ends[slot] - tokens.starts[slot] > LONGEST_KEPT_IN_LINE;
  return tokens.kinds[slot] >= OBJECT && isLongEnough && !isPlaceholder(tokens, bytes, slot);
}
