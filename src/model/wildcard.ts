/** Patterns in which `*` stands for any text. Nothing backtracks, so the time is linear in the text. */
import type { ObjectMeta } from './objects.js';

export function matchesPattern(pattern: string, text: string): boolean {
  if (!pattern.includes('*')) return pattern === text;
  const [prefix = '', ...parts] = pattern.split('*');
  const suffix = parts.pop() ?? '';
  if (!text.startsWith(prefix) || !text.endsWith(suffix)) return false;
  // The earliest place for each part leaves the most room for the rest, so no other needs trying.
  let position = prefix.length;
  for (const part of parts) {
    const at = text.indexOf(part, position);
    if (at < 0) return false;
    position = at + part.length;
  }
  return position <= text.length - suffix.length;
}

export function matchesAny(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesPattern(pattern, text));
}

/** A controller's new pod has only the start of its name. That decides a pattern that ends in `*`, and no other. */
export function matchesName(patterns: readonly string[], { name, generateName }: ObjectMeta): boolean {
  if (name) return matchesAny(patterns, name);
  return (
    generateName !== undefined &&
    patterns.some((pattern) => pattern.endsWith('*') && matchesPattern(pattern, generateName))
  );
}
