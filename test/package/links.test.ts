import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { FENCED, filesNamed, read, ROOT } from './manual.js';

const PAGES = filesNamed(/\.md$/);

/** As GitHub makes them. */
function anchorsOf(markdown: string): string[] {
  const slugs = [...markdown.replace(FENCED, '').matchAll(/^#+ +(.*)/gm)].map(([, title]) =>
    title
      .replace(/\]\(.*?\)/g, '')
      .toLowerCase()
      .replace(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, i) => {
    const before = slugs.slice(0, i).filter((it) => it === slug).length;
    return before > 0 ? `${slug}-${before}` : slug;
  });
}

function linksOf(page: string, markdown: string) {
  const prose = markdown.replace(FENCED, '').replace(/(`+)[^\n]*?\1/g, '');
  return [...prose.matchAll(/(?:\]\(|^\[[^\]]+\]: +|\b(?:src|href)=")([^\s)"]+)/gm)]
    .filter(([, link]) => !/^\w+:/.test(link))
    .map(([, link]) => {
      const [path, anchor] = link.split('#');
      return { link, anchor, file: path ? join(dirname(page), decodeURI(path)) : page };
    });
}

const brokenIn = (page: string, markdown: string) =>
  linksOf(page, markdown)
    .filter(({ file, anchor }) => !existsSync(join(ROOT, file)) || (anchor && !anchorsOf(read(file)).includes(anchor)))
    .map(({ link }) => `${page}: ${link}`);

test('every relative link leads to a file, and to a heading in it', () => {
  expect(PAGES).toEqual(expect.arrayContaining(['README.md', 'docs/api.md', 'examples/README.md']));
  expect(PAGES.flatMap((page) => brokenIn(page, read(page)))).toEqual([]);
});

test('a link to no file or no heading is noticed, and code is not taken for a link', () => {
  const markdown = '[a](#errors) [b](#none) [`c`](../README.md#limits) ![d](none.png) `[e](none.md)` [f](https://example.com)';
  expect(brokenIn('docs/api.md', markdown)).toEqual(['docs/api.md: #none', 'docs/api.md: none.png']);
});

test("every page is in the README's index", () => {
  const [, index] = read('README.md').split('\n## Documentation\n');
  const listed = linksOf('README.md', index).map(({ file }) => file);
  const manual = PAGES.filter((page) => ['docs', '.'].includes(dirname(page)) && page !== 'README.md');
  expect(manual.filter((page) => !listed.includes(page))).toEqual([]);
});
