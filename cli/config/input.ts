/** The settings that say where records come from and how their values are written: a pipeline's own, or an audit's events. */
import { resolve } from 'node:path';
import * as z from 'zod';
import type { Input } from '../../changelog/pipeline.js';
import { ENCODINGS, FITS } from '../../changelog/reading/reading.js';
import type { Report } from './problems.js';
import { section } from './sections.js';
import { oneOf, start, text, topic } from './values.js';

const fit = oneOf([...FITS]);

export const reading = section({
  as: oneOf([...ENCODINGS])
    .optional()
    .describe('How the value is written, such as epoch-millis'),
  scale: z
    .int('must be a whole number')
    .min(0)
    .max(1000, 'must be at most 1000')
    .optional()
    .describe("The scale of a base64-decimal, if it is not the column's"),
  path: z
    .union([text, z.array(text).min(1)], 'must be fields with dots between them, such as address.city, or a list of fields')
    .optional()
    .describe('The fields that lead from the row to the value, such as address.city'),
  zone: text.optional().describe('The zone of a TIMESTAMP_LTZ that is written with none, such as Europe/Berlin'),
  fit: z
    .union([fit, z.array(fit)], `must be ${FITS.join(', ')}, or a list of them`)
    .optional()
    .describe('Leave to alter a value that does not fit: round, clamp or strip-nul'),
});

export const from = section({
  topic: topic.optional().describe('A Kafka topic'),
  start: start.optional().describe('Where reading begins in the topic: earliest, latest, or a time with its zone'),
  file: text.optional().describe('A file with one message value a line'),
  kcat: text.optional().describe('A dump made by kcat -J'),
});

/** `report` takes paths from this setting down. */
export function inputOf({ topic, start, file, kcat }: z.output<typeof from>, folder: string, report: Report): Input {
  const given = [topic, file, kcat].filter((it) => it !== undefined);
  if (given.length !== 1) report([], 'needs exactly one of topic, file and kcat');
  if (topic !== undefined) return { kind: 'topic', topic, ...(start !== undefined && { start }) };
  if (start !== undefined) report(['start'], 'is only for a topic. Remove it: a file is read from its beginning');
  return { kind: kcat === undefined ? 'file' : 'kcat', path: resolve(folder, file ?? kcat ?? '') };
}
