/** Avro as producers write it. */
import avsc from 'avsc';

export const record = (name: string, fields: Record<string, unknown>) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});

export const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });

export function frame(id: number, datum: Buffer | string): Buffer {
  const head = Buffer.alloc(5);
  head.writeInt32BE(id, 1);
  return Buffer.concat([head, typeof datum === 'string' ? Buffer.from(datum, 'hex') : datum]);
}

export const encode = (schema: unknown, value: unknown): Buffer => avsc.Type.forSchema(schema as avsc.Schema).toBuffer(value);
