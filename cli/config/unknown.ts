import { closest } from 'fastest-levenshtein';
import { settingsOf } from './outline.js';
import { listed, nearest, showPath, type Path } from './problems.js';
import { CONFIGURATION } from './schema.js';

const SETTINGS = settingsOf(CONFIGURATION);

/** The sentence about a `name` under `parent` that is not among the `known` ones. */
export function explainUnknown(parent: Path, name: string, known: readonly string[]): string {
  const path = [...parent, name];
  const meant = nearest(name, known);
  const homes = SETTINGS.filter((setting) => setting.split('.').at(-1) === name).map((setting) =>
    setting.replaceAll('*', 'NAME'),
  );
  // A missing space, or a comma inside { }, turns a password or a part of one into a name.
  const mayBeSecret =
    !/^[\w.-]{1,40}$/.test(name) ||
    (['sasl', 'schema_registry', 'http'].includes(String(parent.at(-1))) && !meant && homes.length === 0);
  if (mayBeSecret) {
    return (
      `${showPath(parent)} has a setting that is none of ${listed(known, 'and')}. ` +
      'Put a space after each colon, and quotes around a value that holds a comma'
    );
  }

  const unknown = `${showPath(path)} is not a setting`;
  if (homes.length > 0) return `${unknown} here. Check its indentation: it belongs at ${listed(homes, 'or')}`;
  if (meant) return `${unknown}. Did you mean ${meant}?`;
  return `${unknown}. The nearest is ${closest(name, known)}, out of ${listed(known, 'and')}`;
}
