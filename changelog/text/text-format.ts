import { Refusal } from '../../runtime/faults.js';
import type { TextFormatOptions } from '../format.js';
import type { MessageFormat, Observer } from '../formats/message-format.js';
import type { Definition, Limits } from '../pipeline.js';

export const textFormat: (
  format: TextFormatOptions,
  definition: Definition,
  limits: Limits,
  observer: Observer,
) => MessageFormat = (format) => {
  throw new Refusal(`The format ${format.type} is not built yet.`);
};
