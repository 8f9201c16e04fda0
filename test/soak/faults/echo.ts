import { debezium } from '../change.js';
import type { Sink } from '../sinks.js';
import { eventually } from '../waiting.js';
import type { Fault } from './fault.js';

const FIRST_ID = 2e9;
// Long enough to outlast the faults of the other lanes.
const LANDING_LIMIT_MS = 15_000;

const isSignedInClickHouse = ({ engine, mode, window }: Sink) => engine === 'clickhouse' && mode === 'sign' && !window;

/**
 * A row that comes and goes twice, each time in a block of its own. Given no token, ClickHouse knows a block by its
 * content. That survives a retry as well as a token does, and only here does it go wrong: it drops a repeat.
 */
export const ECHO: Fault = {
  kind: 'repeated-block',
  needs: isSignedInClickHouse,
  fire({ feed, query }, random) {
    const topic = random.pick(feed.topics.filter(({ model }) => isSignedInClickHouse(model.sink)));
    const { name } = topic.model.sink;
    const row = { id: FIRST_ID + random.between(0, 1e9), region: null, label: 'echo', amount: null };
    const [add, retract] = [debezium(undefined, row, 0), debezium(row, undefined, 0)];
    const copies = async () =>
      Number((await query<{ sum: string }>('clickhouse', `SELECT sum(_sign) AS sum FROM ${name} WHERE id = ${row.id}`))[0].sum);

    return feed.alone(topic, async (write) => {
      // The first of these may share its block with records that were still on their way.
      for (const change of [add, retract, add]) {
        await write(change);
        if (!(await eventually(LANDING_LIMIT_MS, async () => (await copies()) === Number(change === add)))) return undefined;
      }
      await write(retract);
      return `${name}, row ${row.id}`;
    });
  },
};
