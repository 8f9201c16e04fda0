import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
// Pinned: 1.6.0 crashes Node 20 as it loads.
import { tryLock } from 'fs-native-extensions';
import { messageOf, Refusal } from '../runtime/faults.js';

function lockFolder(folder: string, setting: string): () => void {
  let fd: number;
  try {
    mkdirSync(dirname(folder), { recursive: true });
    fd = openSync(`${folder}.lock`, 'a');
  } catch (error) {
    throw new Refusal(
      `Cannot keep an embedded engine in ${folder}: ${messageOf(error)}. Make it writable, or set ${setting}: URL.`,
    );
  }
  if (tryLock(fd)) return () => closeSync(fd);
  closeSync(fd);
  throw new Refusal(
    `Another trueup process is using ${folder}, and an embedded engine serves one at a time. ` +
      `Stop that process, or set ${setting}: URL to use a server.`,
  );
}

/**
 * Claims an embedded engine's folder until `unlock` is called. The system frees it if the process dies. An engine that fails to
 * open frees it too, or this process's next try would be told that another is using it.
 */
export async function openLocked<T>(folder: string, setting: string, open: (unlock: () => void) => Promise<T>): Promise<T> {
  const unlock = lockFolder(folder, setting);
  try {
    return await open(unlock);
  } catch (error) {
    unlock();
    throw error;
  }
}
