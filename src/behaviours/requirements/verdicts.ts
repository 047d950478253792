/** What the requirements say of an object, and of the pods and claims that it would get. */
import type { ClusterView, Policies } from '../../engine/contract/behaviour.js';
import { controllerChain } from '../../engine/contract/lookups.js';
import { slotId } from '../../engine/ledger/slot.js';
import { mismatchOf, namespaceLabelsOf } from '../../engine/policies/match.js';
import { childOf, isMadeByWorkload } from '../../model/children.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { memoized } from '../../model/multimap.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { managersOf } from '../../model/workloads.js';
import { exemptionFor } from './exemptions.js';
import { judgedFor, type Judged, type JudgeOptions } from './judged.js';
import { requires, rulingsOn, type RequiringPolicy, type Ruling } from './rules.js';
import type { Exemption } from './schema.js';

export interface Verdict extends Ruling {
  readonly policy: RequiringPolicy;
  /** What has or lacks the key: the object, or the pods or claims that it would get. */
  readonly on: Judged['on'];
  /** An object that meets the rule is `compliant`, even if it has an exemption. */
  readonly state: 'compliant' | 'failing' | 'exempt' | 'unknown';
  readonly exemption?: Exemption | undefined;
  readonly whyUnknown?: string | undefined;
  readonly judged: Judged;
}

/** One policy's verdicts on an object, or on the pod or a claim that the object would get. */
export interface Judgement {
  readonly policy: RequiringPolicy;
  readonly judged: Judged;
  /** The judged object, pod or claim after Chaperone's edits. */
  readonly edited: KubeObject;
  readonly whyUnknown: string | undefined;
  readonly verdicts: readonly Verdict[];
}

/** Identifies a verdict without its value, so that the verdicts before and after a write can be paired. */
export function idOf({ policy, rule, slot, on }: Pick<Verdict, 'policy' | 'slot' | 'on'> & { rule: string }): string {
  return [policy.id, rule, on, slotId(slot)].join(' ');
}

const requiredKinds = new WeakMap<Policies, ReadonlySet<KindId>>();

/** Most clusters require nothing, and must not pay for this on every plan. */
export function kindsWithRequirements(policies: Policies): ReadonlySet<KindId> {
  return memoized(
    requiredKinds,
    policies,
    () => new Set(policies.all.filter(requires).flatMap(({ reach }) => reach.kinds)),
  );
}

export function verdictsOn(object: KubeObject, view: ClusterView, options: JudgeOptions = {}): Verdict[] {
  return judgementsOn(object, view, options).flatMap(({ verdicts }) => verdicts);
}

export function judgementsOn(object: KubeObject, view: ClusterView, options: JudgeOptions): Judgement[] {
  const kinds = kindsWithRequirements(view.policies);
  if (kinds.size === 0) return [];
  return judgedFor(object, kinds, view, options).flatMap((judged) => {
    const { written } = judged;
    const policies = view.policies.candidates(kindOf(written), written, () => namespaceLabelsOf(written, view));
    return policies.filter(requires).flatMap((policy) => judge(policy, judged, object, view, options) ?? []);
  });
}

function judge(
  policy: RequiringPolicy,
  judged: Judged,
  object: KubeObject,
  view: ClusterView,
  { asStored }: JudgeOptions,
): Judgement | undefined {
  const mismatch = mismatchOf(policy.reach, judged.written, view);
  if (mismatch !== undefined && !mismatch.unknown) return undefined;
  // An audited policy is judged as if its own edits had been made, since that is what enforcing it would give.
  const assume = policy.spec.mode === 'Audit' && !asStored ? policy.id : undefined;
  const { edited, whyUnknown = mismatch?.why } = judged.projected(assume);
  const rulings = rulingsOn(edited.metadata, policy.spec.require);
  const exemption = rulings.every(({ isMet }) => isMet) ? undefined : exemptionFor(policy, object, view);
  const unmet = exemption ? 'exempt' : whyUnknown === undefined ? 'failing' : 'unknown';
  const { on } = judged;
  const verdicts = rulings.map(({ rule, entry, slot, value, isMet, isTooLong }): Verdict => {
    const state = isMet ? 'compliant' : unmet;
    return { rule, entry, slot, value, isMet, isTooLong, policy, on, state, exemption, whyUnknown, judged };
  });
  return { policy, judged, edited, whyUnknown, verdicts };
}

/**
 * Drops a pod's verdicts that its workload reports already. A faulty template is thus reported once, however many pods
 * it has, and a pod keeps only the faults of its own. `workloadVerdicts` gives a workload's verdicts.
 */
export function withoutThoseOfWorkload(
  pod: KubeObject,
  verdicts: readonly Verdict[],
  view: ClusterView,
  workloadVerdicts = (workload: KubeObject): readonly Verdict[] => verdictsOn(workload, view),
): readonly Verdict[] {
  const controller = controllerOf(pod);
  if (controller === undefined || verdicts.length === 0) return verdicts;
  // Chaperone does not judge a controller of a kind that it is not given, so that controller's pods keep their
  // verdicts.
  if (view.kind(kindOf(controller))?.managed === false) return verdicts;
  const unmet = verdicts.filter(({ isMet }) => !isMet);
  // Nearly every pod returns here, without a lookup of its owners.
  if (unmet.length === 0 && isOfBuiltInWorkload(pod, kindOf(controller))) return [];

  const { ancestors, broken } = controllerChain(pod, view);
  const lookup = broken?.lookup;
  // A pod whose controller is gone will soon be garbage collected.
  if (lookup?.state === 'absent') return [];
  if (lookup?.lasting === false) return unmet.map((each) => ({ ...each, state: 'unknown', whyUnknown: lookup.why }));
  const workload = ancestors.find((ancestor) => !isMadeByWorkload(ancestor));
  if (workload === undefined || childOf(workload) === undefined) return verdicts;
  const theirs = unmet.length > 0 ? workloadVerdicts(workload).filter(({ isMet }) => !isMet) : [];
  const reported = new Set(theirs.map(idOf));
  return unmet.filter((each) => !reported.has(idOf({ ...each, on: 'pods' })));
}

/**
 * A ReplicaSet may belong to a kind that is not judged, such as a Rollout. Only a Deployment adds `pod-template-hash`.
 */
function isOfBuiltInWorkload({ metadata }: KubeObject, controller: KindId): boolean {
  return controller === 'ReplicaSet'
    ? metadata.labels?.['pod-template-hash'] !== undefined
    : managersOf('Pod').includes(controller);
}
