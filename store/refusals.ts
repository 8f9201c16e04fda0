/** The ways in which a table and its ledger can have parted, in the same words for both engines. */
import { Refusal } from '../runtime/faults.js';
import { configuredName, type Entry } from './ledger/pipelines.js';
import { fixesOf, type Problem } from './problems.js';
import { MARKER_SUFFIX, showAddress, type Address } from './table.js';

/** A pipeline, which the ledger may not know yet. */
export type Who = Pick<Entry, 'name' | 'address'> & Partial<Pick<Entry, 'uid'>>;

/** The table has rows that this ledger cannot answer for. */
export class Foreign extends Refusal {}

export class ForeignMarker extends Foreign {}

export class NameTaken extends Refusal {
  constructor(
    message: string,
    readonly suffix: string,
  ) {
    super(message);
  }
}

export function startAgain(pipeline: string, flags?: string): string {
  return `run "${['trueup rebuild', configuredName(pipeline), flags].filter(Boolean).join(' ')}", which fills the table anew from the input`;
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
  return new ForeignMarker(
    `The table ${showAddress(address)} is written by a pipeline that this ledger does not know: another one writes it, or its ledger was lost. ` +
      `Set postgres: to that ledger, or choose another into.table, or ${startAgain(name, '--force')}.`,
  );
}

export function foreignRows({ address }: Who): Refusal {
  return new Foreign(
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
  return new NameTaken(
    `${showAddress(address)}${suffix} exists and is not trueup's, and this pipeline needs that name. Rename or drop it, or choose another into.table.`,
    suffix,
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

export function shadowGone(): Refusal {
  return new Refusal('Another command has dropped or finished this rebuild. See "trueup status".');
}

export function refuseUnsafe(address: Address, all: readonly Problem[]): void {
  const problems = all.filter(({ level }) => level === 'unsafe');
  if (problems.length === 0) return;
  const [faults, fix] = [problems.map(({ text }) => text).join('; '), fixesOf(problems).join('; ')];
  throw new Refusal(`The table ${showAddress(address)} cannot be written safely: ${faults}.${fix && ` Run: ${fix}`}`);
}
