/** Does what the README and docs/api.md say, word for word but for the addresses, in a folder that has only the packed package. */
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { openTopics, uniqueName } from '../kafka/topics.js';
import { add, BIN, HAS_SERVERS, KAFKA, Project, retract, until } from '../product/project.js';
import { freePort } from '../servers/index.js';
import { runProgram } from '../servers/programs.js';
import { blocksOf, read, ROOT } from './manual.js';
import { startScript } from './script.js';

const { scripts, ...manifest } = JSON.parse(read('package.json'));
const [IN_A_CLONE, ...INSTALLED] = blocksOf('README.md', 'sh').map((block) => block.trim().split('\n'));

/** From a copy with no scripts, since packing would build dist/ anew under the other tests. */
async function pack(folder: string): Promise<void> {
  const copy = join(folder, 'copy');
  for (const path of manifest.files as string[]) {
    cpSync(join(path.startsWith('dist/') ? join(BIN, '../../..') : ROOT, path), join(copy, path), { recursive: true });
  }
  writeFileSync(join(copy, 'package.json'), JSON.stringify(manifest));
  await runProgram('npm', ['pack', '--pack-destination', folder], { cwd: copy });
}

test("the README's commands for a clone are scripts of the package", () => {
  expect(IN_A_CLONE.map((line) => /^npm install && npm (?:run )?(\w+) +#/.exec(line)?.[1])).toEqual(['demo', 'test']);
  expect(scripts).toMatchObject({ prepare: 'npm run build', demo: `node ${manifest.bin.trueup} demo` });
});

test.runIf(HAS_SERVERS)(
  'the README and the examples of the API work from the installed package',
  { timeout: 600_000 },
  async () => {
    const [project, topics, port] = await Promise.all([Project.onServers(), openTopics([KAFKA]), freePort()]);
    onTestFinished(() => topics.close());
    const topic = await topics.create();
    const folder = join(project.folder, 'user');
    const write = (name: string, text: string) => writeFileSync(join(folder, name), text);
    mkdirSync(folder);
    write('package.json', '{ "type": "module" }');
    await pack(project.folder);

    const { postgres, clickhouse } = project.settings;
    const env = {
      ...process.env,
      ...{ DATABASE_URL: postgres, SHOP_DB: postgres, CLICKHOUSE_URL: clickhouse },
      // npx must never fetch another package of this name.
      ...{ npm_config_yes: 'false', npm_config_audit: 'false', npm_config_prefer_offline: 'true' },
    };
    const here = (text: string) =>
      text
        .replace('listen: 9464', `listen: ${port}`)
        .replace('{ brokers:', `{ group: ${uniqueName()}, brokers:`)
        .replace('localhost:9092', KAFKA)
        .replace('order-totals', topic);
    const lines = INSTALLED.flat();
    function next(words: string) {
      expect(lines[0]).toContain(words);
      return startScript(here(lines.shift()!), folder, env);
    }
    async function saidBy({ ended }: ReturnType<typeof startScript>, status = 0) {
      const result = await ended;
      expect(result.status, result.said).toBe(status);
      return result.said;
    }
    const live = async () => {
      const rows = await project.query(
        'clickhouse',
        `SELECT customer || ' ' || toString(total) AS row FROM order_totals_live ORDER BY 1`,
      );
      return rows.map(({ row }) => row).join();
    };
    const tamper = () => project.query('clickhouse', `DELETE FROM order_totals WHERE customer = 'bob'`);
    const total = (customer: string, total: string) => ({ customer, total });
    await project.query(
      'postgres',
      `CREATE TABLE orders AS SELECT * FROM (VALUES ('ann', 1.25), ('ann', 2), ('bob', 4.5)) _ (customer, amount)`,
    );
    await topics.send(topic, 0, [
      add(total('ann', '1.25')),
      retract(total('ann', '1.25')),
      add(total('ann', '3.25')),
      add(total('bob', '4.50')),
    ]);

    await saidBy(next('npm install'));
    // chdb is optional, so it is not there.
    expect(await saidBy(next('trueup demo'))).toMatch(
      /^(?=.*trueup in Postgres +100 of 100)(?=.*Postgres alone.*npm install chdb)/s,
    );
    expect(await saidBy(next('trueup init'))).toContain('from 4 records');
    const [schemaLine] = blocksOf('docs/api.md', 'yaml');
    expect(readFileSync(join(folder, 'trueup.yaml'), 'utf8').slice(0, schemaLine.length)).toBe(schemaLine);
    expect(JSON.parse(readFileSync(join(folder, schemaLine.trim().split('=')[1]), 'utf8'))).toHaveProperty(
      'properties.pipelines',
    );

    write('trueup.yaml', here(blocksOf('README.md', 'yaml').join('')));
    await saidBy(next('trueup check'));
    const worker = next('trueup run');
    await until('the table is full', async () => (await live().catch(() => '')) === 'ann 3.25,bob 4.5');
    for (const path of ['/', '/metrics']) {
      await until(`${path} shows the pipeline`, async () =>
        (await (await fetch(`http://127.0.0.1:${port}${path}`)).text()).includes('order_totals'),
      );
    }
    worker.signal('SIGINT');
    expect((await worker.ended).said).toContain('Stopped');

    await tamper();
    expect(await saidBy(next('trueup audit'), 1)).toContain('2 rows of the source');
    expect(await saidBy(next('trueup findings'))).toMatch(/missing: customer=.?bob/);
    await saidBy(next('trueup repair'));
    expect(await live()).toBe('ann 3.25,bob 4.5');
    expect(lines).toEqual([]);

    const [once, following, ...others] = blocksOf('docs/api.md', 'ts');
    expect(others).toEqual([]);
    await tamper();
    write('result.js', `import { audit } from 'trueup'; console.log(JSON.stringify(await audit('order_totals')));`);
    const result = await saidBy(startScript('node result.js', folder, env));
    write('once.ts', once);
    write('following.ts', following);
    // As a literal, a real result must have every member that is declared, and no other.
    write(
      'declared.ts',
      `import { audit, type AuditResult } from 'trueup';
    export const result: AuditResult = ${result};
    // @ts-expect-error
    void audit('order_totals', { signal: 1 });`,
    );
    const flags = `--strict --skipLibCheck --module nodenext --lib es2023 --types node --typeRoots "${ROOT}node_modules/@types"`;
    await saidBy(startScript(`"${ROOT}node_modules/.bin/tsc" ${flags} once.ts following.ts declared.ts`, folder));

    await project.query('postgres', `INSERT INTO orders VALUES ('cy', 7)`);
    await topics.send(topic, 0, [add(total('cy', '7.00'))]);
    expect(await saidBy(startScript('node once.js', folder, env))).toBe(
      'Applied 1 records, and rejected 0.\ndrift\nsink missing {"customer":"bob"}\n',
    );
    const program = startScript('exec node following.js', folder, env);
    await topics.send(topic, 0, [retract(total('cy', '7.00'))]);
    await until('the program has applied it', async () => (await live()) === 'ann 3.25');
    program.signal('SIGTERM');
    expect(await saidBy(program)).toMatch(/^info Following topic/m);
  },
);
