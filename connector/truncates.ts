/** A truncate empties the whole table, which is right only if every row so far came before it, and from its source table. */
import { placeOf, type DeadLetter } from '../changelog/dead-letter.js';
import type { Messages } from '../changelog/messages.js';
import type { Pipeline } from '../changelog/pipeline.js';
import { Refusal } from '../runtime/faults.js';
import type { Entry } from '../store/ledger/pipelines.js';
import { addStrands, type Strand } from '../store/ledger/strands.js';
import { startAgain } from '../store/refusals.js';
import type { Write } from '../store/table.js';

export interface Truncates {
  /** Refuses a truncate that the settings stop at, or that a topic of so many partitions cannot have. */
  admit(letter: DeadLetter, partitionCount: number): void;
  onTable(name: string): void;
  onMessages(messages: Messages): void;
  /** For a batch's commit: stores what has been seen, and refuses if that and a truncate do not go together. */
  check(truncate: DeadLetter | undefined): { write: Write; committed(): void };
}

export function watchTruncates({ name, from, onTruncate, whereIs }: Pipeline, entry: Entry): Truncates {
  const seen = { table: new Set<string>(), partition: new Set<number>() };
  const stopped = (letter: DeadLetter): string => `Stopped before a truncate at ${placeOf(letter, from.kind)}.`;
  const UNORDERED =
    'Nothing says which records of other partitions came before a truncate, so on_truncate: apply needs an input of one partition.';
  let storedCount = 0;

  return {
    admit(letter, partitionCount) {
      if (partitionCount > 1) {
        const fix = `Have the producer write a new snapshot, and with the time when that began ${startAgain(name, '--from TIME')}.`;
        throw new Refusal(`${stopped(letter)} ${UNORDERED} ${fix}`);
      }
      if (onTruncate === 'apply') return;
      throw new Refusal(
        `${stopped(letter)} To empty the table at that point, set on_truncate: apply (${whereIs('on_truncate')}).`,
      );
    },
    onTable(table) {
      if (seen.table.size < 2) seen.table.add(table);
    },
    // To the ledger a dump is one partition.
    onMessages({ partitions, count }) {
      if (from.kind !== 'kcat') return;
      for (let i = 0; i < count && seen.partition.size < 2; i++) if (partitions[i] >= 0) seen.partition.add(partitions[i]);
    },
    check(truncate) {
      const strands = (['table', 'partition'] as const).flatMap((kind) =>
        [...seen[kind]].map((it): Strand => ({ kind, name: String(it) })),
      );
      const write: Write = async (sql) => {
        if (!truncate && strands.length === storedCount) return;
        const all = await addStrands(sql, entry, truncate ? [...strands, { kind: 'truncate', name: '' }] : strands);
        const named = (kind: Strand['kind']): string[] =>
          all.flatMap((it) => (it.kind === kind ? [JSON.stringify(it.name)] : []));
        if (truncate && named('table').length > 1) {
          throw new Refusal(
            `${stopped(truncate)} It is of one source table, and this table has rows of several (${named('table').join(', ')}). ` +
              `Give each a pipeline with its own format.table (${whereIs('format')}), and ${startAgain(name)}.`,
          );
        }
        if (named('truncate').length > 0 && named('partition').length > 1) {
          throw new Refusal(
            `The dump has a truncate and several partitions. ${UNORDERED} Dump only what came after it, and ${startAgain(name)}.`,
          );
        }
      };
      return { write, committed: () => void (storedCount = strands.length) };
    },
  };
}
