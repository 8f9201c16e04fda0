/**
 * The configuration's schema for editors. zod's own export will not do: it knows no Map, and the settings are read as text with
 * `${VAR}` replaced, while an editor sees the variable, and takes 123 for a number. Editors resolve aliases and `<<` themselves.
 */
import * as z from 'zod';
import { childrenOf, formsOf, type Schema } from '../cli/config/outline.js';
import { CONFIGURATION } from '../cli/config/schema.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const matching = (pattern: RegExp): JsonSchema => ({ type: 'string', pattern: pattern.source });

const VARIABLE = matching(/\$\{[A-Za-z_]\w*\}/);
const QUOTED_NUMBER = matching(/^-?[\d.]+([eE][+-]?\d+)?$/);
const QUOTED_BOOLEAN = matching(/^(true|false)$/);

const takes = (schema: Schema, value: unknown): boolean => z.safeParse(schema, value).success;

const isCollection = (form: Schema): boolean => form instanceof z.ZodArray || childrenOf(form).size > 0;

/** What a setting converts or refines cannot be read from its schema, so the setting is asked whether it takes a sample. */
function spellingsOf(form: Schema, setting: Schema): JsonSchema[] {
  if (form instanceof z.ZodArray) {
    return [{ type: 'array', items: schemaOf(form.element), ...(!takes(setting, []) && { minItems: 1 }) }];
  }
  if (form instanceof z.ZodMap) return [{ type: 'object', additionalProperties: schemaOf(form.valueType), minProperties: 1 }];
  if (form instanceof z.ZodObject) {
    const children = [...childrenOf(form)];
    const properties = Object.fromEntries(children.map(([name, child]) => [name, schemaOf(child)]));
    const required = children.filter(([, child]) => !takes(child, undefined)).map(([name]) => name);
    return [{ type: 'object', properties, required, additionalProperties: false }];
  }
  if (form instanceof z.ZodEnum) {
    const choices = form.options.flatMap((it) => [String(it), String(it).toUpperCase()]);
    return [{ type: 'string', enum: choices.filter((it) => takes(setting, it)) }];
  }
  const own: JsonSchema = z.toJSONSchema(form, { io: 'input', target: 'draft-7' });
  for (const keyword of ['$schema', 'description', 'format']) delete own[keyword];
  if (form instanceof z.ZodBoolean) return [own, QUOTED_BOOLEAN];
  if (form instanceof z.ZodNumber) return [own, QUOTED_NUMBER];
  const numbers: JsonSchema[] = takes(setting, '1'.repeat(20))
    ? [{ type: 'number' }]
    : takes(setting, '0')
      ? [{ enum: [0, '0'] }]
      : [];
  return [own, ...numbers, ...(takes(setting, 'true') ? [{ type: 'boolean' as const }] : [])];
}

function defaultOf(setting: Schema): unknown {
  const value: unknown =
    setting instanceof z.ZodDefault || setting instanceof z.ZodPrefault ? setting.def.defaultValue : undefined;
  return typeof value === 'object' ? undefined : value;
}

function schemaOf(setting: Schema): JsonSchema {
  const forms = formsOf(setting);
  const spellings = [...forms.flatMap((form) => spellingsOf(form, setting)), ...(forms.every(isCollection) ? [] : [VARIABLE])];
  return {
    description: z.globalRegistry.get(setting)?.description,
    default: defaultOf(setting),
    ...(spellings.length === 1 ? spellings[0] : { anyOf: spellings }),
  };
}

/** Draft 7, which every editor reads. It has none of the checks that span settings. */
export function configurationSchema(): string {
  return `${JSON.stringify({ $schema: 'http://json-schema.org/draft-07/schema#', ...schemaOf(CONFIGURATION) }, null, 1)}\n`;
}
