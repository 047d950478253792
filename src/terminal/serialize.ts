import { stringify } from 'yaml';

/** kubectl reads YAML 1.1, in which strings such as `yes` and `on` need quotes to stay strings. */
const YAML_OPTIONS = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;

/** One YAML or JSON document that ends in a newline, and is safe both for kubectl and for a terminal. */
export function serialize(value: unknown, format: 'yaml' | 'json'): string {
  const text = format === 'json' ? `${JSON.stringify(value, null, 2)}\n` : stringify(value, YAML_OPTIONS);
  // Both writers put DEL and the C1 controls in double quotes but leave them unescaped, and a terminal acts on them.
  return text.replace(/[\x7f-\x9f]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
