import { describe, expect, test } from 'vitest';
import type { Format } from '../../changelog/format.js';
import type { Definition } from '../../changelog/pipeline.js';
import { parseSchema } from '../../source/registry/parse.js';
import { encode, frame, record } from '../binary/writing.js';
import { decodeAll, define, jsonMessage, message, outcomes, pack } from '../changelog/decoding.js';
import { UNSENT } from '../product/sinks.js';

const delta = (format: Format, more = {}) =>
  define({ k: 'STRING', n: 'INT', ...more }, { format, changelog: 'delta', key: ['k'], sum: ['n'] });

const row = { k: 'a', n: 2 };
const order = ['k', 'n'];
const RETRACTS = expect.stringMatching(/^The record retracts a row, and under changelog: delta.*use changelog: retract/);
const REPLACES = expect.stringMatching(/^The record replaces a row, and under changelog: delta/);

describe('under delta', () => {
  test.each<[Format, object | string, object | string]>([
    [
      { type: 'json', flag: { field: 'f', trueMeans: 'add' } },
      { ...row, f: true },
      { ...row, f: false },
    ],
    [{ type: 'tuple-json', trueMeans: 'add' }, [true, row], [false, row]],
    [{ type: 'debezium-json' }, { after: row, op: 'c' }, { before: row, op: 'd' }],
    [{ type: 'canal-json' }, { data: [row], type: 'INSERT' }, { data: [row], type: 'DELETE' }],
    [{ type: 'maxwell-json' }, { data: row, type: 'insert' }, { data: row, type: 'delete' }],
    [{ type: 'ogg-json' }, { after: row, op_type: 'I' }, { before: row, op_type: 'D' }],
    [{ type: 'changelog-json' }, { data: row, op: '+I' }, { data: row, op: '-U' }],
    [{ type: 'flink-print', order }, '+I[a, 2]', '-D[a, 2]'],
    [{ type: 'action-csv', order }, 'ADD,a,2', 'RETRACT,a'],
    [{ type: 'change-csv', order, retractMeans: 'remove' }, 'ADD,a,0,2', 'RETRACT,a,2,0'],
  ])('a record of $type adds, a tombstone removes, and a retraction is a dead letter', (format, adding, retracting) => {
    const messages = [jsonMessage(adding), jsonMessage(null, { k: 'a' }), jsonMessage(retracting)];
    expect(outcomes(delta(format), messages)).toEqual([['+a\t2'], ['-a'], RETRACTS]);
  });

  test.each<[Format, object | string]>([
    [{ type: 'debezium-json' }, { before: { k: 'a', n: 1 }, after: row, op: 'u' }],
    [{ type: 'debezium-json' }, { before: null, after: row, op: 'u' }],
    [{ type: 'change-csv', order, retractMeans: 'remove' }, 'ADD,a,1,2'],
    [{ type: 'change-csv', order, retractMeans: 'update' }, 'RETRACT,a,1,2'],
  ])('an update holds a whole result, so it is a dead letter that names its key: $type', (format, value) => {
    const [{ changes, letter }] = decodeAll(delta(format), pack([jsonMessage(value)])).results;
    expect([changes, letter?.reason, letter?.keyPatterns[0]]).toEqual([[], REPLACES, ['a']]);
  });

  test("the key may come from the message's", () => {
    expect(outcomes(delta({ type: 'json' }), [jsonMessage({ n: 2 }, 'a'), jsonMessage(null, 'a')])).toEqual([['+a\t2'], ['-a']]);
  });

  test('an Avro tombstone removes its key, and is a dead letter if that cannot be read', () => {
    const [key, value] = [record('K', { k: 'string' }), record('V', { n: 'int' })];
    const schemas = new Map([key, value].map((it, i) => [i + 1, parseSchema([JSON.stringify(it)])]));
    const keyBytes = frame(1, encode(key, row));
    const messages = [message(frame(2, encode(value, row)), keyBytes), message(null, keyBytes), message(null, frame(1, 'x'))];
    const { results } = decodeAll(delta({ type: 'avro' }), { ...pack(messages), schemas });
    expect(results.map(({ changes, letter }) => letter?.reason ?? changes.map(({ row, weight }) => [row, weight]))).toEqual([
      [['a\t2', 1]],
      [['a', -1]],
      expect.stringContaining('key'),
    ]);
  });
});

test.each<Partial<Definition>>([{ changelog: 'delta' }, { changelog: 'upsert', merging: { start: 's', end: 'e' } }])(
  'a placeholder is a dead letter for good under %j',
  (rule) => {
    const definition = { ...delta({ type: 'json' }, { body: 'STRING' }), ...rule };
    const [{ changes, letter }] = decodeAll(definition, pack([jsonMessage({ ...row, body: UNSENT })])).results;
    expect([changes, letter?.surprise, letter?.reason]).toEqual([
      [],
      undefined,
      expect.stringMatching(/^body: is a placeholder/),
    ]);
  },
);
