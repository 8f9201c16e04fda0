import type { ScalarType } from '../../changelog/column-type.js';
import { rowColumns, type Definition } from '../../changelog/pipeline.js';
import { Outage } from '../../runtime/faults.js';
import type { Relation } from '../relation.js';
import { matchColumn, renderedType, type ResultColumn, type SourceQuery } from '../source-columns.js';
import type { ClickHouse } from './clickhouse.js';
import { asCell, scalarCell } from './columns.js';
import { renderCell, type ScalarSql } from './nested.js';
import { identifier } from './quote.js';
import { clickHouseRelation } from './relation.js';
import { resultColumn } from './result-type.js';

function convert(type: ScalarType, value: string, found: ResultColumn, secondDigits: number): string {
  switch (type.kind) {
    case 'string':
      return `toString(${value})`;
    // By way of its digits a decimal becomes the nearest float, which a division does not always give.
    case 'float':
      return `toFloat${type.bits}(${found.family === 'exact' ? `toString(${value})` : value})`;
    // A TIMESTAMP is the time that the source's own zone shows. It is cut as the target cuts it.
    case 'timestamp':
      return `left(toString(${type.instant ? `toTimeZone(${value}, 'UTC')` : value}), ${'2026-01-01 00:00:00.'.length + secondDigits})`;
    case 'time':
      return `left(toString(${value}), ${'00:00:00.'.length + secondDigits})`;
    default:
      return value;
  }
}

export async function clickHouseSource(
  server: ClickHouse,
  { from, ...guard }: SourceQuery,
  definition: Definition,
  secondDigits: number,
): Promise<Relation> {
  const clickhouse: ClickHouse = {
    ...server,
    query: (text) => server.query(text, guard),
    // A relation's lines begin with a number. Some releases end an answer in good order, with their error in place of its rest.
    async *lines(text) {
      for await (const lines of server.lines(text, guard)) {
        const stray = lines.find((line) => !/^-?\d/.test(line));
        if (stray !== undefined) throw new Outage(server.name, `its result broke off: ${stray.slice(0, 200)}`);
        yield lines;
      }
    },
  };
  const described = await clickhouse.query<{ name: string; type: string }>(`DESCRIBE ${from}`);
  const result = described.map(({ name, type }) => resultColumn(name, type));
  const columns = rowColumns(definition);
  const scalar: ScalarSql = (type, value, isKey, found) =>
    scalarCell(renderedType(type, found), convert(type, value, found, secondDigits), isKey);
  const values = new Map(
    columns.map((column, c) => {
      const found = matchColumn(column, result);
      return [column.name, renderCell(column.type, found, identifier(found.name), c < definition.key.length, scalar)];
    }),
  );
  return clickHouseRelation(clickhouse, {
    columns: columns.map(asCell),
    keyWidth: definition.key.length,
    valueOf: ({ name }) => values.get(name) ?? name,
    rawOf: (column) => identifier(matchColumn(column, result).name),
    count: '1',
    from,
  });
}
