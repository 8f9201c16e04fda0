/** The one way to make HTML. Whatever is put into the template is text, unless the template made it. */
import { harmless } from '../../output.js';

const HTML = Symbol('html');
const LONGEST_PROSE = 2000;
const COMMAND = /"(trueup [^"]+)"/;

export interface Markup {
  readonly [HTML]: string;
}

/** False, null and undefined stand for nothing. */
export type Content = Markup | string | number | false | null | undefined | readonly Content[];

export function htmlOf(content: Content): string {
  if (content === false || content === null || content === undefined) return '';
  if (typeof content === 'object') return HTML in content ? content[HTML] : content.map(htmlOf).join('');
  return harmless(String(content)).replace(/[&<>"']/g, (it) => `&#${it.charCodeAt(0)};`);
}

/** An attribute's value must be in quotes. */
export function markup(literals: TemplateStringsArray, ...contents: Content[]): Markup {
  return { [HTML]: literals.reduce((html, literal, i) => html + htmlOf(contents[i - 1]) + literal) };
}

/** Sentences that were written for a terminal, with their commands set as code. */
export function prose(text: string): Content {
  const lines = (text.length > LONGEST_PROSE ? `${text.slice(0, LONGEST_PROSE)}…` : text).split('\n');
  return lines.map((line, n) => [
    n > 0 && markup`<br>`,
    line.split(COMMAND).map((part, i) => (i % 2 === 0 ? part : markup`<code>${part}</code>`)),
  ]);
}
