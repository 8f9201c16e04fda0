import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { removeFolder, temporaryFolder } from './cleanup.js';
import { freePort, LOOPBACK } from './ports.js';
import { runProgram } from './programs.js';
import { launch, type Server } from './server.js';

const VERSION = '2.3.1.Final';
const NAME = `apicurio-registry-app-${VERSION}`;
const HOME = fileURLToPath(new URL(`../../.servers/${NAME}`, import.meta.url));

export const QUICK_JVM = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-XX:-UsePerfData'];

/** Where Apicurio Registry is, with Apache Avro's Java library under lib/. The first call fetches it from Maven Central. */
export async function registryHome(): Promise<string> {
  if (existsSync(HOME)) return HOME;
  await mkdir(dirname(HOME), { recursive: true });
  // Fetched aside and renamed, so that an interrupted download never looks complete.
  const partial = await mkdtemp(`${HOME}-`);
  try {
    const artifact = `-Dartifact=io.apicurio:apicurio-registry-app:${VERSION}:tar.gz:all`;
    await runProgram('mvn', ['-B', '-q', 'dependency:copy', artifact, `-DoutputDirectory=${partial}`], { cwd: partial });
    await runProgram('tar', ['xzf', `${NAME}-all.tar.gz`], { cwd: partial });
    await rm(join(partial, `${NAME}-all.tar.gz`));
    await rename(partial, HOME);
  } finally {
    removeFolder(partial);
  }
  return HOME;
}

/** A real registry that keeps its schemas in memory. `url` is the root of its Confluent API. */
export async function startRegistry(): Promise<Server & { url: string }> {
  const [home, port, folder] = [await registryHome(), await freePort(), temporaryFolder('registry')];
  const url = `http://${LOOPBACK}:${port}/apis/ccompat/v6`;
  const settings = [`-Dquarkus.http.host=${LOOPBACK}`, `-Dquarkus.http.port=${port}`, `-Djava.io.tmpdir=${folder}`];
  return launch(
    {
      name: 'Apicurio Registry',
      folder,
      program: 'java',
      args: [...QUICK_JVM, '-Xmx512m', ...settings, '-jar', join(home, `${NAME}-runner.jar`)],
      stopSignal: 'SIGTERM',
      isReady: async (log) => log.includes('Listening on') && (await fetch(`${url}/subjects`)).ok,
    },
    { url },
  );
}
