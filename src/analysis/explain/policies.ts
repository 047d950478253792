/** Whether each policy applies to an object, and if not, why. */
import { NODE_POOL_LABEL_SET } from '../../behaviours/node-pools/policy.js';
import { conflict, type Skip } from '../../engine/contract/findings.js';
import type { ClusterView } from '../../engine/contract/view.js';
import type { Edit } from '../../engine/ledger/ledger.js';
import type { Audit } from '../../engine/planning/audit.js';
import { planObject, type Plan } from '../../engine/planning/plan.js';
import type { Policy, StoredPolicy } from '../../engine/policies/compile.js';
import { formatFault } from '../../engine/policies/parse.js';
import { valueAt } from '../../model/json.js';
import { kindOf, parseKind } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';

export interface Verdict {
  readonly policy: string;
  readonly mode: string;
  readonly matches: boolean;
  readonly why?: string | undefined;
  /** For an audited or paused policy, what enforcing it would change and skip. */
  readonly wouldChange?: readonly string[] | undefined;
  readonly wouldSkip?: readonly string[] | undefined;
}

export const OTHER_KINDS = 'the policy is for other kinds';

export function verdictsOf(object: KubeObject, plan: Plan, audits: readonly Audit[], view: ClusterView): Verdict[] {
  const kind = kindOf(object);
  const whyNot = (policy: Policy, audit: Audit | undefined): string => {
    if (!policy.reach.kinds.includes(kind)) {
      return namesKind(policy, kind) ? 'the policy edits pods, not their parent; explain one of the pods' : OTHER_KINDS;
    }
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
      return {
        policy: policy.id,
        mode: policy.spec.mode,
        matches,
        why: matches ? undefined : whyNot(policy, audit),
        wouldChange: audit?.wouldChange,
        wouldSkip: audit?.skips.map(({ message }) => message),
      };
    });
}

/** A plan never hears of an invalid policy, though its author expects it to act. */
export function invalidPolicySkips(object: KubeObject, edits: readonly Edit[], view: ClusterView): Skip[] {
  return view.policies.all.flatMap((policy) => {
    if (policy.valid || !(namesKind(policy, kindOf(object)) || edits.some(({ by }) => by === policy.id))) return [];
    const faults = policy.faults.map(formatFault).join('; ');
    return [
      { by: policy.id, ...conflict('Invalid', `the policy makes no new edit, and keeps those it made: ${faults}`) },
    ];
  });
}

function namesKind({ object }: StoredPolicy, kind: string): boolean {
  if (object.kind === NODE_POOL_LABEL_SET.kind) return kind === 'Node';
  const kinds = valueAt(object, ['spec', 'match', 'kinds']) ?? valueAt(object, ['spec', 'children', 'kinds']);
  return Array.isArray(kinds) && kinds.some((text) => typeof text === 'string' && parseKind(text) === kind);
}
