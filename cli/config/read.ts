/** From a pipeline's `columns` and `read` to its columns, with the checks that span the two. */
import { isNested, typeName, type ColumnType, type ScalarType } from '../../changelog/column-type.js';
import type { Column } from '../../changelog/pipeline.js';
import { ENCODINGS, FITS, suits, type Reading } from '../../changelog/reading/reading.js';
import { isZone } from '../../changelog/reading/zone.js';
import { listed, nearest, under, type Report } from './problems.js';
import type { PipelineSettings } from './schema.js';

const TEXT_FORMATS: readonly string[] = ['flink-print', 'action-csv', 'change-csv'];

/** The scalars that a user's reading reaches: all but the keys of maps. */
function valuesIn(type: ColumnType): ScalarType[] {
  if (!isNested(type)) return [type];
  if (type.kind === 'row') return type.fields.flatMap((field) => valuesIn(field.type));
  return valuesIn(type.kind === 'array' ? type.item : type.value);
}

/** The known name that was probably meant, in any letter case. */
function meantBy(name: string, known: readonly string[]): string | undefined {
  const lower = known.map((it) => it.toLowerCase());
  const meant = nearest(name, lower);
  return meant === undefined ? undefined : known[lower.indexOf(meant)];
}

function checkEncoding({ as, scale }: Reading, type: ColumnType, format: string, report: Report): void {
  if (scale !== undefined && as !== 'base64-decimal') report(['scale'], 'is only for as: base64-decimal. Set that, or remove it');
  if (as === undefined) return;
  const values = valuesIn(type);
  const suited = values.filter((value) => suits(as, value));
  if (suited.length === 0) {
    const others = ENCODINGS.filter((other) => values.some((value) => suits(other, value)));
    const fix = others.length > 0 ? `Use ${listed(others, 'or')}, or declare another type` : 'Remove it, or declare another type';
    report(['as'], `is ${as}, which does not suit ${typeName(type)}. ${fix}`);
  } else if (suited.some(({ kind }) => kind !== suited[0].kind)) {
    const names = listed([...new Set(suited.map(typeName))], 'and');
    report(['as'], `would apply to fields of ${names} alike. Give the field a column of its own, with read.path`);
  } else if (as === 'windows-1252' && !TEXT_FORMATS.includes(format)) {
    report(['as'], `is only for ${listed(TEXT_FORMATS, 'and')}: the text of ${format} is UTF-8. Remove it`);
  } else if (as === 'json' && TEXT_FORMATS.includes(format)) {
    report(['as'], `is json, but a field of ${format} is text already. Remove it`);
  }
}

function checkZone(zone: string, type: ColumnType, report: Report): void {
  if (!valuesIn(type).some((value) => suits('zone', value))) {
    report(['zone'], `is only for a TIMESTAMP_LTZ, and the column is ${typeName(type)}. Declare it so, or remove the zone`);
  } else if (!isZone(zone)) {
    const known = ['UTC', ...Intl.supportedValuesOf('timeZone')];
    const meant =
      known.find((it) => it.toLowerCase().split('/').at(-1) === zone.toLowerCase()) ??
      (zone.includes('/') && meantBy(zone, known));
    const fix = meant ? `Did you mean ${meant}?` : 'Use a name such as Europe/Berlin or UTC, or an offset such as "+01:00"';
    report(['zone'], `is ${JSON.stringify(zone)}, which is not a zone. ${fix}`);
  }
}

function checkFits(fits: NonNullable<Reading['fit']>, type: ColumnType, report: Report): void {
  const useful = FITS.filter((fit) => valuesIn(type).some((value) => suits(fit, value)));
  const fix = useful.length > 0 ? `Use ${listed(useful, 'or')}, or remove it` : 'Remove it';
  if (fits.length === 0) report(['fit'], `is empty. ${fix}`);
  for (const fit of fits)
    if (!useful.includes(fit)) report(['fit'], `has ${fit}, which does nothing for ${typeName(type)}. ${fix}`);
}

function checkPath(path: readonly string[], format: string, report: Report): void {
  // In the CSV formats it is the column's name in a header.
  if (format === 'flink-print') report(['path'], `needs named fields, and ${format} has its columns in order. Remove it`);
  else if (path.includes('')) report(['path'], 'has an empty step. Write it like address.city, or as a list if a name has a dot');
}

export function columnsOf(
  { columns, read, format }: Pick<PipelineSettings, 'columns' | 'read' | 'format'>,
  report: Report,
): Column[] {
  const formatName = typeof format === 'string' ? format : format.type;
  for (const name of read?.keys() ?? []) {
    if (columns.has(name)) continue;
    const meant = meantBy(name, [...columns.keys()]);
    report(
      ['read', name],
      `is not a column. ${meant === undefined ? 'Add it to columns' : `Did you mean ${JSON.stringify(meant)}?`}`,
    );
  }
  return [...columns].map(([name, type]) => {
    const given = read?.get(name);
    if (!given) return { name, type };
    const { path, fit, ...rest } = given;
    const steps = typeof path === 'string' ? path.split('.') : path;
    const reading = { ...rest, ...(steps && { path: steps }), ...(fit && { fit: [fit].flat() }) };
    const within = under(report, 'read', name);
    checkEncoding(reading, type, formatName, within);
    if (reading.zone !== undefined) checkZone(reading.zone, type, within);
    if (reading.fit) checkFits(reading.fit, type, within);
    if (steps) checkPath(steps, formatName, within);
    return { name, type, read: reading };
  });
}
