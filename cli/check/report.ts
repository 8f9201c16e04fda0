import { messageOf, Outage, Refusal } from '../../runtime/faults.js';
import { note, unsafe, type Problem } from '../../store/problems.js';
import { harmless } from '../output.js';

/** What was found of one server, or of one part of a pipeline. */
export interface Section {
  readonly title: string;
  readonly problems: readonly Problem[];
}

const clause = (sentence: string): string => sentence.replace(/\.$/, '');

export const fromRefusal = (error: Error): Problem => unsafe(clause(messageOf(error)));
export const fromWarning = (sentence: string): Problem => note(clause(sentence));

/** A refusal or an outage is one more problem, after those that `look` has added so far. */
export async function section(title: string, look: (add: (...found: Problem[]) => void) => Promise<unknown>): Promise<Section> {
  const problems: Problem[] = [];
  try {
    await look((...found) => problems.push(...found));
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof Outage)) throw error;
    problems.push(fromRefusal(error));
  }
  return { title, problems };
}

export const errorsIn = ({ problems }: Section): number => problems.filter(({ level }) => level !== 'note').length;

/** A statement stands alone on its line, once, so that the lot can be pasted. */
export function linesOf({ title, problems }: Section): string[] {
  const shown = new Set<string>();
  const lines = problems.flatMap(({ level, text, fix }) => [
    `  ${level === 'note' ? 'note' : 'error'}: ${text}.`,
    ...fix.filter((statement) => !shown.has(statement) && shown.add(statement)).map((statement) => `    ${statement};`),
  ]);
  return [`${title}:${lines.length > 0 ? '' : ' ok'}`, ...lines].map(harmless);
}
