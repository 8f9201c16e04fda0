/** Questions about the schema: which settings lie under which, and what forms they take. */
import * as z from 'zod';
import type { Path } from './problems.js';

export type Schema = z.core.$ZodType;

/** The ways in which a setting may be written, without its defaults and conversions. */
export function formsOf(schema: Schema): Schema[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    return formsOf(schema.unwrap());
  }
  if (schema instanceof z.ZodPipe) return formsOf(schema.in instanceof z.ZodTransform ? schema.out : schema.in);
  return schema instanceof z.ZodUnion ? schema.options.flatMap(formsOf) : [schema];
}

/** The settings directly under one. `*` stands for any name. */
export function childrenOf(schema: Schema): Map<string, Schema> {
  for (const form of formsOf(schema)) {
    if (form instanceof z.ZodObject) return new Map(Object.entries<Schema>(form.shape));
    if (form instanceof z.ZodMap) return new Map([['*', form.valueType]]);
  }
  return new Map();
}

/** The paths of all settings at any depth, such as `pipelines.*.from.topic`. */
export function settingsOf(schema: Schema): string[] {
  return [...childrenOf(schema)].flatMap(([name, child]) => [name, ...settingsOf(child).map((rest) => `${name}.${rest}`)]);
}

export function helpAt(schema: Schema, [step, ...rest]: Path): string | undefined {
  if (step === undefined) return z.globalRegistry.get(schema)?.description;
  const children = childrenOf(schema);
  const child = children.get('*') ?? children.get(String(step));
  return child && helpAt(child, rest);
}
