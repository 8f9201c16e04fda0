import fc from 'fast-check';
import { expect, test } from 'vitest';
import { htmlOf, markup, prose } from '../../cli/http/page/markup.js';
import { linkTo, viewOf } from '../../cli/http/page/view.js';
import { seed } from '../changelog/seed.js';

const PIECES = ['<', '>', '"', "'", '&', '&lt;', '\0', '\n', '\u202e', '\u2066', '\x9b', '"trueup ', '</code>'];
const hostile = fc.string({ unit: fc.oneof(fc.constantFrom(...PIECES), fc.string({ unit: 'binary', maxLength: 2 })) });

test('no text makes a tag, ends an attribute or reorders a line', () => {
  const property = fc.property(hostile, (text) => {
    const html = htmlOf(markup`${text}${[markup`${text}`]}${prose(text)}`);
    expect(html.replace(/<\/?code>|<br>|&#\d+;/g, '')).not.toMatch(/[<>"'&\p{Cc}\p{Bidi_Control}]/u);
  });
  fc.assert(property, { seed, numRuns: 500 });
});

test('a zero is shown, and so is the start of a long message', () => {
  expect(htmlOf(markup`<b>${0}${false}${null}</b>`)).toBe('<b>0</b>');
  expect(htmlOf(prose('x'.repeat(1e6)))).toBe(`${'x'.repeat(2000)}…`);
});

test('a link leads to its view', () => {
  const view = { pipeline: 'a.b-c', run: 7, cause: 'job', page: 2, paused: true } as const;
  expect(viewOf(new URLSearchParams(linkTo(view)))).toEqual(view);
});
