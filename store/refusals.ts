/** The ways in which a table and its ledger can have parted, in the same words for both engines. */
import { Refusal } from '../runtime/faults.js';
import type { Entry } from './ledger/pipelines.js';
import { fixesOf, type Problem } from './problems.js';
import { MARKER_SUFFIX, showAddress, type Address } from './table.js';

/** A pipeline, which the ledger may not know yet. */
export type Who = Pick<Entry, 'name' | 'address'> & Partial<Pick<Entry, 'uid'>>;

export function startAgain(pipeline: string): string {
  return `run "trueup reset ${pipeline} --apply", which drops the table, unless into.create is false, so that the next run fills it from the start`;
}

export function tableDropped({ name, address }: Entry): Refusal {
  return new Refusal(`The table ${showAddress(address)} was dropped or renamed. Put it back, or ${startAgain(name)}.`);
}

export function tableReplaced({ name, address }: Entry): Refusal {
  return new Refusal(
    `The table ${showAddress(address)} was replaced: it is not the one that this pipeline wrote. Put that one back, or ${startAgain(name)}.`,
  );
}

export function markerLost({ name, address }: Entry): Refusal {
  return new Refusal(
    `${showAddress(address)}${MARKER_SUFFIX} was dropped or emptied, so nothing says which batches the table has. Put it back, or ${startAgain(name)}.`,
  );
}

export function foreignMarker({ name, address }: Who): Refusal {
  return new Refusal(
    `The table ${showAddress(address)} is written by a pipeline that this ledger does not know: another one writes it, or its ledger was lost. ` +
      `Set postgres: to that ledger, or choose another into.table, or ${startAgain(name)}.`,
  );
}

export function foreignRows({ address }: Who): Refusal {
  return new Refusal(
    `The table ${showAddress(address)} has rows that this ledger did not write, and reading the input again could double them. ` +
      'Set postgres: to the ledger that wrote them, or choose another into.table, or empty the table.',
  );
}

export function tableTaken(address: Address, owner: string): Refusal {
  return new Refusal(
    `The pipeline ${owner} already writes the table ${showAddress(address)}. Choose another into.table, or if this is that pipeline, give it back its name.`,
  );
}

export function misfit(name: string, obstacle: string): Refusal {
  return new Refusal(`The configuration does not fit what has been written: ${obstacle}. Undo that, or ${startAgain(name)}.`);
}

export function nameTaken({ address }: Who, suffix: string): Refusal {
  return new Refusal(
    `${showAddress(address)}${suffix} exists and is not trueup's, and this pipeline needs that name. Rename or drop it, or choose another into.table.`,
  );
}

export function ledgerRestored({ name, address }: Entry, tableBatch: number): Refusal {
  return new Refusal(
    `The table ${showAddress(address)} has batch ${tableBatch}, which the ledger never committed: the ledger was restored from a backup, ` +
      `and going on would double rows. Bring back the newest ledger, or ${startAgain(name)}.`,
  );
}

export function tableRestored({ name, address }: Entry, tableBatch: number): Refusal {
  return new Refusal(
    `The table ${showAddress(address)} is at batch ${tableBatch}, and the ledger wrote later ones to it: the table was restored from a backup, ` +
      `or has lost data. Bring back the newest table, or ${startAgain(name)}.`,
  );
}

export function refuseUnsafe(address: Address, all: readonly Problem[]): void {
  const problems = all.filter(({ level }) => level === 'unsafe');
  if (problems.length === 0) return;
  const [faults, fix] = [problems.map(({ text }) => text).join('; '), fixesOf(problems).join('; ')];
  throw new Refusal(`The table ${showAddress(address)} cannot be written safely: ${faults}.${fix && ` Run: ${fix}`}`);
}
