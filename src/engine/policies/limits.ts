/**
 * Limits on the size of a policy, which bound what it adds to every review and plan. They are checked when a policy is
 * written and not when it is compiled, so a stored policy that is past them keeps working.
 */
import type { Fault } from '../../model/faults.js';
import { isMap, sizeOf, type JsonMap } from '../../model/json.js';
import type { KubeObject } from '../../model/objects.js';

interface Limit {
  readonly noun: string;
  readonly max: number;
  /** The lists and maps that count, at any depth of the spec. */
  readonly fields: readonly string[];
  readonly count: (entries: readonly unknown[]) => number;
}

const KEYS = ['labels', 'annotations', 'labelsFrom', 'labelsFromNamespace', 'removeAnnotations', 'copyLabels'];
const PATTERNS = ['names', 'namespaces', 'values'];

const each: Limit['count'] = (entries) => entries.length;
const asterisks: Limit['count'] = (entries) =>
  entries.reduce<number>((sum, entry) => sum + (typeof entry === 'string' ? entry.split('*').length - 1 : 0), 0);

const LIMITS: readonly Limit[] = [
  { noun: 'label and annotation keys', max: 500, fields: KEYS, count: each },
  { noun: 'selector terms', max: 100, fields: ['matchLabels', 'matchExpressions'], count: each },
  { noun: 'wildcards', max: 200, fields: PATTERNS, count: asterisks },
  { noun: 'listed names and values', max: 5000, fields: [...PATTERNS, 'allowed'], count: each },
  { noun: 'kinds', max: 500, fields: ['kinds', 'to'], count: each },
];

/** It bounds every list and map that has no limit of its own, and is well above what the other limits add up to. */
export const MAX_POLICY_VALUES = 20_000;

/** Returns a fault for each limit that the policy is past, unless its stored version is at least as far past it. */
export function limitFaults(policy: JsonMap, stored?: KubeObject): Fault[] {
  const faultOf = (noun: string, max: number, countOf: (spec: unknown) => number): Fault[] => {
    const count = countOf(policy.spec);
    if (count <= max || count <= countOf(stored?.spec)) return [];
    return [{ path: ['spec'], message: `has ${count} ${noun}, and a policy may have at most ${max}` }];
  };
  const faults = LIMITS.flatMap((limit) => faultOf(limit.noun, limit.max, (spec) => countIn(spec, limit)));
  return faults.length > 0 ? faults : faultOf('values in all', MAX_POLICY_VALUES, (spec) => sizeOf(spec).values);
}

function countIn(value: unknown, limit: Limit): number {
  if (Array.isArray(value)) return value.reduce<number>((sum, item) => sum + countIn(item, limit), 0);
  if (!isMap(value)) return 0;
  let sum = 0;
  for (const [field, inner] of Object.entries(value)) {
    if (typeof inner !== 'object' || inner === null) continue;
    // The API server drops a key whose value is null, so a file's must not count either.
    if (limit.fields.includes(field)) sum += limit.count(Object.values(inner).filter((entry) => entry !== null));
    else sum += countIn(inner, limit);
  }
  return sum;
}
