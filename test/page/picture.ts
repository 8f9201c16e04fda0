// npx tsx test/page/picture.ts [FOLDER]    makes docs/status-page.png from the built demo, and in FOLDER the page narrow and wide
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join, resolve } from 'node:path';
import { startChromium } from '../servers/chromium.js';
import { temporaryFolder } from '../servers/cleanup.js';

const bin = resolve(process.env.TRUEUP_TEST_BIN ?? 'dist/cli/main.js');
const demo = spawn(process.execPath, [bin, 'demo', '--serve'], {
  cwd: temporaryFolder('picture'),
  stdio: ['ignore', 'pipe', 'inherit'],
});
const ended = once(demo, 'close');
const url = await new Promise<string>((resolve, reject) => {
  let text = '';
  demo.stdout.on('data', (piece) =>
    /is at (\S+)\n/
      .exec((text += piece))
      ?.slice(1)
      .forEach((it) => resolve(it)),
  );
  void ended.then(() => reject(new Error(`The demo ended:\n${text}`)));
});

const browser = await startChromium();
try {
  async function shoot(path: string, width: number, colorScheme: 'light' | 'dark') {
    const page = await browser.newPage({ viewport: { width, height: 600 }, colorScheme });
    // The worker may still be starting, or an audit may have the embedded Postgres.
    do await page.goto(url);
    while (/Starting|Unknown|Input away|…/.test((await page.locator('.pipelines').textContent()) ?? ''));
    await page.screenshot({ path, fullPage: true });
  }
  await shoot('docs/status-page.png', 1280, 'light');
  for (const folder of process.argv.slice(2)) {
    for (const scheme of ['light', 'dark'] as const)
      for (const width of [375, 1440]) await shoot(join(folder, `demo-${width}-${scheme}.png`), width, scheme);
  }
} finally {
  await browser.close();
  demo.kill('SIGINT');
  await ended;
}
