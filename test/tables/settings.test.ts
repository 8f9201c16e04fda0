import { expect, test } from 'vitest';
import { listItems, namesIn } from '../../changelog/expressions.js';
import { loadConfig } from '../../cli/config/load.js';
import { ddlOf } from '../../store/tables.js';
import { pipelines } from '../faults/pipelines.js';

function definitionOf(into: object, more: object = {}) {
  const columns = { id: 'INT NOT NULL', day: 'DATE', 'a, b': 'INT', ...more };
  const text = JSON.stringify({ pipelines: pipelines(['t'], { columns, into }) });
  return loadConfig('trueup.yaml', {}, text).pipelines[0].definition;
}

test.each<[object, string, object?]>([
  [{ rename: { dya: 'd' } }, 'into.rename.dya is not a column. Did you mean "day"?'],
  [{ rename: { day: 'id' } }, 'gives the name id to a second column'],
  [{ rename: { day: '_sign' } }, 'gives the name _sign to a second column'],
  [{ rename: { _sign: 'day' } }, 'gives the name day to a second column'],
  [{ rename: { _sign: 's', _row_hash: 's' } }, 'gives the name s to a second column'],
  [{ rename: { _sign: '_sign' } }, 'gives the name _sign to a second column', { _sign: 'INT' }],
  [{ rename: { day: '_trueup_count' } }, 'has a name that trueup keeps'],
  [{ rename: { day: 'id.null' } }, 'a part of the column id'],
  [{ rename: { day: 'ctid' }, engine: 'postgres' }, 'a Postgres system column'],
  [{}, 'keeps for itself. Give it another in the table, with into.rename', { _version: 'INT' }],
  [{ order_by: ['day'], engine: 'postgres' }, 'into.order_by is only for ClickHouse'],
  [{ partition_by: 'day', engine: 'postgres' }, 'into.partition_by is only for ClickHouse'],
  [{ order_by: ['dya'] }, 'has dya, which is not a column. Did you mean "day"?'],
  [{ order_by: 'day, id', mode: 'upsert' }, 'into.order_by reads day, which is not in the key'],
  [{ partition_by: 'toYYYYMM(`day`)', mode: 'upsert' }, 'into.partition_by reads day, which is not in the key'],
  [{ partition_by: 'toYYYYMM(day)', rename: { day: 'd' } }, 'reads day, which the table calls d'],
  [{ order_by: ['id', '_sign'] }, "reads _sign, which is trueup's own"],
])('into: %j is refused', (into, message, more) => {
  expect(() => definitionOf(into, more)).toThrow(message);
});

test.each<[object, string]>([
  [{ order_by: '(toStartOfMonth(day), id)' }, 'ORDER BY (toStartOfMonth(day), `id`)'],
  [{ order_by: ['a, b', 'day'], partition_by: 'a, b' }, 'PARTITION BY (`a, b`) ORDER BY (`a, b`, `day`)'],
  [{ order_by: 'id % 8', mode: 'upsert' }, 'ORDER BY (id % 8, `id`)'],
  [{ rename: { id: 'day', day: 'id' } }, '(`day` Int32, `id` Nullable(Date32)'],
])('into: %j shapes the table', (into, clause) => {
  expect(ddlOf(definitionOf(into))[0]).toContain(clause);
});

test('quotes and brackets hide commas and names', () => {
  expect(listItems("(f(a, 'x),'), `b,\\`c`, [1, 2])")).toEqual(["f(a, 'x),')", '`b,\\`c`', '[1, 2]']);
  expect(listItems('(a + 1) * (b + 1)')).toEqual(['(a + 1) * (b + 1)']);
  expect(listItems('tuple()')).toEqual([]);
  expect(namesIn("f (a, 'b', `c d`, größe)")).toEqual({ columns: ['a', 'c d', 'größe'], functions: ['f'] });
});
