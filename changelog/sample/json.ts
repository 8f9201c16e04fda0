/** Tells a JSON message's envelope by the decoders' own table, and finds its rows. */
import { unlessBad } from '../bad-record.js';
import { afterByteOrderMark } from '../byte-order-mark.js';
import { Bytes } from '../bytes.js';
import { CDC_TYPES } from '../format.js';
import { envelopeOf } from '../formats/envelopes.js';
import { readTree, type JsonTree } from '../json/tree.js';

export type JsonType = (typeof CDC_TYPES)[number] | 'tuple-json' | 'json';
export type Fields = ReadonlyMap<string, JsonTree>;

const NONE: Fields = new Map();
const ENVELOPES = CDC_TYPES.map((type) => ({ type, ...envelopeOf({ type }) }));

export function parseJson(bytes: Buffer | null): JsonTree | undefined {
  return bytes ? unlessBad(() => readTree(new Bytes(bytes), afterByteOrderMark(bytes, 0, bytes.length))) : undefined;
}

export const fieldsOf = (tree: JsonTree | undefined): Fields => (tree?.kind === 'object' ? new Map(tree.fields) : NONE);
export const itemsOf = (tree: JsonTree | undefined): readonly JsonTree[] => (tree?.kind === 'array' ? tree.items : []);
export const textOf = (tree: JsonTree | undefined): string | undefined =>
  tree && 'text' in tree && tree.kind !== 'null' ? tree.text : undefined;

/** A message without Kafka Connect's wrapper, and the schema that came in it. */
export function unwrap(tree: JsonTree): { payload: JsonTree; schema?: JsonTree } {
  const fields = fieldsOf(tree);
  const [payload, schema] = [fields.get('payload'), fields.get('schema')];
  // A lone payload of any other kind is a row's own column, and the decoder takes it so once it is declared.
  const isWrapped = payload && fields.size === (schema ? 2 : 1) && ['object', 'null'].includes((schema ?? payload).kind);
  return isWrapped ? { payload, schema } : { payload: tree };
}

function tupleOf(tree: JsonTree): readonly (JsonTree | undefined)[] {
  const fields = fieldsOf(tree);
  return fields.size === 2 ? [fields.get('f0'), fields.get('f1')] : itemsOf(tree);
}

/** 'notice' is a message with no row, such as one about DDL, which does not tell its producer. */
export function jsonTypeOf(tree: JsonTree): JsonType | 'notice' | undefined {
  const [flag, row, ...more] = tupleOf(tree);
  if (/^(true|false)$/.test(textOf(flag) ?? '') && row?.kind === 'object' && more.length === 0) return 'tuple-json';
  if (tree.kind !== 'object') return tree.kind === 'null' ? 'notice' : undefined;
  const fields = fieldsOf(tree);
  const kindOf = (name: string | undefined): string | undefined => fields.get(name ?? '')?.kind;
  let isNotice = false;
  for (const { type, op, images, notice } of ENVELOPES) {
    const action = op?.actions.get(textOf(fields.get(op.field)) ?? '');
    const holder = images?.areListed ? 'array' : 'object';
    const hasRow = kindOf(images?.after) === holder || kindOf(images?.before) === holder;
    if (action && (hasRow || (images?.before && kindOf(images.before) === 'null'))) return type;
    isNotice ||= (action === 'skip' || action === 'truncate') && ['source', 'database', 'table'].some((name) => fields.has(name));
    isNotice ||= notice?.((name) => (fields.has(name) ? (textOf(fields.get(name)) ?? '') : undefined)) !== undefined;
  }
  const opless = ENVELOPES.find(({ mayLackOp, images }) => {
    const kinds = [kindOf(images?.before), kindOf(images?.after)];
    return mayLackOp && kinds.includes('object') && kinds.every((kind) => kind === 'object' || kind === 'null');
  });
  return opless?.type ?? (isNotice ? 'notice' : 'json');
}

/** The fields in which a format keeps its rows. A flat row has none. */
export function imageFields(type: JsonType): string[] {
  const { images } = envelopeOf(type === 'tuple-json' ? { type, trueMeans: 'add' } : { type });
  return [images?.after, images?.before, images?.changed].filter((name) => name !== undefined);
}

/** A message's rows, old and new. */
export function rowsOf(tree: JsonTree, type: JsonType): JsonTree[] {
  const fields = fieldsOf(tree);
  const images =
    type === 'json' ? [tree] : type === 'tuple-json' ? [tupleOf(tree)[1]] : imageFields(type).map((it) => fields.get(it));
  return images.flatMap((image) => (image?.kind === 'object' ? [image] : itemsOf(image).filter(({ kind }) => kind === 'object')));
}
