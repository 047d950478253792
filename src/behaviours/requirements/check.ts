/** Checks on `require` that need no cluster. Defaults may be missing from it. */
import type { Review } from '../../engine/contract/behaviour.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { formatFault, type Fault, type FieldPath } from '../../model/faults.js';
import { append } from '../../model/lists.js';
import { MAX_NAME_LENGTH, quote } from '../../model/syntax.js';
import { matchesAny } from '../../model/wildcard.js';
import { patternFault } from './pattern.js';
import { coversKey, isRecord, limitsValues, refusesValue, type KeySlot } from './rules.js';
import type { KeyRule, Requirements } from './schema.js';

const MAX_WILDCARD_VALUES = 32;
const MAX_WILDCARD_LENGTH = 250;
const MAX_WILDCARD_KEYS = 100;
const MAX_EXEMPTIONS = 500;
/** For all of a policy's patterns together. It bounds the time that they take to compile. */
const MAX_PATTERN_CHARACTERS = 2000;
const REQUIRE = ['spec', 'require'];

/** A key that the same policy sets on the object, or removes. */
export interface OwnEdit extends KeySlot {
  readonly path: FieldPath;
  /** Absent where it is not known beforehand. */
  readonly value?: string | undefined;
  readonly removes?: true;
}

interface Listed {
  readonly rule: KeyRule;
  readonly at: KeySlot['at'];
  readonly isForbidden: boolean;
  readonly path: FieldPath;
}

export function hasRules(require: Requirements | undefined): boolean {
  return require !== undefined && rulesOf(require).length > 0;
}

export function checkRequirements(
  require: Requirements,
  edits: readonly OwnEdit[],
  namespaced: boolean,
  isTooLarge = false,
): Review {
  const rules = rulesOf(require);
  const faults = [
    ...rules.flatMap(ruleFaults),
    ...repeatedKeys(rules),
    ...sizeFaults(require, rules),
    ...exemptionFaults(require, namespaced),
  ];
  // The checks that follow run the patterns, so those must be sound.
  if (faults.length === 0) append(faults, firstPatternFault(rules));
  // Looking for contradictions compares each key and value with every other. A policy that is too large for that is
  // refused for its size, or is a stored one that must keep working.
  if (faults.length > 0 || isTooLarge) return { faults, warnings: [] };
  return {
    faults: [...contradictingRules(require, rules), ...edits.flatMap((edit) => contradictingEdit(require, edit))],
    warnings: rules.flatMap(ruleWarnings).map(formatFault),
  };
}

function rulesOf(require: Requirements): Listed[] {
  return (['label', 'annotation'] as const).flatMap((at) => {
    const field = `${at}s` as const;
    const listed = (rules: readonly KeyRule[] = [], ...path: string[]): Listed[] =>
      rules.map((rule, index) => ({ rule, at, isForbidden: path.length > 1, path: [...REQUIRE, ...path, index] }));
    return [...listed(require[field], field), ...listed(require.forbid?.[field], 'forbid', field)];
  });
}

function ruleFaults({ rule, at, isForbidden, path }: Listed): Fault[] {
  const { key, values, pattern, optional } = rule;
  const fault = (field: string, message: string): Fault[] => [{ path: [...path, field], message }];
  if (values !== undefined && pattern !== undefined) return fault('pattern', 'cannot be set together with values');
  if (!isForbidden && !optional && key.includes('*'))
    return fault('key', 'may have a wildcard only with optional: true');
  if ((isForbidden || optional) && isRecord(key)) return fault('key', 'is a record that kubectl or Chaperone keeps');
  // An annotation can hold 256 KiB, and each wildcard searches all of it. V8's search is linear only for about 250
  // characters, so both the length and the number are bounded.
  const wild = at === 'annotation' ? (values ?? []).filter((value) => value.includes('*')) : [];
  return wild.length <= MAX_WILDCARD_VALUES && wild.every(({ length }) => length <= MAX_WILDCARD_LENGTH)
    ? []
    : fault(
        'values',
        `may have ${MAX_WILDCARD_VALUES} wildcard patterns at most, of up to ${MAX_WILDCARD_LENGTH} characters each`,
      );
}

/** Listing an annotation again would get around the limit on its wildcards. */
function repeatedKeys(rules: readonly Listed[]): Fault[] {
  const seen = new Set<string>();
  return rules.flatMap(({ rule, at, isForbidden, path }): Fault[] => {
    const id = `${isForbidden} ${rule.key}`;
    if (at === 'label') return [];
    if (seen.has(id)) return [{ path: [...path, 'key'], message: 'is listed twice' }];
    seen.add(id);
    return [];
  });
}

function sizeFaults({ exempt = [] }: Requirements, rules: readonly Listed[]): Fault[] {
  const sizes = [
    [exempt.length, MAX_EXEMPTIONS, 'exemptions'],
    [rules.filter(({ rule }) => rule.key.includes('*')).length, MAX_WILDCARD_KEYS, 'keys with a wildcard'],
    [
      rules.reduce((sum, { rule }) => sum + (rule.pattern?.length ?? 0), 0),
      MAX_PATTERN_CHARACTERS,
      'characters in its patterns',
    ],
  ] as const;
  return sizes
    .filter(([count, max]) => count > max)
    .map(([count, max, noun]) => ({ path: REQUIRE, message: `has ${count} ${noun}, and may have at most ${max}` }));
}

