import { reset } from '../../store/ledger/reset.js';
import { showAddress } from '../../store/table.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { print } from '../output.js';

export function resetPipeline(context: Context, name: string, apply: boolean): Promise<Exit> {
  return inTurn(context, [name], async (pipeline) => {
    const { table, wasKnown, hasEvents, wasRebuilding, toEmpty } = await reset(context.stores, pipeline, apply);
    const named = table && `the table ${showAddress(table)} in ${table.engine}`;
    const losses = [
      ...(named ? [toEmpty ? `the view and the marker of ${named}` : `${named}, with its view and its marker`] : []),
      ...(wasKnown ? ['its positions, its dead letters and its fold. The audit log stays'] : []),
      ...(hasEvents ? ['the events that its audits have loaded'] : []),
      ...(wasRebuilding ? ['its unfinished rebuild'] : []),
    ];
    if (losses.length === 0) return void (await print(`${name} has written nothing, so there is nothing to reset.`));
    await print([
      `${name}: ${apply ? 'dropped' : 'would drop'}`,
      ...losses.map((loss) => `  ${loss}`),
      ...(toEmpty ? [`The table is yours and stays. Before the next run, empty it: ${toEmpty}`] : []),
      apply
        ? 'The next run fills the table from the start of the input.'
        : 'Only what the input still holds can be written again. To go ahead, stop the workers and add --apply.',
    ]);
  });
}
