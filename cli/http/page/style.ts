import { markup } from './markup.js';

const COLOURS = markup`
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2029; --soft: #565f6d; --line: #d8dce3; --link: #0b57c2;
  --green: #146c36; --green-wash: #e1f4e7; --red: #b91c1c; --red-wash: #fde8e8; --amber: #7a4d00; --amber-wash: #fdf0cd; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11141a; --card: #1a1f27; --ink: #e7eaf0; --soft: #a2abba; --line: #343c49; --link: #8bb8ff;
    --green: #74d99a; --green-wash: #16301f; --red: #ff9a93; --red-wash: #431c1d; --amber: #f3c75c; --amber-wash: #382d10; }
}
.right, ins { --tone: var(--green); --wash: var(--green-wash); }
.wrong, del { --tone: var(--red); --wash: var(--red-wash); }
.unsure, .notice { --tone: var(--amber); --wash: var(--amber-wash); }
.pending { --tone: var(--soft); --wash: var(--card); }`;

const FRAME = markup`
* { box-sizing: border-box; }
body { max-width: 82rem; margin: 0 auto; padding: 0 1.5rem 2rem; background: var(--page); color: var(--ink);
  font: 0.9375rem/1.45 system-ui, sans-serif; overflow-wrap: anywhere; }
h1, h2, h3, h4, p { margin: 0; }
a { color: var(--link); }
:focus-visible { outline: 3px solid var(--link); outline-offset: 2px; }
code, blockquote, .grid tbody { font: 0.875rem/1.45 ui-monospace, Menlo, Consolas, monospace; }
bdi { direction: ltr; }
small, .aside, .legend, .top p { color: var(--soft); font-size: 0.8125rem; font-weight: 400; }
.aside code { font-size: inherit; color: var(--ink); }
table { width: 100%; border-spacing: 0; }
th, td { text-align: left; }
main > * + * { margin-top: 1rem; }
.card, .banner, .notice { border: 1px solid var(--tone, var(--line)); border-radius: 0.5rem; background: var(--wash, var(--card)); }
.notice { padding: 0.5rem 0.875rem; }
.top { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 0 1rem; padding: 0.875rem 0; }
.top span { display: inline-block; }
.name { margin-right: 0.75rem; color: inherit; font-size: 1.125rem; font-weight: 700; text-decoration: none; }
.banner { display: flex; gap: 1rem; padding: 1rem 1.25rem; }
.banner h1 { color: var(--tone); font-size: 1.625rem; line-height: 1.25; }
.banner > div { align-self: center; min-width: 0; }
.banner p, blockquote { margin: 0.375rem 0 0; }
blockquote { padding: 0.5rem 0.75rem; border-radius: 0.375rem; background: var(--card); overflow: hidden; }
.mark { flex: none; width: 3rem; height: 3rem; border: 1px solid transparent; border-radius: 50%; background: var(--tone);
  color: var(--card); font-size: 1.625rem; font-weight: 700; line-height: 2.875rem; text-align: center; }
.badge, .strip a { border: 1px solid var(--tone); background: var(--wash); color: var(--tone); font-size: 0.8125rem; font-weight: 700; }
.badge { display: inline-block; padding: 0.0625rem 0.5rem; border-radius: 1rem; white-space: nowrap; }
.badge.wrong, .strip .wrong { background: var(--tone); color: var(--card); }`;

const PIPELINES = markup`
.pipelines :is(th, td) { padding: 0.5rem 0.875rem; }
.pipelines thead th { color: var(--soft); font-size: 0.8125rem; font-weight: 400; white-space: nowrap; }
.pipelines tbody :is(th, td) { border-top: 1px solid var(--line); }
.pipelines small { display: block; }
.pipelines [data-label] { white-space: nowrap; }
.signs > span { display: inline-block; margin: 0.125rem 0.5rem 0.125rem 0; }
.pipelines tbody th { width: 28%; }
.runs { width: 27.75rem; }
.strip { display: flex; flex-wrap: wrap; gap: 0.125rem; }
.strip a { width: 1.5rem; height: 1.5rem; border-radius: 0.25rem; line-height: 1.375rem; text-align: center; text-decoration: none; }
.strip .right { border-color: transparent; }
.strip :is([aria-current], a:hover):not(:focus-visible) { outline: 2px solid var(--ink); }
main > .legend { margin-top: 0.375rem; text-align: right; }
.legend span { display: inline-block; margin-left: 0.625rem; }`;

