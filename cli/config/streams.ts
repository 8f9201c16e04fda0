/** The options of the format kafka-streams, with the checks that span them and the columns. */
import type { StreamsFormatOptions } from '../../changelog/format.js';
import type { Report } from './problems.js';
import type { FormatOptions, PipelineSettings } from './schema.js';

export function streamsFormatOf(
  { key, value, windowed }: FormatOptions,
  { window }: PipelineSettings,
  report: Report,
): StreamsFormatOptions {
  if (!key || !value) report(['format'], 'must name the serdes. Write { type: kafka-streams, key: string, value: long }, say');
  const times = window && { start: window.start, end: window.end, sizeMs: window.size };
  return {
    type: 'kafka-streams',
    key: key ?? 'string',
    value: value ?? 'string',
    ...(windowed && times && { window: { kind: windowed, ...times } }),
  };
}
