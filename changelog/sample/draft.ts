/** A pipeline as far as it can be told from a sample or a DDL, with the grounds for each setting. */
import type { Format } from '../format.js';
import type { ChangelogKind } from '../pipeline.js';
import type { Reading } from '../reading/reading.js';

export interface Noted<T> {
  readonly value: T;
  /** Sentences for the user. */
  readonly why: string;
  readonly isGuess: boolean;
}

export const known = <T>(value: T, why: string): Noted<T> => ({ value, why, isGuess: false });
export const guessed = <T>(value: T, why: string): Noted<T> => ({ value, why, isGuess: true });

export interface Typing {
  /** In Flink SQL. */
  readonly type: string;
  readonly as?: Reading['as'];
  /** What is uncertain about it. Unset if a schema or the DDL gave it. */
  readonly guess?: string;
}

export type DraftColumn = Typing & { readonly name: string };

/** What messages, or a DDL, say outright. */
export interface Outline {
  readonly format: Noted<Format>;
  readonly columns: readonly DraftColumn[];
  readonly key?: Noted<readonly string[]>;
  readonly changelog?: Noted<ChangelogKind>;
  /** Whether the messages come from a database's log, whose readers repeat some after a restart. */
  readonly isCapture?: boolean;
  readonly notes: readonly string[];
}

/** Lengths are in milliseconds. */
export interface DraftWindow {
  readonly start: string;
  readonly end?: string;
  readonly size?: Noted<number>;
  readonly slide?: Noted<number>;
  readonly lateness: Noted<number>;
  readonly merging?: Noted<boolean>;
}

export interface Draft extends Outline {
  readonly key: Noted<readonly string[]>;
  readonly changelog: Noted<ChangelogKind>;
  readonly sum?: Noted<readonly string[]>;
  readonly window?: DraftWindow;
  readonly onTruncate?: Noted<'apply'>;
}
