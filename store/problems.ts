/** What a look at a table, or at a user's privileges, can find. */
export interface Problem {
  /** `run` refuses what is `unsafe`. What is `unfit` fails `check`, and leaves the table's own rows right. A `note` fails nothing. */
  readonly level: 'unsafe' | 'unfit' | 'note';
  /** A clause about the table, with no final full stop. */
  readonly text: string;
  /** The statements that mend it. */
  readonly fix: readonly string[];
  /** Set if it is a fault of this column of the pipeline's. */
  readonly column?: string;
}

const at =
  (level: Problem['level']) =>
  (text: string, ...fix: string[]): Problem => ({ level, text, fix });

export const unsafe = at('unsafe');
export const unfit = at('unfit');
export const note = at('note');

/** The problems' statements, each once, in order. */
export function fixesOf(problems: readonly Problem[]): string[] {
  return [...new Set(problems.flatMap(({ fix }) => fix))];
}

export function missingTable(...fix: string[]): Problem {
  return unsafe('it does not exist, and into.create is false', ...fix);
}

/** The older rows have NULL there as far as the changelog goes, and their retractions will too. */
export function filledColumn(name: string, table: string, quoted: string): Problem {
  return unsafe(
    `it already has a column ${name}, with a default or with values that did not come from the changelog. Move that one aside`,
    `ALTER TABLE ${table} RENAME COLUMN ${quoted} TO ${quoted.slice(0, -1)}_old${quoted.slice(-1)}`,
  );
}
