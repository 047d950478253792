/** Checks on the wildcard patterns that a required annotation's value must match. */
import { formatFault, type Fault } from '../../model/faults.js';
import type { Requirements } from './schema.js';

const MAX_PATTERNS = 32;
const MAX_PATTERN_LENGTH = 250;

/**
 * An annotation can hold 256 KiB, and each pattern searches all of it. V8's search is linear only for about 250
 * characters of pattern, so both the length and the number are bounded.
 */
export function wildcardFaults(require: Requirements | undefined): Fault[] {
  const seen = new Set<string>();
  return (require?.annotations ?? []).flatMap(({ key, values = [] }, index): Fault[] => {
    const path = ['spec', 'require', 'annotations', index];
    if (seen.has(key)) return [{ path: [...path, 'key'], message: 'is listed twice' }];
    seen.add(key);
    const patterns = values.filter((value) => value.includes('*'));
    const message = `may have ${MAX_PATTERNS} wildcard patterns at most, of up to ${MAX_PATTERN_LENGTH} characters each`;
    const fits = patterns.length <= MAX_PATTERNS && patterns.every(({ length }) => length <= MAX_PATTERN_LENGTH);
    return fits ? [] : [{ path: [...path, 'values'], message }];
  });
}

/** Anchors, `.+`, a `.*` that ends no word, escapes, ranges and alternatives. `v1.*` is a sound wildcard pattern. */
const REGULAR_EXPRESSION = /^\^|\$$|\.\+|(?<![\w*])\.\*|\\[dws.]|\[\^?\w-\w|\([^()|]{1,100}\|/;
/** In Kyverno and in a shell, `?` stands for one character. In a URL it starts the query. */
const QUESTION_MARK = /^\?|\?(?<!\/[^/?]*\?)[*?]/;

/**
 * An annotation may hold any text, so these patterns are valid. But they are most likely written for another tool, and
 * then no value that their author has in mind would match.
 */
export function wildcardWarnings(require: Requirements | undefined): string[] {
  return (require?.annotations ?? []).flatMap(({ values = [] }, index) =>
    values.flatMap((value, position) => {
      const message = foreignSyntaxIn(value);
      const path = ['spec', 'require', 'annotations', index, 'values', position];
      return message === undefined ? [] : formatFault({ path, message });
    }),
  );
}

function foreignSyntaxIn(pattern: string): string | undefined {
  const rule = 'only * is a wildcard, and all else must match literally; to accept any value, leave out values';
  if (REGULAR_EXPRESSION.test(pattern)) return `looks like a regular expression, but ${rule}`;
  return QUESTION_MARK.test(pattern) ? `seems to use ? as a wildcard, but ${rule}` : undefined;
}
