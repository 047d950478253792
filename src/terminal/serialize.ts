import { DEFAULT_SCHEMA, dump, Type, type DumpOptions } from 'js-yaml';
import { needsQuotes } from '../parsing/scalars.js';

/** js-yaml quotes a string that any type of its schema would claim, so one more type claims what kubectl would misread. */
const YAML_OPTIONS: DumpOptions = {
  schema: DEFAULT_SCHEMA.extend({ implicit: [new Type('!kubectl', { kind: 'scalar', resolve: needsQuotes })] }),
  noRefs: true,
  lineWidth: -1,
};

/** One YAML or JSON document that ends in a newline, and is safe both for kubectl and for a terminal. */
export function serialize(value: unknown, format: 'yaml' | 'json'): string {
  const text = format === 'json' ? `${JSON.stringify(value, null, 2)}\n` : dump(value, YAML_OPTIONS);
  // JSON.stringify leaves DEL and the C1 controls unescaped, and a terminal acts on them.
  return text.replace(/[\x7f-\x9f]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
