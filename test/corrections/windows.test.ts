import { expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { ENGINES, HAS_DATABASES, Project } from '../product/project.js';
import { repair } from '../repair/repairing.js';
import { overlayOf } from './correcting.js';

const counts = (lines: string[]) => lines.map((line) => JSON.parse(line)).map(({ starts, n }) => `${starts}: ${n}`);

test.skipIf(!HAS_DATABASES).for(ENGINES)(
  'late events are corrected beside a delta, whose total is left as it is, in %s',
  async (engine) => {
    const project = await Project.onServers();
    const source = {
      events: { from: { file: 'events' }, columns: { t: 'BIGINT' } },
      query: 'SELECT t - t % 1000 AS starts, count(*) AS n FROM events GROUP BY 1',
    };
    project.configure({
      p: {
        ...{ from: { file: 'in' }, format: 'json', changelog: 'delta', key: ['starts'], sum: ['n'] },
        columns: { starts: 'BIGINT', n: 'INT' },
        window: { start: 'starts', size: '1s' },
        into: { engine, table: 'p' },
        audit: { source, late: { file: 'late', time: 't' } },
      },
    });
    const fire = (t: number) => (project.append('events', [{ t }]), project.append('in', [{ starts: t - (t % 1000), n: 1 }]));
    const drop = (t: number) => ['events', 'late'].forEach((file) => project.append(file, [{ t }]));
    fire(1001);
    [1002, 2001].forEach(drop);
    await inProcess(project, async (trueup) => {
      const corrected = async () => counts(await overlayOf(trueup, 'p').rows());
      await trueup.run('p');
      expect(await repair(trueup, { causes: ['late'] })).toMatchObject({ mended: { late: 2 } });
      expect(await corrected(), 'the job never fired the second').toEqual(['1000: 2', '2000: 1']);

      drop(2002);
      expect(await trueup.audit('p')).toMatchObject({ causes: { job: 0, late: 1 }, findings: [{ corrected: true }] });
      await repair(trueup);
      expect(await corrected()).toEqual(['1000: 2', '2000: 2']);

      // It equals the key's row, and is no repeat.
      fire(1003);
      await trueup.run('p');
      expect(counts(await trueup.rows('p'))).toEqual(['1000: 2']);
      expect(await overlayOf(trueup, 'p').count()).toBe(1);
      await trueup.audit('p');
      await repair(trueup);
      expect(await corrected()).toEqual(['1000: 3', '2000: 2']);
    });
  },
);