const RUN = markup`
.run > p { padding: 0 0.875rem 0.875rem; }
.run > :not(p) { display: grid; grid-template-columns: minmax(0, 2fr) minmax(0, 3fr); gap: 0.75rem 2rem; padding: 0.875rem; }
.run header > :only-child { grid-column: 1 / -1; }
.run header p, .cause > :first-child p, .paging { margin-top: 0.375rem; }
h2 { font-size: 1.125rem; }
h2 .badge { vertical-align: 0.125rem; text-transform: capitalize; }
h3, h4 { font-size: inherit; }
h3 span, h4 { font-weight: 400; }
h4 code, .command span { display: inline-block; }
h4 code { font-weight: 700; }
.fix h3 { margin-bottom: 0.125rem; }
.command { display: block; margin-top: 0.25rem; padding: 0.5rem 0.75rem; border: 1px solid transparent; border-radius: 0.375rem;
  background: var(--ink); color: var(--card); -webkit-user-select: all; user-select: all; }
.cause { border-top: 1px solid var(--line); }
.finding { border: 1px solid var(--line); border-radius: 0.375rem; overflow: hidden; }
.finding + .finding { margin-top: 0.625rem; }
.finding > :is(h4, p) { padding: 0.25rem 0.625rem; background: var(--page); }
.grid { overflow-x: auto; outline-offset: -3px; }
.grid table { table-layout: fixed; }
.grid :is(th, td) { padding: 0.1875rem 0.625rem; border-top: 1px solid var(--line); overflow: hidden; vertical-align: top; }
.grid thead { font-size: 0.8125rem; }
.grid thead td { width: 26%; }
.grid.many thead > * > * { width: 8.5rem; }
.grid tbody { color: var(--soft); line-break: anywhere; }
.grid tbody td { white-space: pre-wrap; }
.grid tbody th { padding-left: 1.5rem; font-weight: 400; }
.grid .differs > * { color: var(--ink); font-weight: 700; }
.differs [role=img] { float: left; margin-left: -1rem; }
ins, del { margin: 0 -0.25rem; padding: 0 0.25rem; border-radius: 0.1875rem; background: var(--wash); color: var(--tone); text-decoration: none; }
.paging a { margin-left: 0.5rem; }`;

const NARROW = markup`
@media (max-width: 68rem) {
  .pipelines, .pipelines tbody { display: block; }
  .pipelines thead { display: none; }
  .pipelines tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.25rem 1rem; padding: 0.625rem 0.75rem; }
  .pipelines tr + tr { border-top: 1px solid var(--line); }
  .pipelines tbody :is(th, td) { padding: 0; border: 0; }
  .pipelines tbody th, .runs { width: 100%; }
  .runs:empty { display: none; }
  [data-label]::before { content: attr(data-label) " "; color: var(--soft); }
  .run > :not(p) { grid-template-columns: minmax(0, 1fr); }
}
@media (max-width: 34rem) {
  body { padding: 0 0.75rem 1rem; }
  .banner { gap: 0.75rem; padding: 0.75rem; }
  .banner h1 { font-size: 1.25rem; }
  .mark { width: 2.25rem; height: 2.25rem; font-size: 1.25rem; line-height: 2.125rem; }
  .signs { width: 100%; }
  main > .legend { text-align: left; }
  .all .strip a:nth-last-child(n + 13) { display: none; }
  .grid thead small { display: block; }
  .grid thead td { width: 32%; }
  .grid tbody { font-size: 0.8125rem; }
  .grid :is(th, td) { padding-right: 0.25rem; }
}`;

export const STYLE = [COLOURS, FRAME, PIPELINES, RUN, NARROW];
