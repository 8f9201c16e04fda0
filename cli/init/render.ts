/** A draft as the lines of a pipeline's settings. */
import type { Engine, Input } from '../../changelog/pipeline.js';
import type { Draft, Noted } from '../../changelog/sample/draft.js';
import { spellFormat, yamlList, yamlName, yamlText } from '../../changelog/sample/settings.js';
import { judgeColumnName } from '../config/names.js';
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

/** A field whose name no column may have gets another, on whichever engine. */
function columnNames({ columns }: Draft): Map<string, string> {
  const taken = new Set(columns.map(({ name }) => name));
  const isPart = (name: string): boolean => taken.has(/^(.*)\.(?:null|size)$/s.exec(name)?.[1] ?? '\0');
  return new Map(
    columns.map(({ name }) => {
      if (!judgeColumnName(name, 'postgres') && !isPart(name)) return [name, name];
      let other = `field_${name.replace(/\W/g, '_').replace(/^_+/, '').slice(0, 40)}`;
      while (taken.has(other)) other += '_';
      taken.add(other);
      return [name, other];
    }),
  );
}

export function spellInput(from: Input): string {
  return `{ ${from.kind}: ${yamlText(from.kind === 'topic' ? from.topic : from.path)}${'start' in from ? ', start: earliest' : ''} }`;
}

export function renderPipeline(name: string, from: Input, draft: Draft, engine: Engine): string[] {
  const names = columnNames(draft);
  const nameOf = (field: string): string => names.get(field) ?? field;
  const columns = draft.columns.map(({ name, type, guess }) => {
    const mark = guess === undefined ? '' : ` # ${GUESS}${guess && `: ${oneLine(guess)}`}`;
    return `${yamlName(nameOf(name))}: ${spellType(type)}${mark}`;
  });
  const readings = draft.columns.flatMap(({ name, as }) => {
    const parts = [...(as ? [`as: ${as}`] : []), ...(nameOf(name) === name ? [] : [`path: ${yamlList([name])}`])];
    return parts.length > 0 ? [`${yamlName(nameOf(name))}: { ${parts.join(', ')} }`] : [];
  });
  const lines = [
    ...draft.notes.flatMap(comment),
    ...('start' in from ? comment(`${GUESS}: The topic's beginning has expired. start accepts that its rows are missing.`) : []),
    `from: ${spellInput(from)}`,
    ...setting('format', draft.format, spellFormat),
    ...setting('changelog', draft.changelog, String),
    ...setting('key', draft.key, (key) => yamlList(key.map(nameOf))),
    'columns:',
    ...indented(columns),
    ...(readings.length > 0 ? ['read:', ...indented(readings)] : []),
    `into: { engine: ${engine}, table: ${yamlText(name.replace(/\W/g, '_'))} }`,
  ];
  return [`${yamlName(name)}:`, ...indented(lines)];
}
