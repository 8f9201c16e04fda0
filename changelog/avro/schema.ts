/** A writer's schema with its names resolved. A recursive record holds itself. */

/** What a schema says of a type beyond its layout, such as `logicalType`, `scale` and `connect.name`. */
export type Attributes = Readonly<Record<string, unknown>>;

export interface AvroField {
  readonly name: string;
  readonly type: AvroType;
}

export type AvroType = { readonly attributes: Attributes } & (
  | { readonly kind: 'null' | 'boolean' | 'int' | 'long' | 'float' | 'double' | 'bytes' | 'string' }
  | { readonly kind: 'fixed'; readonly size: number }
  | { readonly kind: 'enum'; readonly symbols: readonly string[] }
  | { readonly kind: 'array' | 'map'; readonly items: AvroType }
  | { readonly kind: 'record'; readonly fields: readonly AvroField[] }
  | { readonly kind: 'union'; readonly branches: readonly AvroType[] }
);

/** A registry's number for a schema, or its GUID. */
export type SchemaId = number | string;

/** By id, a schema, or else why there is none, in words that follow "has the schema id 7, which". */
export type Schemas = ReadonlyMap<SchemaId, AvroType | string>;
