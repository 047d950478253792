/** Patterns in which `*` stands for any text. Nothing backtracks, so the time is linear in the text. */
import { memoized, Multimap } from './multimap.js';
import type { ObjectMeta } from './objects.js';

export function matchesPattern(pattern: string, text: string): boolean {
  let star = pattern.indexOf('*');
  if (star < 0) return pattern === text;
  if (!text.startsWith(pattern.slice(0, star))) return false;
  // The earliest place for each part leaves the most room for the rest, so no other needs trying.
  let position = star;
  for (let next = pattern.indexOf('*', star + 1); next >= 0; star = next, next = pattern.indexOf('*', star + 1)) {
    const part = pattern.slice(star + 1, next);
    const at = text.indexOf(part, position);
    if (at < 0) return false;
    position = at + part.length;
  }
  const suffix = pattern.slice(star + 1);
  return position <= text.length - suffix.length && text.endsWith(suffix);
}

/** Up to this many patterns are each tried, which is faster than looking them up. */
const FEW_PATTERNS = 8;
/** Marks both ends of a pattern and of a text, so that a prefix or a suffix is a part like any other. */
const END = '\n';
/** Kubernetes allows most kinds no longer name. Looking up each piece of a long text is slower than trying each pattern. */
const MAX_NAME_LENGTH = 253;

/**
 * Finds the patterns that match a text without trying them all. A text that matches `web-*-eu-*` holds both `web-` and
 * `-eu-`, so the pattern is filed under the one that has fewer patterns so far.
 */
export class PatternSet {
  private readonly patterns = new Set<string>();
  private readonly wildcards: string[] = [];
  private readonly byPart = new Multimap<string, string>();
  /** The lengths of the filed parts, by their first character. */
  private readonly lengths = new Map<string, Set<number>>();

  constructor(patterns: readonly string[] = []) {
    for (const pattern of patterns) this.add(pattern);
  }

  add(pattern: string): void {
    if (this.patterns.has(pattern)) return;
    this.patterns.add(pattern);
    if (!pattern.includes('*')) return;
    this.wildcards.push(pattern);
    const [part = END] = `${END}${pattern}${END}`
      .split('*')
      .filter((each) => each !== '' && each !== END)
      .sort((a, b) => this.byPart.count(a) - this.byPart.count(b) || b.length - a.length);
    this.byPart.add(part, pattern);
    memoized(this.lengths, part.charAt(0), () => new Set<number>()).add(part.length);
  }

  matching(text: string): string[] {
    const wildcards = this.candidates(text).filter((pattern) => matchesPattern(pattern, text));
    return this.patterns.has(text) && !text.includes('*') ? [text, ...wildcards] : wildcards;
  }

  private candidates(text: string): readonly string[] {
    if (this.wildcards.length <= FEW_PATTERNS || text.length > MAX_NAME_LENGTH) return this.wildcards;
    const marked = `${END}${text}${END}`;
    const found = new Set<string>();
    for (let start = 0; start < marked.length; start++) {
      for (const length of this.lengths.get(marked.charAt(start)) ?? []) {
        if (start + length > marked.length) continue;
        for (const pattern of this.byPart.get(marked.slice(start, start + length))) found.add(pattern);
      }
    }
    return [...found];
  }
}

/** A policy may list thousands of names or values, and each object is tested against the same list. */
const patternSets = new WeakMap<readonly string[], PatternSet>();

/** A long list is indexed the first time, so it must not change afterwards. */
function patternsMatching(patterns: readonly string[], text: string): string[] {
  if (patterns.length <= FEW_PATTERNS) return patterns.filter((pattern) => matchesPattern(pattern, text));
  return memoized(patternSets, patterns, () => new PatternSet(patterns)).matching(text);
}

export function matchesAny(patterns: readonly string[], text: string): boolean {
  return patternsMatching(patterns, text).length > 0;
}

/** A controller's new pod has only the start of its name. That decides a pattern that ends in `*`, and no other. */
export function matchesName(patterns: readonly string[], { name, generateName }: ObjectMeta): boolean {
  if (name) return matchesAny(patterns, name);
  return (
    generateName !== undefined && patternsMatching(patterns, generateName).some((pattern) => pattern.endsWith('*'))
  );
}
