/** How the demo shows a command, and a table. */
import { Refusal } from '../../runtime/faults.js';
import type { Exit } from '../exit.js';
import { aligned, print } from '../output.js';

export const indented = (rows: string[][]): string[] => aligned(rows).map((line) => `   ${line}`);

export async function step(command: string, expected: Exit, work: () => Promise<Exit>): Promise<void> {
  await print(['', `$ trueup ${command}`]);
  const status = await work();
  if (status !== expected) throw new Refusal(`The demo expected exit status ${expected} from that command, and got ${status}.`);
}
