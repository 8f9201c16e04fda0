/** A draft as the lines of a pipeline's settings. */
import { INTERNAL_COLUMNS } from '../../changelog/layout.js';
import type { Engine, Input } from '../../changelog/pipeline.js';
import type { Draft, DraftWindow, Noted } from '../../changelog/sample/draft.js';
import { spellFormat, yamlList, yamlName, yamlText } from '../../changelog/sample/settings.js';
import { spellSpan } from '../../runtime/words.js';
import { REVISIONS_COLUMN, STATE_COLUMN } from '../../store/windows-view.js';
import { judgeColumnName, wholeOf } from '../config/names.js';
import { harmless } from '../output.js';

export const GUESS = 'GUESS';
const WIDTH = 110;

export const indented = (lines: readonly string[], by = '  '): string[] => lines.map((line) => line && by + line);

/** Names and values from the data go into comments too, and must not end one. */
const oneLine = (text: string): string => harmless(text).replace(/[\p{Zl}\p{Zp}\p{Cs}\ufeff\ufffe\uffff]/gu, '\ufffd');

export function comment(text: string): string[] {
  return (oneLine(text).match(new RegExp(`\\S.{0,${WIDTH}}(?= |$)|\\S+`, 'g')) ?? []).map((line) => `# ${line}`);
}

function setting<T>(name: string, { value, why, isGuess }: Noted<T>, spell: (value: T) => string): string[] {
  return [...comment(isGuess ? `${GUESS}: ${why}` : why), `${name}: ${spell(value)}`];
}

const spellType = (type: string): string => (/^[\w (),<>`]+$/.test(type) ? type : yamlText(type));

/** Other names in the table for the fields whose own no column may have, on whichever engine. */
function renames({ columns, window }: Draft): string[] {
  const taken = new Set(columns.map(({ name }) => name));
  const internal = [...INTERNAL_COLUMNS, ...(window ? [STATE_COLUMN, REVISIONS_COLUMN] : [])];
  return columns.flatMap(({ name }) => {
    const isPart = taken.has(wholeOf(name) ?? '');
    if (!isPart && !internal.includes(name) && !judgeColumnName(name, 'postgres')) return [];
    let other = `field_${name.replace(/\W/g, '_').replace(/^_+/, '').slice(0, 40)}`;
    while (taken.has(other)) other += '_';
    taken.add(other);
    return `${yamlName(name)}: ${other}`;
  });
}

function windowLines({ start, end, ...rest }: DraftWindow): string[] {
  const lines = (['size', 'slide', 'lateness', 'merging'] as const).flatMap((name) => {
    if (!rest[name]) return [];
    const { value, why, isGuess } = rest[name];
    return `${name}: ${typeof value === 'number' ? spellSpan(value) : value}${isGuess ? ` # ${GUESS}: ${why}` : ''}`;
  });
  return [
    'window:',
    ...indented([`start: ${yamlText(start)}`, ...(end === undefined ? [] : [`end: ${yamlText(end)}`]), ...lines]),
  ];
}

export function spellInput(from: Input): string {
  return `{ ${from.kind}: ${yamlText(from.kind === 'topic' ? from.topic : from.path)}${'start' in from ? ', start: earliest' : ''} }`;
}

export function renderPipeline(name: string, from: Input, draft: Draft, engine: Engine): string[] {
  const columns = draft.columns.map(({ name, type, guess }) => {
    const mark = guess === undefined ? '' : ` # ${GUESS}${guess && `: ${oneLine(guess)}`}`;
    return `${yamlName(name)}: ${spellType(type)}${mark}`;
  });
  const readings = draft.columns.flatMap(({ name, as }) => (as ? `${yamlName(name)}: { as: ${as} }` : []));
  const renamed = renames(draft).join(', ');
  const lines = [
    ...draft.notes.flatMap(comment),
    ...('start' in from ? comment(`${GUESS}: The topic's beginning has expired. start accepts that its rows are missing.`) : []),
    `from: ${spellInput(from)}`,
    ...setting('format', draft.format, spellFormat),
    ...setting('changelog', draft.changelog, String),
    ...setting('key', draft.key, yamlList),
    ...(draft.sum ? setting('sum', draft.sum, yamlList) : []),
    ...(draft.window ? windowLines(draft.window) : []),
    'columns:',
    ...indented(columns),
    ...(readings.length > 0 ? ['read:', ...indented(readings)] : []),
    `into: { engine: ${engine}, table: ${yamlText(name.replace(/\W/g, '_'))}${renamed && `, rename: { ${renamed} }`} }`,
    ...(draft.onTruncate ? setting('on_truncate', draft.onTruncate, String) : []),
  ];
  return [`${yamlName(name)}:`, ...indented(lines)];
}
