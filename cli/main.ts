import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { CommanderError } from 'commander';
import { logFault, openLog } from './log.js';
import { allowClosedOutput, flushed } from './output.js';
import { runProgram } from './program.js';
import { EXIT } from './exit.js';

// Node's own status for a crash is 1, which here means drift.
process.on('uncaughtException', (error) => {
  void openLog('error').then((log) => {
    logFault(log, error);
    process.exit(EXIT.error);
  });
});

async function main(): Promise<void> {
  allowClosedOutput();
  try {
    process.exitCode = await runProgram(process.argv);
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.error;
  }
  await flushed();
  // Node waits at exit for its compiler's threads, and for ever if one of them has asked for a collection (nodejs/node#54918).
  // After this one the heap has room, so none does.
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
  // A connection to a server that has gone silent would keep the process alive.
  process.exit();
}

// The bundle is a script, with no await at its top level. So Node would not notice a command that is left waiting for nothing.
process.once('beforeExit', () => {
  throw new Error('The command ended before it was done.');
});
void main();
