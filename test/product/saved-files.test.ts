import { describe, expect, test } from 'vitest';
import { inProcess } from './in-process.js';
import { ENGINES, HAS_DATABASES, Project } from './project.js';

describe.skipIf(!HAS_DATABASES).each(ENGINES)('a CSV into %s', (engine) => {
  const pipeline = {
    from: { file: 'in.csv' },
    format: 'action-csv',
    changelog: 'retract',
    key: ['k'],
    into: { engine, table: 't' },
  };

  test("as a spreadsheet saved it lands, and a doubtful number is replayed under its line's header", async () => {
    const columns = { k: 'STRING', n: 'INT' };
    const project = (await Project.onServers()).configure({ p: { ...pipeline, columns } });
    project.write('in.csv', Buffer.from('\uFEFFOrders;;\r\nN;K;Action\r\n5;"zoë\nb";ADD\r\n1.234;7;ADD\r\n', 'utf16le'));
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      expect(await trueup.letters('p')).toMatchObject([{ reason: expect.stringContaining('decimal-comma') }]);
      project.configure({ p: { ...pipeline, columns, read: { n: { as: 'decimal-comma' } } } });
      await trueup.replay('p');
      expect(await trueup.rows('p')).toEqual(['{"k":"7","n":1234}', '{"k":"zoë\\nb","n":5}']);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });

  test("that gains a column in the middle takes the old job's retractions and the new job's", async () => {
    const project = (await Project.onServers()).configure({ p: { ...pipeline, columns: { k: 'STRING', n: 'INT' } } });
    project.append('in.csv', ['action,k,n', 'ADD,a,1', 'ADD,b,2']);
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      project.configure({ p: { ...pipeline, columns: { k: 'STRING', city: 'STRING', n: 'INT' } } });
      project.append('in.csv', ['RETRACT,a,1', 'RETRACT,b,,2', 'ADD,b,Oslo,3']);
      await trueup.run('p');
      expect((await trueup.rows('p')).map((row) => JSON.parse(row))).toEqual([{ k: 'b', city: 'Oslo', n: 3 }]);
      expect(await trueup.audit('p')).toMatchObject({ verdict: 'match' });
    });
  });
});
