/** Whether a row that did not come through the decoder, such as one of an audit's source, is one that could have. */
import { Changes } from './changes.js';
import { createDecoder } from './decode.js';
import { rowColumns, type Definition, type Limits } from './pipeline.js';
import { jsonWriter } from './row-json.js';
import { NULL_CELL } from './row.js';

/** Makes a function that says why the columns cannot hold a canonical row as it is. */
export function misfitOf(definition: Definition, limits: Limits): (row: string) => string | undefined {
  const own = rowColumns(definition);
  // Under their own names, two columns could pass for the wrapper of a message.
  const columns = own.map(({ type }, c) => ({ name: `c${c}`, type }));
  const key = columns.slice(0, definition.key.length).map(({ name }) => name);
  const decode = createDecoder({ ...definition, format: { type: 'json' }, changelog: 'retract', key, columns }, limits);
  const [toJson, changes] = [jsonWriter(columns), new Changes()];
  const place = { count: 1, partitions: new Int32Array(1), offsets: new Float64Array(1), timestamps: new Float64Array(1) };

  return (row) => {
    const bytes = Buffer.from(toJson(row));
    changes.count = 0;
    const letter = decode({ ...place, bytes, spans: Int32Array.of(-1, -1, 0, bytes.length) }, 0, changes);
    if (letter) return letter.reason.replace(/^c(\d+)/, (_, c: string) => own[Number(c)].name).replace(/\.$/, '');
    const [given, stored] = [row.split('\t'), changes.rowText(0).split('\t')];
    const altered = own.find((_, c) => (given[c] ?? NULL_CELL) !== (stored[c] ?? NULL_CELL));
    return altered && `${altered.name}: the column would alter the value`;
  };
}
