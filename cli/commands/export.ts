import { jsonWriter } from '../../changelog/row-json.js';
import { Refusal } from '../../runtime/faults.js';
import { trackProgress } from '../../runtime/progress.js';
import { countCorrections } from '../../store/ledger/corrections.js';
import { CORRECTED_SUFFIX } from '../../store/overlay.js';
import { settledEntry } from '../../store/swap.js';
import { showAddress } from '../../store/table.js';
import { openTable } from '../../store/tables.js';
import { inTurn, type Context } from '../context.js';
import type { Exit } from '../exit.js';
import { print } from '../output.js';

const PROGRESS_MS = 3000;

export function exportRows(context: Context, name: string, isCorrected = false): Promise<Exit> {
  return inTurn(context, [name], async () => {
    const entry = await settledEntry(context.stores, name);
    const table = await openTable(context.stores, entry);
    await table.verify(entry);
    const postgres = await context.stores.ledger();
    const presence = isCorrected ? await table.overlay.look(postgres) : undefined;
    const hasView = presence?.view === 'own' && presence.table === 'own';
    if (isCorrected && !hasView && (await countCorrections(postgres, entry)) > 0) {
      throw new Refusal(
        `The view ${showAddress(entry.address)}${CORRECTED_SUFFIX} or its table was dropped. Run "trueup run ${name} --once", which makes them again.`,
      );
    }
    const { columns } = entry.definition;
    const toJson = jsonWriter(columns);
    const progress = trackProgress(context.log.child({ pipeline: name }), 'Exported', PROGRESS_MS);
    const onRows = (rows: string[]): Promise<boolean> => (progress.advance(rows.length), print(rows.map(toJson)));
    await table.live(columns, onRows, hasView ? 'corrected' : 'view');
  });
}
