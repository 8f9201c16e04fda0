/** From a schema's text to an AvroType. avsc checks it and resolves its names. */
import avsc from 'avsc';
import type { Attributes, AvroField, AvroType } from '../../changelog/avro/schema.js';

const { Type, types } = avsc;
const DEFINING = new Set<unknown>(['record', 'error', 'enum', 'fixed', 'array', 'map']);
const PRIMITIVES = new Set<unknown>(['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string']);

/** Java writes names that avsc refuses: with letters beyond ASCII, and namespaces with dashes or a leading digit. */
function tame(name: unknown): string | undefined {
  if (typeof name !== 'string' || PRIMITIVES.has(name)) return name === null ? '' : (name as string | undefined);
  return name.replace(/[^.]+/g, (part) => `_${part.replace(/[^A-Za-z\d]/g, (other) => `_${other.charCodeAt(0)}_`)}`);
}

/** Just the layout. Defaults are no part of it, and avsc refuses some that Java and the registries take. */
function layoutOf({ type, name, namespace, fields, symbols, size, items, values }: Attributes): object {
  if (!DEFINING.has(type)) return { type };
  return {
    ...{ type, size, items, values, name: tame(name), namespace: tame(namespace) },
    fields: Array.isArray(fields) && fields.map((field: Attributes) => ({ name: tame(field.name), type: field.type })),
    symbols: Array.isArray(symbols) && symbols.map(tame),
  };
}

function convert(root: avsc.Type, written: ReadonlyMap<avsc.Type, Attributes>): AvroType {
  const records = new Map<avsc.Type, AvroType>();
  function visit(type: avsc.Type): AvroType {
    const attributes = written.get(type) ?? {};
    if (type instanceof types.WrappedUnionType) return { kind: 'union', branches: type.types.map(visit), attributes };
    if (type instanceof types.ArrayType) return { kind: 'array', items: visit(type.itemsType), attributes };
    if (type instanceof types.MapType) return { kind: 'map', items: visit(type.valuesType as avsc.Type), attributes };
    if (type instanceof types.FixedType) return { kind: 'fixed', size: type.size, attributes };
    if (type instanceof types.EnumType) return { kind: 'enum', symbols: attributes.symbols as string[], attributes };
    if (!(type instanceof types.RecordType)) return { kind: type.typeName as 'null', attributes };
    const known = records.get(type);
    if (known) return known;
    const fields: AvroField[] = [];
    const record: AvroType = { kind: 'record', fields, attributes };
    records.set(type, record);
    (attributes.fields as AvroField[]).forEach(({ name }, f) => fields.push({ name, type: visit(type.fields[f].type) }));
    return record;
  }
  return visit(root);
}

/** The schema is the last text, and each text may use the names that those before it define. Throws if one is no schema. */
export function parseSchema(texts: readonly string[]): AvroType {
  const written = new Map<avsc.Type, Attributes>();
  let prepared: unknown;
  const typeHook: avsc.ForSchemaOptions['typeHook'] = (given, options) => {
    const schema: unknown = given;
    const isPrepared = schema === prepared;
    prepared = undefined;
    if (isPrepared || Array.isArray(schema)) return undefined;
    if (typeof schema === 'string') return Type.forSchema((prepared = tame(schema)) as string, options);
    const attributes = schema as Attributes;
    if (!DEFINING.has(attributes.type) && !PRIMITIVES.has(attributes.type))
      return Type.forSchema(attributes.type as string, options);
    const type = Type.forSchema((prepared = layoutOf(attributes)) as avsc.Schema, options);
    written.set(type, attributes);
    return type;
  };
  const registry = {};
  const parsed = texts.map((text) => Type.forSchema(JSON.parse(text) as avsc.Schema, { registry, typeHook, wrapUnions: true }));
  return convert(parsed[parsed.length - 1], written);
}
