/** Which field of a CSV line holds what. */
import { BadRecord } from '../bad-record.js';
import type { Definition } from '../pipeline.js';
import { isActionName, NEW, OLD, plainName } from './csv-lines.js';
import { fieldName, ordersOf, type Orders } from './orders.js';
import { slotOf, type Slot } from './row-text.js';

export interface Layout {
  readonly action: number;
  /** By place in the line. The action's place has none. */
  readonly slots: readonly (Slot | undefined)[];
  /** In change-csv, the places of the old and the new value. */
  readonly old?: number;
  readonly new?: number;
}

/** The columns of the fields that follow the action. */
function partsOf(format: Orders, order: readonly string[], { key }: Definition): readonly string[] {
  if (format.type !== 'change-csv') return order;
  const [value] = order.filter((name) => name !== key[0]);
  return [key[0], value, value];
}

function layoutOf(format: Orders, action: number, places: readonly number[], slots: Layout['slots']): Layout {
  return { action, slots, ...(format.type === 'change-csv' && { old: places[1], new: places[2] }) };
}

/** The layouts of a line with no header: the present one first. */
export function plainLayouts(format: Orders, definition: Definition): Layout[] {
  return ordersOf(format).map((order) =>
    layoutOf(format, 0, [1, 2, 3], [undefined, ...partsOf(format, order, definition).map((name) => slotOf(name, definition))]),
  );
}

/** The first field may be the action's under a column's name, such as `type`. */
function placeOf(names: readonly string[], matches: (name: string) => boolean): number {
  const places = names.flatMap((name, place) => (matches(name) ? [place] : []));
  if (places.length > 1 && places[0] === 0 && isActionName(names[0])) places.shift();
  if (places.length > 1) throw new BadRecord(`is under a header that has ${JSON.stringify(names[places[1]])} twice. Rename one`);
  return places[0] ?? -1;
}

function placesOf(names: readonly string[], parts: readonly Slot[], isChange: boolean): number[] {
  const named = ({ column, name }: Slot): number => {
    const wanted = column ? fieldName(column) : name;
    const exact = placeOf(names, (it) => it === wanted);
    return exact < 0 ? placeOf(names, (it) => it !== '' && plainName(it) === plainName(wanted)) : exact;
  };
  if (!isChange) return parts.map(named);
  const key = named(parts[0]);
  const [old, fresh] = [OLD, NEW].map((word) => placeOf(names, (it) => it !== names[key] && word.test(plainName(it))));
  const rest = names.filter((it, place) => it !== '' && !isActionName(it) && place !== old && place !== fresh);
  return [key < 0 && old >= 0 && fresh >= 0 && rest.length === 1 ? names.indexOf(rest[0]) : key, old, fresh];
}

/** By name, if the header's names leave no doubt. Else the columns are in their order, unless a name says otherwise. */
export function headedLayout(names: readonly string[], format: Orders, definition: Definition): Layout {
  const isChange = format.type === 'change-csv';
  const parts = partsOf(format, format.order, definition).map((name) => slotOf(name, definition));
  const places = placesOf(names, parts, isChange);
  const free = names.flatMap((name, place) => (name !== '' && !places.includes(place) ? [place] : []));
  const action = free.find((place) => isActionName(names[place])) ?? (places.includes(0) && free.length === 1 ? free[0] : 0);
  const extras = free.filter((place) => place !== action);
  const lacking = parts.filter((_, p) => places[p] < 0);
  const isAdded = ({ name }: Slot): boolean => ordersOf(format).some((order) => !order.includes(name));
  const mayLack = (part: Slot): boolean => !isChange && !part.isKey && (extras.length === 0 || isAdded(part));

  if (!places.includes(action) && lacking.every(mayLack)) {
    const slots = names.map((name, place) => {
      if (places.includes(place)) return parts[places.indexOf(place)];
      const isUsable = name !== '' && !slotOf(name, definition).column;
      return place === action ? undefined : slotOf(isUsable ? name : `field ${place + 1} of the header`, definition);
    });
    return layoutOf(format, action, places, slots.slice(0, names.findLastIndex(Boolean) + 1));
  }
  const width = names.findLastIndex(Boolean) + 1;
  const isInPlace = (layout: Layout): boolean =>
    layout.slots.length === width &&
    places.every((place, p) => place < 0 || (isChange ? place === p + 1 : layout.slots[place]?.name === parts[p].name));
  const plain = action === 0 ? plainLayouts(format, definition).find(isInPlace) : undefined;
  if (plain) return plain;

  const wanted = isChange ? ['action', parts[0].name, 'old', 'new'] : ['action', ...parts.map(({ name }) => name)];
  throw new BadRecord(
    `is under the header ${JSON.stringify(names.join(', ').slice(0, 200))}, which does not say which field is which. ` +
      `Give it the names ${wanted.join(', ')}${isChange ? '' : ", or set read: { COLUMN: { path: THE HEADER'S NAME } }"}`,
  );
}
