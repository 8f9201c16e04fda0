import { describe, expect, test } from 'vitest';
import { sampleFold } from '../../store/ledger/fold-sample.js';
import { requireEntry } from '../../store/ledger/pipelines.js';
import { COUNTS } from '../product/counts.js';
import { inProcess } from '../product/in-process.js';
import { add, HAS_DATABASES, Project, until } from '../product/project.js';

const IN_POSTGRES = { ...COUNTS, into: { engine: 'postgres', table: 'p' } };

describe.skipIf(!HAS_DATABASES)('the commands', () => {
  test('show an audit as running, and as crashed once it is killed', async () => {
    const project = (await Project.onServers()).configure({ p: IN_POSTGRES });
    project.append('in.jsonl', [add({ k: 'a', n: 1 })]);
    const last = async () => (await project.query('postgres', 'SELECT * FROM trueup.log_verdicts'))[0].last_run_verdict;
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await trueup.audit('p');
      const postgres = await trueup.context.stores.ledger();
      await postgres.transaction({}, async (sql) => {
        // The audit cannot get past this.
        await sql.query('LOCK TABLE p');
        const { child } = project.start('audit');
        await until('it has begun', async () => (await last()) !== 'match');
        expect(await project.json('log', '--json')).toMatchObject([{ verdict: 'running' }, { verdict: 'match' }]);
        child.kill('SIGKILL');
        await until('Postgres has noticed', async () => (await last()) === 'crashed');
      });
      expect((await project.demand('status')).stdout).toMatch(/last audit +crashed at .*\n +last verdict +match at/);
      await trueup.audit('p');
    });
    const results = await project.query('postgres', 'SELECT verdict FROM trueup.audit_results ORDER BY run');
    expect(results.map((it) => it.verdict)).toEqual(['match', 'crashed', 'match']);
  });

  test('name the pattern, list some keys, say what to do, and show the repair', async () => {
    const columns = { ...COUNTS.columns, at: 'TIMESTAMP(0)' };
    const project = (await Project.onServers()).configure({ p: { ...IN_POSTGRES, columns } });
    const at = (n: number) => new Date(Date.UTC(2026, 0, 1, n)).toISOString().slice(0, 19);
    project.append(
      'in.jsonl',
      Array.from({ length: 200 }, (_, n) => add({ k: `k${n}`, n, at: at(n) })),
    );
    await inProcess(project, async (trueup) => {
      await trueup.run('p');
      await project.query('postgres', 'UPDATE p SET n = NULL WHERE n BETWEEN 24 AND 35');
      await trueup.audit('p');
    });
    const { stdout } = await project.demand('findings', 'p');
    expect(stdout).toContain(`Pattern: only the column n.\n    Pattern: only where at is from "${at(24)}" to "${at(35)}".`);
    expect(stdout).toMatch(/^sink: 10 of 12 keys\n\n {2}different: k="k24"\n.*\n +n +24 +NULL$/m);
    expect(stdout).toMatch(/--cause sink --limit 12.*What to do.*trueup repair p/s);
    expect(await project.json('findings', 'p', '--json', '--cause', 'sink', '--limit', '11')).toHaveLength(11);

    await project.demand('repair', 'p', '--apply');
    expect((await project.demand('log')).stdout).toMatch(/repair +of run 1: 12 mended, 0 corrected, 0 skipped +match \(run 2\)/);
    expect(await project.json('log', '--json')).toMatchObject([
      { run: 2, unsettled: 0, corrections: 0, scope: null },
      { run: 1 },
    ]);
    expect(await project.json('log', '--json', '--repairs')).toMatchObject([{ kind: 'repair', mended: 12, next_run: 2 }]);
  });
});

test.skipIf(!HAS_DATABASES)('the sample that patterns are weighed by keeps to the bounds, and cuts long cells', async () => {
  const project = (await Project.onServers()).configure({ p: { ...IN_POSTGRES, columns: { k: 'STRING', day: 'DATE' } } });
  const days = ['2026-01-01', '2026-01-02', '2026-01-03', null];
  project.append(
    'in.jsonl',
    days.map((day, n) => add({ k: String(n).repeat(500), day })),
  );
  await inProcess(project, async (trueup) => {
    await trueup.run('p');
    await trueup.audit('p');
    const postgres = await trueup.context.stores.ledger();
    const entry = await requireEntry(postgres, 'p');
    const scope = { place: 1, from: '2026-01-02', before: '2026-01-03', keepsNull: false };
    expect([...(await sampleFold(postgres, entry, [0, 1], [scope], 1)).values()]).toEqual([['1'.repeat(101)], ['2026-01-02']]);
    const retained = await sampleFold(postgres, entry, [1], [{ place: 1, from: '2026-01-03', keepsNull: true }], 2);
    expect(retained.get(1)?.toSorted()).toEqual(['2026-01-03', '\\N']);
  });
});
