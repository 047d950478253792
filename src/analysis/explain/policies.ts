/** Whether each policy applies to an object, and if not, why. */
import type { ClusterView, Explainer } from '../../engine/contract/behaviour.js';
import { conflict, type Skip } from '../../engine/contract/findings.js';
import type { Policy, StoredPolicy } from '../../engine/contract/policy.js';
import type { Edit } from '../../engine/ledger/slot-kind.js';
import type { Audit } from '../../engine/planning/audit.js';
import { planObject, type Plan } from '../../engine/planning/plan.js';
import { behaviourOf } from '../../engine/policies/registry.js';
import { formatFault } from '../../model/faults.js';
import { valueAt } from '../../model/json.js';
import { kindOf, parseKind } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';

export interface PolicyReport {
  readonly policy: string;
  readonly mode: string;
  readonly matches: boolean;
  /** The policy does not edit the object, but applies to its pods. */
  readonly matchesPods?: true | undefined;
  /** The policy neither edits nor names the object's kind. */
  readonly forOtherKinds?: true | undefined;
  readonly why?: string | undefined;
  /** For an audited or paused policy, what enforcing it would change and skip. */
  readonly wouldChange?: readonly string[] | undefined;
  readonly wouldSkip?: readonly string[] | undefined;
}

export function policyReportsOf(
  object: KubeObject,
  plan: Plan,
  audits: readonly Audit[],
  view: ClusterView,
): PolicyReport[] {
  const kind = kindOf(object);
  const whyNot = (policy: Policy, audit: Audit | undefined): string => {
    const asked = audit ? planObject(plan.object, view, { exhaustive: true, assume: policy.id }) : plan;
    return (
      asked.mismatches.find(({ by }) => by === policy.id)?.why ??
      asked.skips.find(({ by }) => by === policy.id)?.message ??
      'Chaperone leaves this object alone'
    );
  };
  return view.policies.all
    .filter((policy) => policy.valid)
    .map((policy) => {
      const audit = audits.find(({ by }) => by === policy.id);
      const matches = audit?.matched ?? plan.matched.includes(policy.id);
      const isForKind = policy.reach.kinds.includes(kind);
      const bearing = matches ? undefined : explainerOf(policy, view)?.bearing?.(policy, plan.object, view);
      const whyUnedited = bearing?.why ?? 'the policy is for other kinds';
      return {
        policy: policy.id,
        mode: policy.spec.mode,
        matches,
        matchesPods: bearing?.matchesPods,
        forOtherKinds: !(bearing || isForKind || namesKind(policy, kind, view)) || undefined,
        why: matches ? undefined : isForKind ? whyNot(policy, audit) : whyUnedited,
        wouldChange: audit?.wouldChange,
        wouldSkip: audit?.skips.map(({ message }) => message),
      };
    });
}

/** Plans leave out invalid policies, but the author expects one to act, so `explain` says why it does not. */
export function invalidPolicySkips(object: KubeObject, edits: readonly Edit[], view: ClusterView): Skip[] {
  return view.policies.all.flatMap((policy) => {
    if (policy.valid || !(namesKind(policy, kindOf(object), view) || edits.some(({ by }) => by === policy.id)))
      return [];
    const faults = policy.faults.map(formatFault).join('; ');
    return {
      by: policy.id,
      ...conflict('Invalid', `the policy makes no new edit, and keeps those it made: ${faults}`),
    };
  });
}

function explainerOf({ object }: StoredPolicy, view: ClusterView): Explainer | undefined {
  return behaviourOf(view.policies.behaviours, object.kind)?.explain;
}

function namesKind(policy: StoredPolicy, kind: string, view: ClusterView): boolean {
  const { spec } = policy.object;
  const kinds = explainerOf(policy, view)?.namedKinds?.(spec) ?? valueAt(spec, ['match', 'kinds']);
  return Array.isArray(kinds) && kinds.some((text) => typeof text === 'string' && parseKind(text) === kind);
}
