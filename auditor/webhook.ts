/** Tells a webhook that a verdict has changed. Its URL is a secret, so no message holds any of it. */
import { unescape } from 'node:querystring';
import { codeOf } from '../runtime/faults.js';
import { pause } from '../runtime/retry.js';
import { readTold, saveTold, type Told } from '../store/ledger/told.js';
import type { Auditor } from './auditor.js';

const LIMIT_MS = 10_000;
/** Before each try. */
const PAUSES_MS = [0, 250, 1000];

interface Failure {
  readonly reason: string;
  readonly isFinal: boolean;
}

async function post(address: string, body: string, limitMs: number): Promise<Failure | undefined> {
  const url = new URL(address);
  const headers = new Headers({ 'content-type': 'application/json', 'user-agent': 'trueup' });
  if (url.username || url.password) {
    headers.set('authorization', `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64')}`);
    url.username = url.password = '';
  }
  const call = new AbortController();
  const timer = setTimeout(() => call.abort(), limitMs);
  try {
    const { ok, status } = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal: call.signal });
    if (ok) return undefined;
    const reason = `it answered ${status}${status < 400 ? ', and redirects are not followed' : ''}`;
    return { reason, isFinal: status < 500 && status !== 408 && status !== 429 };
  } catch (error) {
    const code = codeOf((error as Error).cause) || 'the request failed';
    return { reason: call.signal.aborted ? `no answer in ${limitMs / 1000} s` : code, isFinal: false };
  } finally {
    clearTimeout(timer);
    call.abort();
  }
}

/** It does not heed a stop, since the next audit may be a day away. A worker that cannot wait gives its job back. */
async function deliver({ stores }: Auditor, url: string, body: string): Promise<Failure | undefined> {
  let failure: Failure | undefined;
  for (const ms of PAUSES_MS) {
    await pause(ms);
    failure = await post(url, body, Math.min(LIMIT_MS, stores.timeouts.requestMs));
    if (!failure || failure.isFinal) break;
  }
  return failure;
}

/** Calls it unless it knows the run's verdict already. One that has never been called is taken to know `match`. */
export async function tellWebhook(
  auditor: Auditor,
  url: string,
  run: Told & { readonly pipeline: string },
  bodyOf: (previous: string | null) => object,
): Promise<void> {
  const { pipeline, verdict } = run;
  const postgres = await auditor.stores.ledger();
  async function tell(): Promise<void> {
    const told = await readTold(postgres, pipeline);
    // Another process has dealt with a later run.
    if (told && told.run >= run.run) return;
    if (verdict !== (told?.verdict ?? 'match')) {
      const failure = await deliver(auditor, url, JSON.stringify(bodyOf(told?.verdict ?? null)));
      if (failure) throw new Error(failure.reason);
      auditor.log.info({ pipeline }, `Told the webhook that the verdict is ${verdict}.`);
    }
    await saveTold(postgres, pipeline, run);
  }
  await postgres.exclusively(`trueup webhook ${pipeline}`, () => undefined, tell);
}
