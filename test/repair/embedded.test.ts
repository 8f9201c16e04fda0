import { expect, onTestFinished, test } from 'vitest';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { correction, overlayOf } from '../corrections/correcting.js';
import { inProcess } from '../product/in-process.js';
import { ENGINES, Project, until } from '../product/project.js';
import { foldLines, seeded, TOTALS, totalsChangelog } from '../product/totals.js';
import { repair } from './repairing.js';

test('on embedded engines, cuts are exact and repairs land while the connector writes', async () => {
  const pipeline = (engine: string) => ({
    ...TOTALS,
    from: { file: engine },
    batch: { interval: '10ms' },
    into: { engine, mode: 'sign', table: engine },
  });
  const project = new Project().configure(Object.fromEntries(ENGINES.map((engine) => [engine, pipeline(engine)])));
  const messages = totalsChangelog(60_000, 100, seeded(5));
  await inProcess(project, async (trueup) => {
    const { stores } = trueup.context;
    const postgres = await stores.ledger();
    for (const name of ENGINES) {
      let sent = 500;
      project.append(name, messages.slice(0, sent));
      await trueup.run(name);
      // No record has this key, so every cut has an overlay to copy.
      await overlayOf(trueup, name).correct(correction('north\t-1', [], ['north\t-1\t1\t1']));
      const stop = trueup.follow(name);
      const feeding = setInterval(() => project.append(name, messages.slice(sent, (sent += 5))), 50);
      onTestFinished(() => clearInterval(feeding));
      const batch = async () => (await requireEntry(postgres, name)).batch;
      async function auditWhileMoving() {
        const before = await batch();
        await until('the connector commits', async () => (await batch()) > before);
        return trueup.audit(name);
      }

      const stray = (hash: string) => `INSERT INTO ${name} (customer, _sign, _row_hash) VALUES (-2, 1, ${hash})`;
      if (name === 'postgres') await postgres.query(stray('gen_random_uuid()'));
      else await (await stores.clickhouse()).run(stray('7'));
      expect(await auditWhileMoving()).toMatchObject({ causes: { sink: 1 }, corrections: 1 });
      expect(await repair(trueup, {}, name)).toMatchObject({ mended: { sink: 1 } });
      expect(await auditWhileMoving()).toMatchObject({ verdict: 'match', corrections: 1 });
      clearInterval(feeding);
      await stop();
      await trueup.run(name);
      expect(await trueup.rows(name)).toEqual(foldLines(messages.slice(0, sent)));
    }
  });
});
