/** Formats as a configuration spells them. */
import type { Format, Marks } from '../format.js';

/** A name in YAML, which stays text whatever it holds. */
export function yamlName(name: string): string {
  if (/^[A-Za-z_][\w.-]*$/.test(name) && !/^(?:null|true|false|yes|no|on|off|y|n)$/i.test(name)) return name;
  return JSON.stringify(name).replace(
    /[\x7f-\xa0\u2028\u2029\ufeff-\uffff]/g,
    (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** In a value, unlike a name, ${ would begin a variable. */
export const yamlText = (text: string): string => yamlName(text.replaceAll('${', () => '$${'));

export const yamlList = (texts: readonly string[]): string => `[${texts.map(yamlText).join(', ')}]`;

function spellMarks({ flag, op, weight }: Marks): string[] {
  if (flag) return [`flag: { field: ${yamlText(flag.field)}, true_means: ${flag.trueMeans} }`];
  if (op) return [`op: { field: ${yamlText(op.field)}, add: ${yamlList(op.add)}, retract: ${yamlList(op.retract)} }`];
  return weight ? [`weight: { field: ${yamlText(weight.field)} }`] : [];
}

function spellOptions(format: Format): string[] {
  switch (format.type) {
    case 'json':
    case 'avro':
      return spellMarks(format);
    case 'tuple-json':
      return [`true_means: ${format.trueMeans}`];
    case 'change-csv':
      return [`retract_means: ${format.retractMeans}`];
    case 'kafka-streams':
      return [`key: ${format.key}`, `value: ${format.value}`, ...(format.window ? [`windowed: ${format.window.kind}`] : [])];
    default:
      return 'table' in format && format.table !== undefined ? [`table: ${yamlText(format.table)}`] : [];
  }
}

export function spellFormat(format: Format): string {
  const options = spellOptions(format);
  return options.length === 0 ? format.type : `{ type: ${format.type}, ${options.join(', ')} }`;
}

/** The first few of some fields, for a message. */
export const quotedNames = (names: readonly string[]): string =>
  names
    .slice(0, 8)
    .map((name) => JSON.stringify(name))
    .join(', ');
