/** A writer's schema as Kafka Connect would describe it, so that logical types have one meaning in Avro and in JSON. */
import { countOf, isBinaryUuid, scaleOf } from './logical.js';
import type { AvroType } from './schema.js';

/** What a value of the type may be, null aside. */
export function branchesOf(type: AvroType): readonly AvroType[] {
  return type.kind === 'union' ? type.branches.filter(({ kind }) => kind !== 'null') : [type];
}

function baseOf(type: AvroType): string {
  if (type.kind === 'enum' || isBinaryUuid(type)) return 'string';
  return type.kind === 'fixed' ? 'bytes' : type.kind;
}

function logicalOf(type: AvroType): { name: unknown; parameters?: unknown } {
  const scale = scaleOf(type);
  if (scale !== undefined) return { name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale } };
  const { 'connect.name': name, 'connect.parameters': parameters } = type.attributes;
  return { name: countOf(type)?.name ?? name, parameters };
}

/** Its parts are made when they are asked for, since a record may hold itself. */
export function connectSchemaOf(written: AvroType, field?: string): object {
  const branches = branchesOf(written);
  if (branches.length !== 1) {
    // A column has one reading, so the branches spell their own logical types. Only text and bytes could still be mistaken.
    const bases = branches.filter((branch) => scaleOf(branch) === undefined).map(baseOf);
    return { field, type: ['string', 'bytes'].find((base) => bases.includes(base)) };
  }
  const [type] = branches;
  const inner = (): object | undefined => ('items' in type ? connectSchemaOf(type.items) : undefined);
  return {
    field,
    type: baseOf(type),
    ...logicalOf(type),
    get fields() {
      return type.kind === 'record' ? type.fields.map((own) => connectSchemaOf(own.type, own.name)) : undefined;
    },
    get items() {
      return inner();
    },
    get values() {
      return inner();
    },
  };
}
