import { describe, expect, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { add, POSTGRES } from '../product/project.js';
import { drifted, pipeline, site, TOKEN } from './site.js';

const basic = (pair: string) => ({ authorization: `Basic ${Buffer.from(pair).toString('base64')}` });
const ROWS = [...'abcdefgh'].map((k) => ({ k: `secret-key-${k}`, n: 1, note: 'secret-value' }));
const DAMAGE = `UPDATE t SET note = 'secret-damage' WHERE k = 'secret-key-a'`;

describe.runIf(POSTGRES)('row values', () => {
  test('on loopback are shown, but not under another name or through a proxy', async () => {
    const { read } = await site(await drifted(ROWS, DAMAGE));
    for (const host of ['127.0.0.1:9464', 'LOCALHOST', '[::1]:80'])
      expect((await read('', { host })).words, host).toContain('secret-damage');
    const foreign: Record<string, string>[] = [
      ...['rebound.test', 'localhost.rebound.test', '127.0.0.1.rebound.test:9464'].map((host) => ({ host })),
      { 'x-forwarded-for': '192.0.2.1' },
    ];
    for (const headers of foreign) {
      const { status, html, words } = await read('', headers);
      expect(status).toBe(200);
      expect(html).not.toContain('secret-');
      expect(words).toMatch(/t: drift.*withheld.*http: \{ token: \$\{TRUEUP_TOKEN\} \}/);
    }
  });

  test('anywhere else need the token, in keys, patterns, reasons and the message of a halt too', async () => {
    const columns = { g: 'STRING NOT NULL', k: 'STRING NOT NULL', n: 'INT', note: 'STRING' };
    const rows = ROWS.map((row, i) => ({ ...row, g: i < 3 ? 'secret-group' : 'other' }));
    const more = { key: ['g', 'k'], columns };
    const project = await drifted(rows, `UPDATE t SET note = 'secret-damage' WHERE g = 'secret-group'`, more);
    const failing = {
      ...more,
      audit: { source: { postgres: project.settings.postgres, query: 'SELECT g, k, note::int AS n, note FROM t' } },
    };
    project.configure({ t: pipeline('t', failing) });
    await inProcess(project, (trueup) => expect(trueup.audit('t')).rejects.toThrow('secret-'));
    project.append('stops.jsonl', [add({ k: 'a', n: 'secret-number', note: null })]);
    const pipelines = { t: pipeline('t', more), stops: pipeline('stops', { on_bad_record: 'stop' }) };
    const views = {
      '': /secret-key-a.*secret-damage/,
      '?pipeline=t': /error.*secret-.*only where g is "secret-group"/,
      '?pipeline=t&run=2&cause=sink': /secret-key-c/,
      '?pipeline=t&run=3': /error.*secret-/,
      '?pipeline=stops': /halted.*secret-number/,
    };

    const open = await site(project.configure(pipelines, { http: { listen: '0.0.0.0:0' } }));
    await open.says(/stops: halted.*The cause is withheld/, '?pipeline=stops');
    for (const view of Object.keys(views))
      expect((await open.read(view, { authorization: `Bearer ${TOKEN}` })).html, view).not.toContain('secret-');
    await open.end();

    const { read } = await site(project.configure(pipelines, { http: { listen: '0.0.0.0:0', token: TOKEN } }));
    for (const [view, shown] of Object.entries(views)) {
      expect((await read(view, { authorization: `Bearer ${TOKEN}` }, shown)).html).not.toContain(TOKEN);
      expect((await read(view)).html, view).not.toContain('secret-');
    }
    for (const user of ['', 'anyone']) expect((await read('', basic(`${user}:${TOKEN}`))).words).toContain('secret-damage');
    expect((await read(`?token=${TOKEN}`)).html).not.toMatch(new RegExp(`secret-|${TOKEN}`));

    const wrong = [
      `Bearer ${TOKEN}x`,
      `Bearer ${TOKEN.slice(0, -1)}`,
      'Bearer',
      'Basic !',
      TOKEN,
      basic(`${TOKEN}:`).authorization,
    ];
    for (const answer of [
      await read('?login'),
      ...(await Promise.all(wrong.map((authorization) => read('', { authorization })))),
    ]) {
      expect(answer).toMatchObject({ status: 401, headers: { 'www-authenticate': expect.stringMatching(/^Basic /) } });
      expect(answer.html).not.toMatch(/secret-|http-equiv/);
    }
  });

  test('need a token that is set on loopback too', async () => {
    const { read } = await site(await drifted(ROWS, DAMAGE, {}, { http: { listen: 0, token: TOKEN } }));
    expect((await read()).html).not.toContain('secret-');
    expect((await read('', basic(`:${TOKEN}`))).words).toContain('secret-damage');
  });
});
