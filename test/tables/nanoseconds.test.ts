import { expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, retract } from '../product/project.js';

const AT = '2026-03-01T10:00:00.123';

/** A ClickHouse sign table of milliseconds with this row, and a configuration that asks for nanoseconds. */
async function widening(at: string): Promise<Project> {
  const pipeline = (type: string) => ({
    p: {
      from: { file: 'in' },
      format: 'debezium-json',
      changelog: 'retract',
      key: ['id'],
      columns: { id: 'INT', at: type },
      into: { engine: 'clickhouse', table: 'p', rename: { at: 'seen' } },
    },
  });
  const project = (await Project.onServers()).configure(pipeline('TIMESTAMP(3)'));
  project.append('in', [add({ id: 1, at }), add({ id: 2, at: AT })]);
  await inProcess(project, (trueup) => trueup.run('p'));
  return project.configure(pipeline('TIMESTAMP(9)'));
}

test.runIf(HAS_DATABASES)('a ClickHouse column widens to nanoseconds, and its old rows are still retracted', async () => {
  const project = await widening('2261-12-31T23:59:59.999');
  project.append('in', [retract({ id: 2, at: AT }), add({ id: 2, at: `${AT}456789` })]);
  await inProcess(project, async (trueup) => {
    await trueup.run('p');
    expect(await trueup.rows('p')).toEqual(['{"id":1,"at":"2261-12-31T23:59:59.999000000"}', `{"id":2,"at":"${AT}456789"}`]);
    expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
  });
});

test.runIf(HAS_DATABASES)('a ClickHouse column with a later time than nanoseconds can hold is left as it is', async () => {
  const project = await widening('2262-01-01T00:00:00');
  await inProcess(project, async (trueup) => {
    await expect(trueup.run('p')).rejects.toThrow('its column seen has a time after 2261');
    expect(await trueup.rows('p')).toContain('{"id":1,"at":"2262-01-01T00:00:00.000"}');
  });
});
