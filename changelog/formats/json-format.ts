import { afterByteOrderMark } from '../byte-order-mark.js';
import type { Bytes } from '../bytes.js';
import type { Changes } from '../changes.js';
import type { JsonFormatOptions } from '../format.js';
import type { Messages } from '../messages.js';
import { rowColumns, type Definition, type Limits } from '../pipeline.js';
import { isFromCanal, withCanalBytes } from '../reading/canal.js';
import { withConnectSchema } from '../reading/connect-schema.js';
import { envelopeOf } from './envelopes.js';
import type { KeyPattern } from './images.js';
import { JsonChanges } from './json-changes.js';
import type { MessageFormat, Observer, Surprise } from './message-format.js';
import { MessageKey } from './message-key.js';
import { rowFieldNames } from './paths.js';
import { SourceTables } from './source-tables.js';
import { mayBeWrapped, rowSchema, Wrappers } from './wrapper.js';

const MOST_READINGS = 32;

/** Decodes the messages of any JSON envelope, each under the readings that its schema implies if it comes with one. */
export class JsonFormat implements MessageFormat {
  private readonly key: MessageKey;
  private readonly declared: JsonChanges;
  private readonly canal: JsonChanges | undefined;
  private readonly wrappers: Wrappers<JsonChanges>;
  /** The one that scanned the last message, unless that was a tombstone or no JSON. */
  private scanned: JsonChanges | undefined;

  constructor(format: JsonFormatOptions, definition: Definition, limits: Limits, observer: Observer) {
    const envelope = envelopeOf(format);
    const columns = rowColumns(definition);
    this.key = new MessageKey(columns.slice(0, definition.key.length), limits);
    const tables = new SourceTables('table' in format ? format.table : undefined, observer);
    const setting = { envelope, definition, limits, observer, key: this.key, tables };
    this.declared = new JsonChanges(columns, setting);
    const canal = format.type === 'canal-json' ? withCanalBytes(columns) : undefined;
    this.canal = canal && new JsonChanges(canal, setting);

    const byReadings = new Map<string, JsonChanges>();
    const changesUnder = (schema: unknown): JsonChanges => {
      const implied = withConnectSchema(columns, rowSchema(schema, envelope.images));
      if (implied.every((column, c) => column === columns[c])) return this.declared;
      const readings = JSON.stringify(implied.map(({ read }) => read));
      const changes = byReadings.get(readings) ?? new JsonChanges(implied, setting);
      if (byReadings.size < MOST_READINGS) byReadings.set(readings, changes);
      return changes;
    };
    const ownFields = envelope.images ? [] : rowFieldNames(columns);
    this.wrappers = new Wrappers(ownFields, changesUnder, (changes, bytes, start, end) => {
      changes.scan(bytes, start, end);
      this.scanned = changes;
    });
  }

  decode(bytes: Bytes, { spans }: Messages, i: number, into: Changes): Surprise | void {
    const { declared } = this;
    const at = i * 4;
    const end = spans[at + 3];
    const size = end - spans[at + 2] + spans[at + 1] - spans[at];
    this.key.moveTo(spans[at], spans[at + 1]);
    this.scanned = undefined;
    // Flink takes no bytes for a tombstone too. Where only a tombstone removes a row, that is too little to go on.
    if (spans[at + 2] < 0 || (spans[at + 2] === end && declared.announcesRemovals))
      return declared.appendTombstone(bytes, size, into);

    const start = afterByteOrderMark(bytes.u8, spans[at + 2], end);
    if (mayBeWrapped(bytes, start, end) && this.wrappers.open(bytes, start, end)) return this.appendPayload(bytes, size, into);
    const changes = this.canal !== undefined && isFromCanal(bytes, start, end) ? this.canal : declared;
    changes.scan(bytes, start, end);
    this.scanned = changes;
    return changes.append(bytes, size, into);
  }

  private appendPayload(bytes: Bytes, size: number, into: Changes): Surprise | void {
    if (this.scanned?.isNull() === false) return this.scanned.append(bytes, size, into);
    this.scanned = undefined;
    this.declared.appendTombstone(bytes, size, into);
  }

  keyPatterns(bytes: Bytes): KeyPattern[] {
    return this.scanned?.keyPatterns(bytes) ?? [];
  }
}
