import { createServer } from 'node:net';
import { join } from 'node:path';
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { inProcess } from '../product/in-process.js';
import { add, POSTGRES, Project, until } from '../product/project.js';
import { CHROMIUM, startChromium } from '../servers/chromium.js';
import { drifted, newProject, PASSING, pipeline, site, TOKEN } from './site.js';

const ROWS = ['a', 'b', 'c'].map((k, n) => ({ k, n, note: `note of ${k}` }));
const DAMAGE = `UPDATE t SET n = 99 WHERE k = 'a'`;

let browser: Browser;

/** The test fails if the page asks for anything but itself, breaks its own policy or opens a dialog. */
async function newPage(options: BrowserContextOptions = {}): Promise<Page> {
  const page = await browser.newPage(options);
  const faults: string[] = [];
  page.setDefaultTimeout(90_000);
  page.on('request', (it) => it.isNavigationRequest() || faults.push(it.url()));
  page.on('console', (it) => /Content.Security.Policy/i.test(it.text()) && faults.push(it.text()));
  page.on('dialog', (it) => faults.push(it.message()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** Opens a page that does not reload under the test, once it says `wanted`. */
async function visit(page: Page, address: string, wanted = /./): Promise<void> {
  await until(`the page said ${wanted}`, async () => {
    const response = await page.goto(`${address}${address.includes('?') ? '&' : '?'}paused`);
    const html = await response!.text();
    return wanted.test(html) && !PASSING.test(html);
  });
}

/** Takes the address of a link, since a page that a slow ledger has spoilt must be opened again. */
const follow = async (page: Page, name: string | RegExp, wanted?: RegExp) =>
  visit(page, new URL((await page.getByRole('link', { name }).getAttribute('href'))!, page.url()).href, wanted);

const texts = (page: Page, selector: string) => page.locator(selector).allTextContents();

/** With TRUEUP_TEST_SHOTS naming a folder, it leaves pictures there. */
async function expectToFit(page: Page, name: string): Promise<void> {
  for (const width of [375, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    expect(await page.evaluate('document.documentElement.scrollWidth'), `${name} at ${width}`).toBeLessThanOrEqual(width);
    const folder = process.env.TRUEUP_TEST_SHOTS;
    if (folder)
      await page.screenshot({
        path: join(folder, `${name}-${width}.png`),
        fullPage: true,
        clip: { x: 0, y: 0, width, height: 2000 },
      });
  }
}

/** The least contrast of any text with its background, by WCAG's formula. */
const LEAST_CONTRAST = `(() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((it) => it / 255)
    .map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4))
    .reduce((sum, it, i) => sum + it * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = (it, colour = getComputedStyle(it).backgroundColor) => (colour.startsWith('rgba') ? behind(it.parentElement) : colour);
  const worded = [...document.body.querySelectorAll('*')].filter((it) => [...it.childNodes].some((node) => node.data?.trim()));
  return Math.min(...worded.map((it) => light(getComputedStyle(it).color) / light(behind(it))).map((it) => Math.max(it, 1 / it)));
})()`;

describe.runIf(CHROMIUM && POSTGRES)('in a browser', () => {
  beforeAll(async () => void (browser = await startChromium()));
  afterAll(() => browser.close());

  test('drift leads to its diff and its fix, and the keyboard to each run', async () => {
    const { url, read } = await site(await drifted(ROWS, DAMAGE));
    const page = await newPage();
    await visit(page, url);
    expect(await page.title()).toBe('t: drift · trueup');
    expect(await texts(page, '.finding h4')).toEqual(['different: k="a"']);
    expect(await texts(page, '.grid tbody :is(th, td)')).toEqual(['≠n', '0', '99', 'note', '"note of a"', '"note of a"']);
    expect(await texts(page, '.command')).toEqual(['trueup repair t --apply']);
    expect(await texts(page, '.strip a')).toEqual(['✓', '✕']);
    expect((await read()).headers['content-security-policy']).toMatch(/^default-src 'none'; style-src 'sha256-[^ ]+';/);

    await follow(page, /^t$/);
    await expectToFit(page, 'one');
    const stops: string[] = [];
    while (stops.length < 10 && !stops.at(-1)?.startsWith('Run 1')) {
      await page.keyboard.press('Tab');
      stops.push(await page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.textContent'));
    }
    expect(stops).toEqual(['trueup', 'All pipelines', 'Resume', 't', expect.stringMatching(/^Run 1: match/)]);
    await page.keyboard.press('Enter');
    await page.waitForURL(`${url}?pipeline=t&run=1`);
    await visit(page, page.url());
    expect(await page.locator('.run').textContent()).toMatch(/match t, run 1.*This is history. The latest verdict is run 2/s);
    expect(await texts(page, 'h1, .command')).toEqual(['t: drift']);
  });

  test('markup and control characters are text, and long values and fifty columns fit', async () => {
    const nasty = `</td><script>alert(1)</script><img src=x onerror="alert(2)">`;
    const names = ['<i>"x"</i>', 'w'.repeat(60), ...Array.from({ length: 47 }, (_, c) => `column_${c}`)];
    const columns = { k: 'STRING NOT NULL', ...Object.fromEntries(names.map((name) => [name, 'STRING'])) };
    const row = (k: string, value: string) => ({ k, ...Object.fromEntries(names.map((name) => [name, value])) });
    const long = 'W'.repeat(3000);
    const rows = [
      row('<b>a</b>\u202e\x1b', nasty),
      row('b'.repeat(500), `${long}1${long}`),
      row('c', 'שלום 12'),
      ...[...'12345678'].map((it) => row('twice', it)),
    ];
    const damage = `UPDATE t SET "<i>""x""</i>" = '<u>' || chr(8238) || chr(10), ${names[1]} = replace(${names[1]}, '1', '2') WHERE k < 'c';
      UPDATE t SET ${names.slice(2).map((name) => `${name} = NULL`)} WHERE k = 'c'`;
    const { url } = await site(await drifted(rows, damage, { columns }));
    const page = await newPage();
    await visit(page, url);
    expect(await page.locator('script, img, i, u, .finding b').count()).toBe(0);
    const text = (await page.locator('main').textContent())!;
    expect(text).not.toMatch(/(?!\n)[\p{Cc}\p{Bidi_Control}]/u);
    for (const shown of [
      'k="<b>a</b>\\u{202e}\\u001b"',
      '≠<i>"x"</i>',
      '<script>alert(1)</script>',
      '"<u>\\u{202e}\\n"',
      'WW2WW',
    ])
      expect(text).toContain(shown);
    expect(await page.locator('.finding', { hasText: 'k="c"' }).locator('.differs').count()).toBe(47);
    expect(text).toMatch(/conflict: k="twice".*Not shown: 4 rows/s);
    await expectToFit(page, 'wide');
  });

  test('fifty pipelines fit with the worst first, and the page refreshes itself', async () => {
    const names = Array.from({ length: 50 }, (_, p) => (p === 1 ? 'w'.repeat(48) : `orders_${p}`));
    const project = (await newProject()).configure(Object.fromEntries(names.map((name) => [name, pipeline(name)])));
    for (const name of names) project.append(`${name}.jsonl`, ROWS.map(add));
    const { url, says } = await site(project);
    const [live, page] = [await newPage(), await newPage()];
    await live.goto(url);
    await says(/50 of 50 tables need a look.*not audited: 50 (?!.*bytes)/);
    await inProcess(project, async ({ audit }) => {
      for (const name of names.slice(0, 5)) await audit(name);
      for (let run = 0; run < 17; run++) await audit('orders_49');
      await project.query('postgres', 'DELETE FROM orders_49');
      await audit('orders_49');
    });
    await visit(page, url, /drift: 1/);
    const order = await texts(page, '.pipelines th a');
    expect(order).toEqual(['orders_49', ...names.slice(5, 49), ...names.slice(0, 5)]);
    expect(await page.locator('tbody tr').first().locator('.strip a').count()).toBe(16);
    await expectToFit(page, 'fifty');
    await live.getByRole('heading', { name: '1 of 50 tables is wrong' }).waitFor();
    expect(await page.locator('meta[http-equiv]').count(), 'a paused page').toBe(0);
  });

  test('the token is asked for once, and is in no address', async () => {
    const { url } = await site(await drifted(ROWS, DAMAGE, {}, { http: { listen: '0.0.0.0:0', token: TOKEN } }));
    const page = await newPage({ httpCredentials: { username: 'anyone', password: TOKEN } });
    await visit(page, url);
    expect(await page.content()).not.toContain('note of a');
    await expectToFit(page, 'withheld');
    await follow(page, 'Sign in');
    expect(await page.content()).toContain('note of a');
    await follow(page, /^t$/);
    expect(await page.content()).toContain('note of a');
    expect(page.url()).toBe(`${url}?pipeline=t&paused`);
  });

  test('demo --serve shows drift and a late event, legibly by day and night, and stops at Ctrl-C', async () => {
    // The usual port is in use, by this or by something else.
    const squatter = createServer().listen(9464, '127.0.0.1');
    squatter.on('error', () => {});
    onTestFinished(() => void squatter.close());
    const demo = new Project().start('demo', '--serve');
    let printed = '';
    const address = await new Promise((resolve) => {
      demo.child.stdout!.on('data', (piece) =>
        /The status page is at (\S+)\n/
          .exec((printed += piece))
          ?.slice(1)
          .forEach(resolve),
      );
      void demo.ended.then(({ log }) => resolve(log));
    });
    expect(address).toMatch(/^http:\/\/127\.0\.0\.1:(?!9464)\d+$/);

    const page = await newPage();
    await visit(page, `${address}/`);
    expect(await page.title()).toMatch(/^2 of [24] tables are wrong/);
    expect(await texts(page, '.cause h3')).toEqual([
      expect.stringMatching(/^sink: 1 key/),
      expect.stringMatching(/^late: 1 key/),
    ]);
    expect(await texts(page, '.finding:has-text("10:01") :is(ins, del)')).toEqual(['3', '2', '44.00', '26.00']);
    expect((await texts(page, 'tbody tr:first-child .strip a')).join('')).toMatch(/^✓✕✓✕/);
    await expectToFit(page, 'demo');
    const backgrounds = [];
    for (const colorScheme of ['light', 'dark'] as const) {
      await page.emulateMedia({ colorScheme });
      expect(await page.evaluate(LEAST_CONTRAST), colorScheme).toBeGreaterThan(4.5);
      backgrounds.push(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
    }
    expect(backgrounds[0]).not.toBe(backgrounds[1]);

    demo.child.kill('SIGINT');
    expect(await demo.ended).toMatchObject({ status: 0, log: '', stdout: expect.stringContaining('To go on') });
  });
});
