/** The options of the format kafka-streams, with the checks that span them and the columns. */
import { spellType, type ColumnType } from '../../changelog/column-type.js';
import type { KeyWindow, Serde, StreamsFormatOptions } from '../../changelog/format.js';
import type { Part } from '../../changelog/streams/serdes.js';
import { columnsByPart } from '../../changelog/streams/streams-format.js';
import { listed, type Report } from './problems.js';
import type { FormatOptions, PipelineSettings as Settings } from './schema.js';

const WHOLE = ['integer', 'decimal', 'float', 'string', 'interval'] as const;

/** For the serdes that do not fit every column: the kinds that they fit with no `read.as`, and the type to suggest. */
const FITTING: Partial<Record<Serde, readonly [kinds: readonly ColumnType['kind'][], natural: string]>> = {
  long: [WHOLE, 'BIGINT'],
  integer: [WHOLE, 'INT'],
  short: [WHOLE, 'SMALLINT'],
  double: [['float', 'decimal'], 'DOUBLE'],
  float: [['float'], 'FLOAT'],
  boolean: [['boolean', 'string'], 'BOOLEAN'],
  uuid: [['string'], 'STRING'],
  bytes: [['bytes'], 'BYTES'],
};

function checkTimeColumn(name: string, edge: string, isKey: boolean, { columns, key, read }: Settings, report: Report): void {
  const type = columns.get(name);
  if (!type) return report(['columns'], `needs a column for the window's ${edge}. Add ${name}: TIMESTAMP_LTZ(3)`);
  if (type.kind !== 'timestamp' && !(type.kind === 'integer' && type.bits === 64)) {
    report(['columns', name], `takes the window's ${edge}. Declare it TIMESTAMP_LTZ(3), TIMESTAMP(3) or BIGINT`);
  }
  if (isKey && !key.includes(name)) report(['key'], `lacks ${name}, so windows would overwrite each other. Add it`);
  if (read?.has(name)) report(['read', name], "is for a column that the key's window fills. Remove it");
}

function windowOf(kind: KeyWindow['kind'], settings: Settings, report: Report): KeyWindow {
  const { window, columns } = settings;
  const isSession = kind === 'session';
  const start = window?.start ?? 'window_start';
  const end = window?.end ?? (isSession || columns.has('window_end') ? 'window_end' : undefined);
  const sizeMs = window?.size;
  checkTimeColumn(start, 'start', true, settings, report);
  if (end !== undefined) checkTimeColumn(end, 'end', isSession, settings, report);
  if (end === start) report(['window'], `has ${start} for both its start and its end. Give each a column`);
  if (isSession && sizeMs !== undefined) report(['window', 'size'], 'is not for sessions, whose keys have their ends. Remove it');
  if (!isSession && end !== undefined && sizeMs === undefined) {
    report(
      window ? ['window'] : ['columns', end],
      `needs the window's size, since a key has only its start. Write window: { start: ${start}, end: ${end}, size: 5m }, say`,
    );
  }
  return { kind, start, ...(end !== undefined && { end }), ...(sizeMs !== undefined && { sizeMs }) };
}

function checkPart(part: Part, serde: Serde, names: readonly string[], { columns, read }: Settings, report: Report): void {
  const where = part === 'key' ? 'key' : 'columns';
  if (names.length === 0) return report([where], `has no column for the record's ${part}. Add one`);
  if (serde === 'json') return;
  if (names.length > 1) {
    return report(
      [where],
      `has ${listed(names, 'and')} for the record's ${part}, but the serde ${serde} fills one column. ` +
        `Keep one, or set format.${part}: json if it is an object, or format.windowed if the key has a window`,
    );
  }
  const [name] = names;
  const [type, reading, fitting] = [columns.get(name), read?.get(name), FITTING[serde]];
  if (reading?.path !== undefined) report(['read', name, 'path'], `needs fields, and the serde ${serde} has none. Remove it`);
  if (!type || !fitting || fitting[0].includes(type.kind) || reading?.as) return;
  report(
    ['columns', name],
    `is ${spellType(type)}, which the ${part}'s serde ${serde} does not fill. ` +
      `Declare it ${fitting[1]}, or correct format.${part}, or say how to read it in read.${name}.as`,
  );
}

export function streamsFormatOf(
  { key, value, windowed }: FormatOptions,
  settings: Settings,
  report: Report,
): StreamsFormatOptions {
  const { from, changelog, columns } = settings;
  if (from.file !== undefined) report(['from', 'file'], 'has no keys, which kafka-streams needs. Use a topic, or a kcat dump');
  if (changelog !== 'upsert') report(['changelog'], "must be upsert for kafka-streams: a KTable's latest record for a key wins");
  const window = windowed && windowOf(windowed, settings, report);
  const parts = columnsByPart([...columns.keys()], settings.key, window);
  if (!key || !value) {
    report(['format'], 'must name the serdes. Write { type: kafka-streams, key: string, value: long }, say');
  } else if (settings.key.length > 0) {
    checkPart('key', key, parts.key, settings, report);
    checkPart('value', value, parts.value, settings, report);
  }
  return { type: 'kafka-streams', key: key ?? 'string', value: value ?? 'string', ...(window && { window }) };
}
