import { withFold } from '../../auditor/fold.js';
import type { Pipeline } from '../../changelog/pipeline.js';
import type { Point } from '../../connector/rebuild-start.js';
import { rebuild, type Rebuilt } from '../../connector/rebuild.js';
import { unlessAborted } from '../../runtime/abort.js';
import { Refusal } from '../../runtime/faults.js';
import { counted } from '../../runtime/words.js';
import { outlasting } from '../../store/ledger/lock.js';
import { findEntry } from '../../store/ledger/pipelines.js';
import { withoutRebuild } from '../../store/ledger/rebuilds.js';
import { dropShadow } from '../../store/swap-shadow.js';
import { settle } from '../../store/swap.js';
import { showAddress } from '../../store/table.js';
import { start } from '../config/values.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { print } from '../output.js';
import { catchingSignals, type Shutdown } from '../shutdown.js';

export interface RebuildOptions {
  readonly from?: string;
  readonly offsets?: string;
  readonly force?: boolean;
  readonly abandon?: boolean;
}

function pointOf({ from, offsets }: RebuildOptions): Point | undefined {
  if (from !== undefined) {
    const { data, error } = start.safeParse(from);
    if (error) throw new Refusal(`--from ${error.issues[0].message}.`);
    return data;
  }
  if (offsets === undefined) return undefined;
  const pairs = offsets.split(',').map((pair) => /^(\d{1,9}):(\d{1,15})$/.exec(pair.trim())?.slice(1).map(Number) ?? []);
  const point = Object.fromEntries(pairs) as Record<number, number>;
  if (pairs.every((pair) => pair.length === 2) && Object.keys(point).length === pairs.length) return point;
  throw new Refusal('--offsets must name each partition once, with its first offset, such as 0:120,1:340.');
}

export async function rebuildOne(
  context: Context,
  pipeline: Pipeline,
  options: RebuildOptions,
  { stopping, abandoned }: Shutdown,
): Promise<Rebuilt> {
  const { stores, log, retry } = context;
  const { name } = pipeline;
  const point = pointOf(options);
  const postgres = await retry(() => stores.ledger(), stopping);
  const alone = <T>(work: () => Promise<T>): Promise<T> =>
    retry(() => outlasting((it) => withFold(postgres, name, log.child({ pipeline: name }), it), work), stopping);
  const worker = { stores, log, retry, pipelineCount: 1, stopping, abandoned };
  const source = await context.source(pipeline);
  return withoutRebuild(postgres, name, () =>
    rebuild(worker, pipeline, source, { point, isForced: options.force ?? false, alone }),
  );
}

function describe({ name, from }: Pipeline, { address, origins, deadLetters, notes }: Rebuilt): string[] {
  const offsets = [...origins].map(([partition, { offset }]) => `${partition}:${offset}`).join();
  return [
    `${name}: rebuilt ${showAddress(address)} in ${address.engine}${from.kind === 'topic' ? ` from the offsets ${offsets}` : ''}.`,
    ...(deadLetters > 0 ? [`It has ${counted(deadLetters, 'dead letter')}. See "trueup dead-letters ${name}".`] : []),
    ...notes,
    'Workers that run with this configuration go on by themselves. Start or restart any others.',
  ];
}

async function abandon({ stores }: Context, name: string): Promise<string> {
  const postgres = await stores.ledger();
  return withoutRebuild(postgres, name, async () => {
    if (await dropShadow(stores, name)) return `${name}: dropped the unfinished rebuild. The table is as it was.`;
    if (!(await findEntry(postgres, name))?.swap) return `${name} has no unfinished rebuild.`;
    await settle(stores, name);
    throw new Refusal('The rebuild had begun its swap, which cannot be undone. It is finished now.');
  });
}

export function rebuildPipeline(context: Context, name: string, options: RebuildOptions): Promise<Exit> {
  return inTurn(context, [name], async (pipeline) => {
    if (options.abandon) return void (await print(await abandon(context, name)));
    await catchingSignals(context.log, async (shutdown) => {
      try {
        const rebuilt = await unlessAborted(rebuildOne(context, pipeline, options, shutdown), shutdown.abandoned);
        await print(describe(pipeline, rebuilt));
      } catch (error) {
        if (error instanceof Refusal || !shutdown.stopping.aborted) throw error;
        throw new Refusal('Stopped before the end of the rebuild. Run the same command to go on, or add --abandon.');
      }
    });
  });
}
