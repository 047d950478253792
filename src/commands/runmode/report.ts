/** A parent's run mode, and what the policies make of it. */
import { expiriesOf } from '../../behaviours/inheritance/expiry-annotations.js';
import { isSetByPolicy } from '../../behaviours/inheritance/expiry.js';
import { inheritedFrom, whyNotParent, type Inherited } from '../../behaviours/inheritance/explain.js';
import { CLUSTER_INHERITANCE_POLICY, inheritancePolicies } from '../../behaviours/inheritance/policy.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { readSlot, sameSlot } from '../../engine/ledger/slot.js';
import { keyOfObject } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { unreadMessage } from '../../views/cluster-reader.js';
import { earlierRunmode, RUNMODE } from './change.js';

/** `-o json` prints a Report, so its fields are only ever added to. */
export interface Report {
  readonly object: string;
  readonly value: string | null;
  readonly expires: string | null;
  /** The value that comes back at the expiry. */
  readonly returnsTo: string | null;
  /**
   * Whether an enforced policy passes the run mode on. It is unknown if the policies or the Namespace cannot be read.
   */
  readonly state: 'inherited' | 'notInherited' | 'unknown';
  readonly by: string | null;
  readonly onPods: string | null;
  readonly why?: string | undefined;
}

const { kind: POLICY } = CLUSTER_INHERITANCE_POLICY;
const NOT_KNOWN = 'it is not known whether the run mode reaches the pods or expires';

/** One entry for each enforced policy that passes the run mode on, in order of precedence. */
export function passedOn(parent: KubeObject, view: ClusterView): Inherited[] {
  return inheritedFrom(parent, view).filter((each) => sameSlot(each, RUNMODE) && each.mode === 'Enforce');
}

export function reportOf(parent: KubeObject, view: ClusterView): Report {
  const expires = isSetByPolicy(parent, RUNMODE, view) ? undefined : expiriesOf(parent).get(RUNMODE.key);
  const own = {
    object: keyOfObject(parent),
    value: readSlot(parent, RUNMODE) ?? null,
    expires: expires ?? null,
    returnsTo: expires === undefined ? null : (earlierRunmode(parent) ?? null),
  };
  const [first] = passedOn(parent, view);
  if (first !== undefined) return { ...own, state: 'inherited', by: first.by, onPods: first.onPods, why: first.why };
  const unknown = (why: string): Report => ({ ...own, state: 'unknown', by: null, onPods: null, why });
  if (view.policies.unknownKinds.has(POLICY)) return unknown(unreadMessage([CLUSTER_INHERITANCE_POLICY], NOT_KNOWN));
  const misses = inheritancePolicies(view)
    .filter(({ spec }) => spec.annotations?.some(({ key }) => key === RUNMODE.key))
    .map(({ id, spec }) => ({ id, mode: spec.mode, ...whyNotParent(spec, parent, view) }));
  const undecided = misses.find((miss) => miss.unknown && miss.mode === 'Enforce');
  if (undecided !== undefined) return unknown(`${undecided.id}: ${undecided.why}, so ${NOT_KNOWN}`);
  const nearMisses = misses.map(({ id, mode, why }) => `; ${id}: ${why ?? `its mode is ${mode}`}`);
  const why = `no enforced ${POLICY} inherits ${quote(RUNMODE.key)} from ${own.object}, so a value neither reaches its pods nor expires${nearMisses.join('')}`;
  return { ...own, state: 'notInherited', by: null, onPods: null, why };
}

export function reportLine({ object, value, expires, returnsTo, by, onPods }: Report): string {
  const then = returnsTo === null ? '' : `, then ${quote(returnsTo)}`;
  const own =
    value === null ? 'not set' : `${quote(value)} ${expires === null ? 'with no expiry' : `until ${expires}${then}`}`;
  const pods = by === null ? '' : `; pods get ${onPods === null ? 'no value' : quote(onPods)} (${by})`;
  return `${object}: ${RUNMODE.key} is ${own}${pods}`;
}
