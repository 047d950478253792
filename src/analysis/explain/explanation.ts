/** What there is to say about one object. `-o json` prints an Explanation, so its fields are only ever added to. */
import { budgetReportOf, isAboutBudgets, type BudgetReport } from '../../behaviours/disruption/explain.js';
import { note, type Skip } from '../../engine/contract/findings.js';
import type { ClusterView } from '../../engine/contract/view.js';
import { companionMarkOf } from '../../engine/ledger/companions.js';
import { declaredIn } from '../../engine/ledger/declared.js';
import { readLedger, type Edit } from '../../engine/ledger/ledger.js';
import { decodeReference, type Slot } from '../../engine/ledger/slot.js';
import { auditsOf, describeChange, describeCompanion } from '../../engine/planning/audit.js';
import { planObject, type Plan } from '../../engine/planning/plan.js';
import { standingEdits } from '../../engine/planning/subject.js';
import { notManagedMessage } from '../../engine/policies/kind-checks.js';
import { isPolicy } from '../../engine/policies/registry.js';
import { keyOf, refOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { nameOf } from '../../model/workloads.js';
import { storedStatus } from '../../reconciler/status-writer.js';
import { invalidPolicySkips, verdictsOf, type Verdict } from './policies.js';

export interface EditReport extends Slot {
  /** For an owner reference, the owner as `Kind/name`. */
  readonly value: string;
  readonly before: string | null;
  readonly by: string;
}

export interface Explanation {
  readonly object: string;
  /** For one of our budgets, its workload. */
  readonly companionOf: { readonly object: string; readonly by: string } | null;
  readonly edits: readonly EditReport[];
  readonly pending: readonly { readonly by: string; readonly change: string }[];
  /** Null for a kind that cannot have one. */
  readonly budget: BudgetReport | null;
  readonly skips: readonly Skip[];
  /** What the reconciler has reported, and a plan cannot foresee. */
  readonly problems: readonly Omit<Skip, 'severity'>[];
  readonly policies: readonly Verdict[];
  /** Policy kinds that the user may not list. */
  readonly unreadPolicyKinds: readonly string[];
}

export function explanationOf(object: KubeObject, view: ClusterView, unknownKinds: ReadonlySet<string>): Explanation {
  const mark = companionMarkOf(object);
  const workload = mark && workloadOf(object, mark.of, view);
  const subject = workload ?? object;
  const whole = planObject(subject, view, { exhaustive: true });
  const plan = workload ? aboutCompanion(whole) : whole;
  const audits = auditsOf(plan, view);
  const edits = standingEdits(object, readLedger(object), declaredIn(object), view);
  const skips = [
    ...notManaged(subject, mark !== undefined, view),
    ...plan.skips,
    ...invalidPolicySkips(object, edits, view),
  ];
  const policies = verdictsOf(subject, plan, audits, view).filter(({ policy }) => !workload || isAboutBudgets(policy));
  const foreseen = [...whole.skips, ...audits.flatMap((audit) => audit.skips)];

  return {
    object: keyOf(refOf(object)),
    companionOf: mark ? { object: mark.of, by: mark.by } : null,
    edits: edits.map(reportOf),
    pending: [
      ...plan.changes.map((change) => ({ by: change.by, change: describeChange(change) })),
      ...plan.companions
        .filter(({ existing, desired }) => existing !== desired)
        .map((companion) => ({ by: companion.by, change: describeCompanion(companion) })),
    ],
    budget: budgetReportOf(object, { ...plan, skips }, view, unknownKinds),
    skips: skips.map(({ by, severity, reason, message }) => ({ by, severity, reason, message })),
    problems: problemsOf(subject, foreseen, view).filter(({ by }) => !workload || isAboutBudgets(by)),
    policies,
    unreadPolicyKinds: [...unknownKinds].sort(),
  };
}

/** A companion is planned with the object that it accompanies. */
function workloadOf({ metadata }: KubeObject, of: string, view: ClusterView): KubeObject | undefined {
  const [kind = '', name = ''] = of.split('/');
  const lookup = view.getLive({ kind, namespace: metadata.namespace, name });
  return lookup.state === 'found' ? lookup.object : undefined;
}

function aboutCompanion(plan: Plan): Plan {
  return { ...plan, changes: [], skips: plan.skips.filter(({ by }) => isAboutBudgets(by)) };
}

function notManaged(object: KubeObject, isCompanion: boolean, view: ClusterView): Skip[] {
  const kind = kindOf(object);
  const info = view.kind(kind);
  if (isCompanion || info?.managed !== false) return [];
  const message = isPolicy(object)
    ? 'policies are not edited; kubectl describe shows what this one has done'
    : notManagedMessage(kind, info);
  return [{ by: 'chaperone', ...note('KindNotGiven', message) }];
}

function reportOf({ at, key, path, set, was, by }: Edit): EditReport {
  return { at, key, path, value: at === 'owner' ? nameOf(decodeReference(key, set)) : set, before: was ?? null, by };
}

function problemsOf(object: KubeObject, foreseen: readonly Skip[], view: ClusterView): Explanation['problems'] {
  const key = keyOf(refOf(object));
  return view.policies.all.flatMap(({ id, object: policy }) =>
    (storedStatus(policy)?.problems ?? [])
      .filter((problem) => problem.object === key && problem.reason !== 'WouldChange')
      .filter((problem) => !foreseen.some(({ by, message }) => by === id && message === problem.message))
      .map(({ reason, message }) => ({ by: id, reason, message })),
  );
}
