/** chdb is an optional dependency, since it is so large. */
import { messageOf, Refusal } from '../../runtime/faults.js';

export async function loadChdb(): Promise<typeof import('chdb')> {
  try {
    return await import('chdb');
  } catch (error) {
    const [problem] = messageOf(error).split('\n');
    const why = /^Cannot find (module|package) 'chdb'/.test(problem) ? 'is not installed' : `did not load (${problem})`;
    throw new Refusal(
      `Embedded ClickHouse needs the chdb package, which ${why}. Run "npm install chdb" (540 MB, Linux or macOS), or set clickhouse: URL.`,
    );
  }
}

export function whyNoChdb(): Promise<string | undefined> {
  return loadChdb().then(() => undefined, messageOf);
}
