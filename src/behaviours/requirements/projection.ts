/** An object as it will be once Chaperone has made its edits, and the pod and claims that it would get. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { PolicyId } from '../../engine/contract/policy.js';
import { found, type Lookup } from '../../engine/contract/view.js';
import { readSlot, sameSlot, writeSlot } from '../../engine/ledger/slot.js';
import { planObject } from '../../engine/planning/plan.js';
import { childOf } from '../../model/children.js';
import { CLAIM_KIND } from '../../model/claims.js';
import type { ObjectRef } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { inheritancePolicies, inheritedKeys } from '../inheritance/policy.js';
import { meets, type Ruling } from './rules.js';

/** A value to set on a workload as a test. If it turns up on the pod, the pod has inherited it. */
const TRIAL_VALUE = 'chaperone-trial';

export interface Projection {
  readonly edited: KubeObject;
  /** Set when something that an edit depends on could not be read. */
  readonly whyUnknown: string | undefined;
}

export function project(object: KubeObject, view: ClusterView, creating: boolean, assume?: PolicyId): Projection {
  const plan = planObject(object, view, { creating, assume, keysOnly: true });
  return { edited: plan.object, whyUnknown: plan.skips.find(({ severity }) => severity === 'unknown')?.message };
}

/** Undefined for an object that leads to no pod. `written` is the pod as its controller would send it. */
export function projectPod(
  workload: Projection,
  view: ClusterView,
  assume?: PolicyId,
): (Projection & { written: KubeObject }) | undefined {
  const unstored: KubeObject[] = [];
  const withUnstored = overlay(view, unstored);
  let { edited, whyUnknown } = workload;
  for (;;) {
    // A child refers to its parent by name and UID, and a new object may have neither yet.
    const { name, generateName, uid } = edited.metadata;
    const parent = {
      ...edited,
      metadata: { ...edited.metadata, name: name || `${generateName}new`, uid: uid ?? 'new' },
    };
    const written = childOf(parent);
    if (written === undefined) return undefined;
    unstored.push(parent);
    const child = project(written, withUnstored, true, assume);
    [edited, whyUnknown] = [child.edited, whyUnknown ?? child.whyUnknown];
    if (written.kind === 'Pod') return { written, edited, whyUnknown };
  }
}

/** The claim with what it inherits from this version of its workload, which may not be stored yet. */
export function projectClaim(
  claim: KubeObject,
  workload: Projection,
  view: ClusterView,
  creating: boolean,
  assume?: PolicyId,
): Projection {
  const { edited, whyUnknown } = project(claim, overlay(view, [workload.edited]), creating, assume);
  return { edited, whyUnknown: whyUnknown ?? workload.whyUnknown };
}

export function claimsMayInherit(view: ClusterView): boolean {
  return inheritancePolicies(view).some(({ reach }) => reach.kinds.includes(CLAIM_KIND));
}

/**
 * Whether setting the key on the workload itself would put it on the pod or claim that `heirOf` returns. That depends
 * on precedence, selectors and the template's own value, so the key is set on a copy and the result is planned.
 */
export function wouldInherit(
  workload: KubeObject,
  heirOf: (workload: Projection) => Projection | undefined,
  { rule, slot, entry }: Ruling,
  view: ClusterView,
  creating: boolean,
): boolean {
  if (rule !== 'required') return false;
  const isWanted = (value: string): boolean => meets(entry, value);
  const trials = inheritancePolicies(view)
    .flatMap(({ spec }) => inheritedKeys(spec))
    .filter((inherited) => sameSlot(inherited, slot))
    .flatMap(({ allowed }) => (allowed === undefined ? TRIAL_VALUE : (allowed.find(isWanted) ?? [])));
  return [...new Set(trials)].some((value) => {
    const heir = heirOf(project(writeSlot(workload, slot, value), view, creating));
    return heir !== undefined && readSlot(heir.edited, slot) === value;
  });
}

/** The view with these objects in place of any stored ones. */
export function overlay(view: ClusterView, objects: readonly KubeObject[]): ClusterView {
  const among = (ref: ObjectRef): Lookup | undefined => {
    const object = objects.find((each) => each.metadata.name === ref.name && kindOf(each) === ref.kind);
    return object && found(object);
  };
  const { settings, policies, now } = view;
  return {
    settings,
    policies,
    now,
    customKinds: () => view.customKinds(),
    kind: (kind) => view.kind(kind),
    get: (ref) => among(ref) ?? view.get(ref),
    getLive: (ref) => among(ref) ?? view.getLive(ref),
    find: (query) => view.find(query),
    permits: (access) => view.permits(access),
  };
}
