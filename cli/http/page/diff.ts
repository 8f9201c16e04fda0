/** One wrong key, with its rows side by side. */
import { counted } from '../../../runtime/words.js';
import type { Finding } from '../../../store/ledger/audit-log.js';
import { countsOf, diffOf, type Diff } from '../../finding-diff.js';
import { markup, type Content, type Markup } from './markup.js';

const MOST_SIDES = 4;
const MOST_MARKED = { brief: 4, full: 50 };
/** Columns that agree are there to recognise the row by. */
const MOST_AGREEING = 3;
const MOST_OF_A_KEY = 12;

function grid({ sides: all, values, differing, cell }: Diff, mostMarked: number): Markup {
  const sides = all.length > MOST_SIDES ? [...all.slice(0, MOST_SIDES - 1), ...all.slice(-1)] : all;
  // A row that is missing, extra or repeated is wrong as a whole.
  const isWhole = differing.length === 0;
  const chief = (isWhole ? values : differing).slice(0, mostMarked);
  const agreeing = isWhole ? [] : values.filter((name) => !differing.includes(name)).slice(0, MOST_AGREEING);
  const names = values.filter((name) => chief.includes(name) || agreeing.includes(name));

  function line(name: string, isMarked: boolean, texts: readonly string[]): Markup {
    const cells = texts.map((text, s) => {
      const value = sides[s].role === 'expected' ? markup`<ins>${text}</ins>` : markup`<del>${text}</del>`;
      return markup`<td>${isMarked ? text && value : text}</td>`;
    });
    const mark = isMarked && markup`<span role="img" aria-label="differs">≠</span>`;
    return markup`<tr${isMarked && markup` class="differs"`}><th scope="row">${mark}<bdi>${name}</bdi></th>${cells}</tr>`;
  }
  const counts = countsOf(sides);
  const cellsOf = (name: string): string[] => sides.map(({ row }) => cell(name, row));
  const unshown = isWhole ? 0 : differing.length - chief.length;
  const left = [
    all.length > sides.length && counted(all.length - sides.length, 'row'),
    unshown > 0 && counted(unshown, 'differing column'),
    values.length > names.length + unshown &&
      counted(values.length - names.length - unshown, isWhole ? 'column' : 'equal column'),
  ].filter(Boolean);
  return markup`<div class="grid${sides.length > 2 && ' many'}"${sides.length > 2 && markup` tabindex="0"`}><table>
<thead><tr><td></td>${sides.map(({ role, origin }) => markup`<th scope="col">${role} <small>${origin}</small></th>`)}</tr></thead>
<tbody>${counts && line('(rows)', true, counts)}
${names.map((name) => line(name, differing.includes(name), cellsOf(name)))}</tbody></table></div>
${left.length > 0 && markup`<p class="aside">Not shown: ${left.join(', ')}.</p>`}`;
}

/** A brief diff has few columns. */
export function diffs(findings: readonly (Finding | null)[], bare: ReadonlySet<string>, isBrief: boolean): Content {
  return findings.map((finding, i) => {
    if (!finding) return markup`<article class="finding"><h4>This key's rows are too large to show here.</h4></article>`;
    const neighbours = findings.slice(Math.max(i - 1, 0), i + 2).filter((it) => it !== null);
    const diff = diffOf(finding, bare, neighbours);
    const key = diff.key
      .slice(0, MOST_OF_A_KEY)
      .map(([name, text]) => markup` <code><bdi>${name}</bdi>=<bdi>${text}</bdi></code>`);
    return markup`<article class="finding">
<h4>${finding.kind.replace('_', ' ')}:${key}${diff.key.length > key.length && ' …'}</h4>
${diff.sides.length > 0 && grid(diff, MOST_MARKED[isBrief ? 'brief' : 'full'])}</article>`;
  });
}
