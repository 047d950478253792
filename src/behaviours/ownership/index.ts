/** Owner references, from the annotation `chaperone.dev/owner` and from OwnershipClaims. */
import type { Behaviour, Obstacle } from '../../engine/contract/behaviour.js';
import { note } from '../../engine/contract/findings.js';
import type { ClusterView } from '../../engine/contract/view.js';
import { annotationFault, setByWrite } from '../../engine/planning/review.js';
import type { Policy } from '../../engine/policies/compile.js';
import { isClusterScopedBuiltIn, kindFaults, kindObstacles, notInstalled } from '../../engine/policies/kind-checks.js';
import { kindFault, parseKind, type KindId } from '../../model/kinds.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import { requirementsOf } from '../../model/selector.js';
import { managersOf, mayChangeOwners } from '../../model/workloads.js';
import { namedOwnerOf } from './owner-annotation.js';
import { parentOf, plan } from './plan.js';
import { OWNERSHIP_CLAIM, type ClaimSpec } from './policy.js';

const CHILD_KINDS = ['spec', 'children', 'kinds'];

function clusterScoped(kind: KindId): string {
  return `${kind} is cluster-scoped, and children are in the claim's namespace`;
}

export const ownership: Behaviour<ClaimSpec> = {
  policyKinds: [OWNERSHIP_CLAIM],
  authorVerbs: ['patch', 'delete'],
  reach: ({ children }) => ({ kinds: [...new Set(children.kinds.map(parseKind))], selector: children.selector }),
  plan,

  checkPolicy({ parent, children }) {
    const parentKind = kindFault(parent.kind) === undefined ? parseKind(parent.kind) : '';
    const faults = kindFaults(children.kinds, CHILD_KINDS, (kind) => {
      if (isClusterScopedBuiltIn(kind)) return clusterScoped(kind);
      const managed = managersOf(kind).includes(parentKind);
      return managed
        ? `the ${parentKind} controller manages its own ${kind} objects, and would delete or release adopted ones`
        : undefined;
    });
    if (requirementsOf(children.selector).length === 0) {
      faults.push({ path: ['spec', 'children', 'selector'], message: 'must not be empty: it would adopt everything' });
    }
    return { faults, warnings: [] };
  },

  obstacles: (claim, view) => [
    ...kindObstacles(claim.spec.children.kinds, CHILD_KINDS, view, (info, kind) =>
      info.namespaced ? undefined : clusterScoped(kind),
    ),
    ...parentObstacles(claim, view),
  ],

  // Only the reconciler adds references to stored objects, one at a time, so that two cannot close a cycle.
  guard({ at, to }, { object, request }, _draft, view) {
    if (at !== 'owner' || request?.oldObject === undefined) return undefined;
    const mayRelease = to === undefined && mayChangeOwners(view, object);
    return mayRelease ? undefined : note('LeftToReconciler', 'its owner references follow in a moment');
  },

  // No policy sets the annotation, and undoing a forged entry would change it for someone who may not delete the object.
  distrusts: ({ at, key }) => at === 'annotation' && key === OWNER_ANNOTATION,

  checkObject(subject, _claims, view) {
    if (setByWrite(subject, OWNER_ANNOTATION) === undefined) return [];
    const fault = namedOwnerOf(subject.object, view)?.fault;
    return fault === undefined ? [] : [annotationFault(OWNER_ANNOTATION, fault)];
  },
};

function parentObstacles(claim: Policy<ClaimSpec>, view: ClusterView): Obstacle[] {
  const parent = parentOf(claim);
  const path = ['spec', 'parent'];
  if (view.kind(parent.kind) === undefined) return [notInstalled(parent.kind, path)];
  if (view.get(parent).state !== 'absent') return [];
  return [
    {
      path,
      reason: 'OwnerNotFound',
      message: `${parent.kind}/${parent.name} does not exist; it adopts its children when it appears`,
    },
  ];
}
