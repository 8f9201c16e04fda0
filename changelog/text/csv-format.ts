/** action-csv and change-csv. */
import { BadRecord } from '../bad-record.js';
import type { Meaning } from '../format.js';
import type { Definition } from '../pipeline.js';
import { headedLayout, plainLayouts, type Layout } from './csv-layout.js';
import { actionOf, beginsWithAction, headerOf, isFiller, laterHeaderOf, textsOf } from './csv-lines.js';
import { csvValue, isNull, isZero } from './csv-values.js';
import { MAX_FIELDS, separatorOf, splitCsv, type Field } from './csv.js';
import { fieldName, type Orders } from './orders.js';
import { changeOf, envelope, type LineReader } from './row-text.js';

const EMPTY: Field = { text: '', isQuoted: false };

const placesIn = ({ slots }: Layout): string => JSON.stringify(slots.map((slot) => slot?.name));

export function csvReader(format: Orders, definition: Definition): LineReader {
  const isByKey = definition.changelog !== 'retract';
  const columns = definition.columns.map(fieldName);
  const plain = plainLayouts(format, definition);
  const isPlain = (layout: Layout): boolean => plain.some((it) => placesIn(it) === placesIn(layout) && it.old === layout.old);
  let last: { header: string; layouts: Layout[] } | undefined;

  function layoutsUnder(header: string | undefined): Layout[] {
    if (header === undefined) return plain;
    if (last?.header === header) return last.layouts;
    const layout = headedLayout(textsOf(header), format, definition);
    // Lines may gain a column under the header that they had.
    last = { header, layouts: isPlain(layout) ? plain : [layout] };
    return last.layouts;
  }

  /** A topic's messages are each on their own, so a header among them cannot change how the others are read. */
  function checkLoneHeader(names: string[]): void {
    if (isPlain(headedLayout(names, format, definition))) return;
    throw new BadRecord(
      "is a header that differs from the columns, in whose order a topic's records are read. Make columns match it",
    );
  }

  function fitting(layouts: Layout[], fields: Field[], action: Meaning): Layout {
    const filled = fields.findLastIndex(({ text }) => text !== '') + 1;
    const exact = layouts.find(({ slots }) => slots.length === fields.length);
    const layout = exact ?? layouts.find(({ slots }) => slots.length <= fields.length && slots.length >= filled);
    if (layout && fields.length < MAX_FIELDS) return layout;
    const { slots } = layouts[0];
    const endsWithKey = fields.length === slots.findLastIndex((slot) => slot?.isKey) + 1;
    const isRemoval = isByKey && action === 'retract' && !(format.type === 'change-csv' && format.retractMeans === 'update');
    if (isRemoval && endsWithKey) return layouts[0];
    const names = slots.map((slot) => slot?.name ?? 'the action').join(', ');
    const fix = filled > slots.length ? '. Put a value that holds the separator in quotes, or add the missing column' : '';
    throw new BadRecord(`has ${fields.length} fields, not ${slots.length}: ${names}${fix}`);
  }

  return (text, line, header) => {
    const isActionFirst = beginsWithAction(text);
    if (!isActionFirst) {
      if (isFiller(text)) return undefined;
      // A file's headers do not come this far.
      const names = definition.input === 'file' ? undefined : (line.isFirst ? headerOf : laterHeaderOf)(text, columns);
      if (names) return void checkLoneHeader(names);
    }
    const layouts = layoutsUnder(header);
    const separator = separatorOf(isActionFirst ? text : (header ?? text));
    const fields = splitCsv(text, separator);
    const word = (fields[layouts[0].action] ?? EMPTY).text;
    const action = actionOf(word);
    if (!action) throw new BadRecord(`has the action ${JSON.stringify(word.slice(0, 60))}, which is not ADD or RETRACT`);
    const layout = fitting(layouts, fields, action);

    const rowWithout = (unused: number | undefined, isKeyOnly = false): string => {
      let row = '';
      layout.slots.forEach((slot, place) => {
        if (!slot || place === unused || (isKeyOnly && !slot.isKey)) return;
        row += `${row && ','}${slot.label}${csvValue(fields[place], slot.column, separator, line)}`;
      });
      return `{${row}}`;
    };
    if (format.type !== 'change-csv' || layout.old === undefined || layout.new === undefined) {
      return changeOf(action, rowWithout(undefined, isByKey && action === 'retract'));
    }
    const column = layout.slots[layout.new]?.column;
    if (action === 'retract' && (format.retractMeans === 'remove' || isNull(fields[layout.new], column))) {
      return changeOf('retract', rowWithout(layout.new, isByKey));
    }
    // Producers write null or 0 for the old value of a key that is new.
    const old = fields[layout.old];
    const isNew = action === 'add' && (isNull(old, column) || isZero(old.text));
    // Under delta a line with an old value is an update too: its new one is a whole result, which must not be added.
    if (definition.changelog === 'upsert' || isNew) return changeOf('add', rowWithout(layout.old));
    return envelope(rowWithout(layout.new), rowWithout(layout.old), 'u');
  };
}
