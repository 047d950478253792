/** The RE2 expressions of `pattern`. */
import { createRequire } from 'node:module';
import type * as re2 from 're2js';
import { messageOf } from '../../model/errors.js';
import { memoized } from '../../model/multimap.js';
import type { KeyRule } from './schema.js';

/** In RE2 instructions. `^cc-[0-9]+$` has 9, and a repetition such as `{63}` multiplies the size of what it repeats. */
const MAX_PROGRAM_SIZE = 1000;

/**
 * RE2 takes linear time, but an annotation can hold 256 KiB. One step is one instruction for one character, and takes
 * up to 40 ns, so this many take 20 ms at worst.
 */
const MAX_STEPS = 500_000;

const SHORT_LENGTH = 256;

const IGNORES_CASE = /\(\?[msU]*i/;
const UNICODE_CLASS = /\\[pP]|-(?:\\x\{|[\u0080-\uffff])/;

let library: typeof re2 | undefined;
const programs = new WeakMap<KeyRule, re2.RE2JS>();

/** Loads the library on first use, since most installations have no pattern. Plans are synchronous, hence `require`. */
function programOf(rule: KeyRule): re2.RE2JS {
  const { RE2JS } = (library ??= createRequire(import.meta.url)('re2js') as typeof re2);
  return memoized(programs, rule, () => RE2JS.compile(rule.pattern ?? ''));
}

export function patternFault(rule: KeyRule): string | undefined {
  const { pattern = '' } = rule;
  if (pattern === '') return 'must not be empty';
  // RE2 folds the case of such a class one character at a time, which takes milliseconds for each.
  if (IGNORES_CASE.test(pattern) && UNICODE_CLASS.test(pattern))
    return 'cannot both ignore case and have a Unicode class or range';
  try {
    return programOf(rule).programSize() > MAX_PROGRAM_SIZE ? 'is too large; use smaller counts in {}' : undefined;
  } catch (error) {
    return `is not valid RE2, which has no lookaround or backreferences: ${messageOf(error).replace('error parsing regexp: ', '')}`;
  }
}

/** Matches the values of one object against patterns, within a limit on the total number of steps. */
export class PatternMatcher {
  /** Long values have a separate limit, so that they cannot use up the steps and make a short value fail. */
  private readonly steps = { short: MAX_STEPS, long: MAX_STEPS };

  /** Undefined if the value is too long for the steps that are left. */
  matches(rule: KeyRule, value: string): boolean | undefined {
    const program = programOf(rule);
    const steps = program.programSize() * (value.length + 1);
    const length = value.length > SHORT_LENGTH ? 'long' : 'short';
    if (steps > this.steps[length]) return undefined;
    this.steps[length] -= steps;
    return program.test(value);
  }
}
