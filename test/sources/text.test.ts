import { expect, test } from 'vitest';
import { bindQuery, queryObstacle } from '../../changelog/source-query.js';
import { refusal, yamlWith } from '../config/loading.js';

const PERIOD = { fromMs: Date.parse('2026-03-01T10:00:00Z'), toMs: Date.parse('2026-03-02T00:00:00.5Z') };

const BOTH = [
  `':from'`,
  `'it''s :to; ('`,
  `":to"`,
  '-- :from;\n',
  '/* /* :to */ :from) */',
  'a::to',
  ':to_day',
  ':fromé',
  '$q$ $$ :to $q$',
];
const LEFT_ALONE = {
  postgres: [...BOTH, String.raw`'\'`, String.raw`E'a''\' :to'`, String.raw`date'\'`, 'a$b$', 'a # b'],
  clickhouse: [...BOTH, String.raw`'\' :to'`, '`:from`', '# :to\n', '// :to\n'],
};
const BOUND = {
  postgres: "('2026-03-01 10:00:00.000+00'::timestamptz)::date,('2026-03-02 00:00:00.500+00'::timestamptz)",
  clickhouse: "(toDateTime64('2026-03-01 10:00:00.000', 3, 'UTC'))::date,(toDateTime64('2026-03-02 00:00:00.500', 3, 'UTC'))",
};

test.each(['postgres', 'clickhouse'] as const)(':from and :to are bound only in the code of a %s query', (engine) => {
  for (const text of LEFT_ALONE[engine]) {
    const query = `SELECT ${text} :from::date,:TO ; -- done`;
    expect(queryObstacle(query, engine), text).toBeUndefined();
    expect(bindQuery(query, engine, PERIOD)).toBe(`SELECT ${text} ${BOUND[engine]}`);
  }
});

const events = (more: object) => ({ events: { from: { file: 'e.jsonl' }, columns: { id: 'INT' }, ...more }, query: 'SELECT 1' });

test.each([
  [{ postgres: 'postgres://db', query: 'SELECT 1; DELETE FROM orders' }, 'query has more than one statement'],
  [{ clickhouse: 'http://db', query: 'SELECT 1; DROP TABLE orders;' }, 'query has more than one statement'],
  [{ clickhouse: 'http://db', query: 'SELECT 1) UNION ALL (SELECT 2' }, 'query has a ) with no partner'],
  [{ postgres: 'postgres://db', query: "SELECT 'a" }, "query has a ' that is never closed"],
  [{ postgres: 'postgres://db', query: '-- to do' }, 'query has no statement'],
  [{ postgres: 'postgres://db', query: 'SELECT 1 WHERE at < :to' }, 'query uses :from or :to'],
  [{ ...events({}), postgres: 'postgres://db' }, 'needs exactly one of'],
  [events({ from: {} }), 'events.from needs exactly one of topic, file and kcat'],
  [events({ columns: { xmin: 'INT' } }), 'events.columns.xmin has the name of a Postgres system column'],
  [events({ read: { idd: { as: 'epoch-days' } } }), 'events.read.idd is not a column. Did you mean "id"?'],
])('the source %j is refused', (source, words) => {
  expect(refusal(yamlWith({ audit: { source } }))).toContain(words);
});

test("a query over events is read in the dialect of the pipeline's engine", () => {
  const source = { ...events({}), query: String.raw`SELECT '\'', :to` };
  expect(refusal(yamlWith({ into: { engine: 'clickhouse', table: 't' }, audit: { source } }))).toContain('uses :from or :to');
});
