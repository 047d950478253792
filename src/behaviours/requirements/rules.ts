/** What a policy requires of one object's keys. Nothing here plans an object, so a behaviour may ask while it plans. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Policy, StoredPolicy } from '../../engine/contract/policy.js';
import type { CommonSpec } from '../../engine/schema/fields.js';
import { own } from '../../model/json.js';
import { KEY_PREFIX, LAST_APPLIED_ANNOTATION, RECORD_ANNOTATIONS } from '../../model/names.js';
import type { ObjectMeta, StringMap } from '../../model/objects.js';
import { inFull } from '../../model/omitted.js';
import { matchesAny, matchesPattern } from '../../model/wildcard.js';
import { CONTROLLERS_KEYS } from '../../model/workloads.js';
import { PatternMatcher } from './pattern.js';
import type { KeyRule, Requirements } from './schema.js';

export type RequiringPolicy = Policy<CommonSpec & { readonly require: Requirements }>;

export function requires(policy: StoredPolicy): policy is RequiringPolicy {
  return policy.valid && 'require' in policy.spec;
}

export interface KeySlot {
  readonly at: 'label' | 'annotation';
  readonly key: string;
}

/** What one rule says of one key. */
export interface Ruling {
  readonly rule: 'required' | 'forbidden';
  /** The rule as the policy has it. Its key may have wildcards. */
  readonly entry: KeyRule;
  /** The key that was judged. For a `forbid` rule that no key breaks, it is the rule's own key, wildcards included. */
  readonly slot: KeySlot;
  /** The key's value. If the rule forbids the key whatever its value, the value is not read, since it may be large. */
  readonly value: string | undefined;
  readonly isMet: boolean;
  /** The value was too long for the rule's pattern, and so falls short. */
  readonly isTooLong?: boolean;
}

/** An optional key that is absent has no ruling. */
export function rulingsOn(metadata: ObjectMeta, require: Requirements): Ruling[] {
  const matcher = new PatternMatcher();
  const rulings: Ruling[] = [];
  for (const at of ['label', 'annotation'] as const) {
    const field = at === 'label' ? 'labels' : 'annotations';
    const map = metadata[field];
    for (const entry of require[field] ?? [])
      for (const key of entry.optional ? keysUnder(entry, map) : [entry.key])
        rulings.push(requiring(entry, { at, key }, inFull(own(map, key)), matcher));
    for (const entry of require.forbid?.[field] ?? []) {
      const count = rulings.length;
      for (const key of keysUnder(entry, map)) {
        const value = limitsValues(entry) ? inFull(own(map, key)) : undefined;
        const isListed = value === undefined || isAmong(entry, value, matcher);
        if (isListed === false) continue;
        rulings.push({ rule: 'forbidden', entry, slot: { at, key }, value, isMet: false, isTooLong: !isListed });
      }
      if (rulings.length === count)
        rulings.push({ rule: 'forbidden', entry, slot: { at, key: entry.key }, value: undefined, isMet: true });
    }
  }
  return rulings;
}

function requiring(entry: KeyRule, slot: KeySlot, value: string | undefined, matcher: PatternMatcher): Ruling {
  // An optional key that is only immutable may be empty, as a node's role labels are.
  const isMet =
    value !== undefined &&
    (limitsValues(entry) ? isAmong(entry, value, matcher) : value !== '' || entry.optional === true);
  return { rule: 'required', entry, slot, value, isMet: isMet === true, isTooLong: isMet === undefined };
}

export function meets(entry: KeyRule, value: string): boolean {
  return requiring(entry, { at: 'label', key: entry.key }, value, new PatternMatcher()).isMet;
}

export function limitsValues({ values, pattern }: KeyRule): boolean {
  return values !== undefined || pattern !== undefined;
}

/** Undefined if the value is too long to tell. */
function isAmong(entry: KeyRule, value: string, matcher: PatternMatcher): boolean | undefined {
  const { values } = entry;
  if (values === undefined) return matcher.matches(entry, value);
  return matchesAny(values, value);
}

const NONE: readonly string[] = [];

function keysUnder({ key: wanted }: KeyRule, map: StringMap | undefined): readonly string[] {
  if (!wanted.includes('*')) return own(map, wanted) === undefined ? NONE : [wanted];
  return Object.keys(map ?? {}).filter((key) => coversKey(wanted, key) && map?.[key] !== undefined);
}

/**
 * Whether a rule's key matches this key. Users cannot help the keys that Kubernetes, kubectl and Chaperone use for
 * their own records, so no wildcard matches those. Chaperone's other keys match only a pattern that begins with their
 * prefix.
 */
export function coversKey(wanted: string, key: string): boolean {
  if (wanted === key) return true;
  if (!matchesPattern(wanted, key) || isRecord(key) || CONTROLLERS_KEYS.has(key)) return false;
  return !key.startsWith(KEY_PREFIX) || wanted.startsWith(KEY_PREFIX);
}

export function isRecord(key: string): boolean {
  return key === LAST_APPLIED_ANNOTATION || RECORD_ANNOTATIONS.includes(key);
}

/** The ruling of the first rule that rejects this value for this key. Rules about other keys are ignored. */
export function refusesValue(require: Requirements, { at, key }: KeySlot, value: string): Ruling | undefined {
  return rulingsOn({ [`${at}s`]: { [key]: value } }, require).find(
    ({ slot, isMet }) => !isMet && slot.at === at && slot.key === key,
  );
}

/** The enforced policies whose `Deny` refuses this value of an annotation, whichever objects they match. */
export function policiesDenying(key: string, value: string, view: ClusterView): RequiringPolicy[] {
  return view.policies.all
    .filter(requires)
    .filter(({ spec }) => spec.mode === 'Enforce' && spec.require.action === 'Deny')
    .filter(({ spec }) => refusesValue(spec.require, { at: 'annotation', key }, value));
}
