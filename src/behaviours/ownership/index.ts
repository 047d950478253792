/** Owner references, from the annotation `chaperone.dev/owner` and from OwnershipClaims. */
import type { Behaviour, ClusterView, Obstacle } from '../../engine/contract/behaviour.js';
import { note } from '../../engine/contract/findings.js';
import { mayChangeOwners } from '../../engine/contract/lookups.js';
import type { Policy } from '../../engine/contract/policy.js';
import { setByWrite } from '../../engine/contract/subject.js';
import { sameSlot } from '../../engine/ledger/slot.js';
import {
  exclusionObstacles,
  isClusterScopedBuiltIn,
  kindFaults,
  kindObstacles,
  notInstalled,
} from '../../engine/policies/kind-checks.js';
import { annotationFault } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { kindFault, parseKind, type KindId } from '../../model/kinds.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import { requirementsOf } from '../../model/selector.js';
import { managersOf } from '../../model/workloads.js';
import { carryOver } from './carry-over.js';
import { namedOwnerOf } from './owner-annotation.js';
import { parentOf, plan } from './plan.js';
import { OWNER_SLOT, OWNERSHIP_CLAIM, type ClaimSpec } from './policy.js';

const CHILD_KINDS = ['spec', 'children', 'kinds'];

function clusterScoped(kind: KindId): string {
  return `${kind} is cluster-scoped, and children are in the claim's namespace`;
}

export const ownership: Behaviour<ClaimSpec> = {
  policyKinds: [OWNERSHIP_CLAIM],
  annotations: [OWNER_ANNOTATION],
  permissions: [
    {
      kind: 'managed',
      except: ['Node', 'Namespace'],
      verbs: ['delete'],
      why: 'OwnerReferencesPermissionEnforcement asks for this on a child whose owner references change.',
    },
    {
      kind: 'managed',
      subresource: 'finalizers',
      verbs: ['update'],
      why: 'It also asks for this on a parent whose deletion a reference blocks.',
    },
  ],
  reach: ({ children }) => ({ kinds: [...new Set(children.kinds.map(parseKind))], selector: children.selector }),
  plan: (subject, policies, view) => (subject.keysOnly ? [] : plan(subject, policies, view)),
  carryOver,
  explain: { namedKinds: (spec) => valueAt(spec, ['children', 'kinds']) },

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

  // Two references that are added at once could close a cycle. So only the reconciler, which adds them one at a time,
  // adds any to a stored object.
  guard({ at, to }, { object, request }, _draft, view) {
    if (at !== 'owner' || request?.oldObject === undefined) return undefined;
    const mayRelease = to === undefined && mayChangeOwners(view, object);
    return mayRelease ? undefined : note('LeftToReconciler', 'its owner references follow in a moment');
  },

  // No policy sets the owner annotation, so an entry for it is forged. Undoing one could give the object an owner, and
  // so get it deleted, for someone who may not delete it.
  distrusts: (edit) => (sameSlot(edit, OWNER_SLOT) ? 'it is reserved' : undefined),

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
  if (view.get(parent).state !== 'absent') return exclusionObstacles(parent.kind, path, view);
  const message = `${parent.kind}/${parent.name} does not exist; it adopts its children when it appears`;
  return [{ path, reason: 'OwnerNotFound', message }];
}
