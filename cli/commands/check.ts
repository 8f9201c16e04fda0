import { counted } from '../../runtime/words.js';
import { wantsOverlay } from '../../store/overlay.js';
import { ddlOf } from '../../store/tables.js';
import { viewEdgesOf } from '../../store/windows-view.js';
import { checkPipelines } from '../check/pipelines.js';
import { errorsIn, linesOf } from '../check/report.js';
import { choose, type Context } from '../context.js';
import { EXIT, type Exit } from '../exit.js';
import { print } from '../output.js';

export async function check(context: Context, names: readonly string[], isDdl: boolean): Promise<Exit> {
  const pipelines = choose(context.config, names);
  if (isDdl) {
    for (const pipeline of pipelines) {
      const { name, definition } = pipeline;
      const { engine, isUsers } = definition.into;
      const own = isUsers ? '. The table is yours to make, and a run makes its marker and its view' : '';
      const statements = ddlOf(definition, wantsOverlay(pipeline), viewEdgesOf(pipeline));
      await print([`-- ${name}, in ${engine}${own}`, ...statements.map((statement) => `${statement};`)]);
    }
    return EXIT.done;
  }

  let errors = 0;
  for await (const section of checkPipelines(context, pipelines)) {
    errors += errorsIn(section);
    await print(linesOf(section));
  }
  if (errors > 0) context.log.error(`The check found ${counted(errors, 'error')}.`);
  return errors > 0 ? EXIT.error : EXIT.done;
}