function exemptionFaults({ exempt = [] }: Requirements, namespaced: boolean): Fault[] {
  return exempt.flatMap(({ name }, index): Fault[] => {
    const path = [...REQUIRE, 'exempt', index, 'name'];
    if (name.length > MAX_NAME_LENGTH) return [{ path, message: `must be at most ${MAX_NAME_LENGTH} characters` }];
    const remedy = namespaced ? 'give the name alone' : 'give the kind and the namespace in their own fields';
    return name.includes('/') ? [{ path, message: `must not have a slash; ${remedy}` }] : [];
  });
}

/** A pattern that is too large is slow to compile, so none is compiled after the first that has a fault. */
function firstPatternFault(rules: readonly Listed[]): Fault[] {
  for (const { rule, path } of rules) {
    const message = rule.pattern === undefined ? undefined : patternFault(rule);
    if (message !== undefined) return [{ path: [...path, 'pattern'], message }];
  }
  return [];
}

/** A required key that no object can have, since the key or each of its values is forbidden. */
function contradictingRules({ forbid, action }: Requirements, rules: readonly Listed[]): Fault[] {
  if (forbid === undefined) return [];
  return rules.flatMap(({ rule: { key, values, pattern }, at, isForbidden, path }): Fault[] => {
    const against = isForbidden ? [] : (forbid[`${at}s`] ?? []).filter((each) => coversKey(each.key, key));
    const isRuledOut = (value: string): boolean =>
      value.includes('*')
        ? against.some((each) => matchesAny(each.values ?? [], value))
        : refusesValue({ forbid: { [`${at}s`]: against }, action }, { at, key }, value)?.isTooLong === false;
    const forbidsAll = (each: KeyRule): boolean =>
      !limitsValues(each) ||
      each.values?.includes('*') === true ||
      each.pattern === '.*' ||
      (pattern !== undefined && each.pattern === pattern);
    if (against.some(forbidsAll))
      return [{ path: [...path, 'key'], message: 'is also forbidden, in spec.require.forbid' }];
    return against.length > 0 && values?.every(isRuledOut)
      ? [{ path: [...path, 'values'], message: 'are all forbidden, in spec.require.forbid' }]
      : [];
  });
}

function contradictingEdit(require: Requirements, { at, key, value, removes, path }: OwnEdit): Fault[] {
  const field = `${at}s` as const;
  if (removes) {
    const index = (require[field] ?? []).findIndex((rule) => rule.key === key && !rule.optional);
    return index < 0 ? [] : [{ path: [...REQUIRE, field, index, 'key'], message: 'is also in spec.removeAnnotations' }];
  }
  if (require.forbid?.[field]?.some((rule) => coversKey(rule.key, key) && !limitsValues(rule)))
    return [{ path, message: `sets the ${describeSlot({ at, key })}, which spec.require.forbid forbids` }];
  // A policy may set a default such as "unassigned" that its own `values` reject, to mark objects that lack a real
  // value. So `values` of a required key are not checked here.
  const strict = (require[field] ?? []).filter(({ pattern, optional }) => pattern !== undefined || optional);
  const { forbid, action } = require;
  const ruling =
    value === undefined ? undefined : refusesValue({ [field]: strict, forbid, action }, { at, key }, value);
  return ruling ? [{ path, message: `sets ${quote(value ?? '')}, which spec.require does not allow` }] : [];
}

/**
 * Signs of a regular expression: anchors, `.+`, `.*`, escapes, ranges and alternatives. A `.*` after a word does not
 * count, since `v1.*` is a sound wildcard pattern.
 */
const REGULAR_EXPRESSION = /^\^|\$$|\.\+|(?<![\w*])\.\*|\\[dws.]|\[\^?\w-\w|\([^()|]{1,100}\|/;
/** In Kyverno and in a shell, `?` stands for one character. In a URL it starts the query. */
const QUESTION_MARK = /^\?|\?(?<!\/[^/?]*\?)[*?]/;

function ruleWarnings({ rule, at, path }: Listed): Fault[] {
  if (rule.optional && !rule.immutable && !limitsValues(rule))
    return [{ path, message: 'has no effect, since it is optional and has no values, pattern or immutable' }];
  // An annotation may hold any text, so these values are valid. But they are most likely written for another tool, and
  // then no value that their author has in mind would match.
  return (at === 'annotation' ? (rule.values ?? []) : []).flatMap((value, index) => {
    const message = foreignSyntaxIn(value);
    return message === undefined ? [] : [{ path: [...path, 'values', index], message }];
  });
}

function foreignSyntaxIn(value: string): string | undefined {
  const rule = 'only * is a wildcard, and all else must match literally';
  if (REGULAR_EXPRESSION.test(value))
    return `looks like a regular expression, but ${rule}; use pattern in place of values`;
  return QUESTION_MARK.test(value)
    ? `seems to use ? as a wildcard, but ${rule}; to accept any value, leave out values`
    : undefined;
}
