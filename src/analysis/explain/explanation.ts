/** What there is to say about one object. `-o json` prints an Explanation, so its fields are only ever added to. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { isCopied } from '../../engine/contract/copies.js';
import type { Section } from '../../engine/contract/declarations.js';
import { isSameProblem, note, type Skip } from '../../engine/contract/findings.js';
import { isPolicy } from '../../engine/contract/policy.js';
import { declaredIn } from '../../engine/ledger/declared.js';
import { readLedger } from '../../engine/ledger/ledger.js';
import { ownerNameIn } from '../../engine/ledger/owner-slots.js';
import { describeSlot, hasSlot, slotKind } from '../../engine/ledger/slot.js';
import type { Edit, Slot } from '../../engine/ledger/slot-kind.js';
import { auditsOf, describeChange, describeCompanion } from '../../engine/planning/audit.js';
import { planObject } from '../../engine/planning/plan.js';
import { standingEdits } from '../../engine/planning/subject.js';
import { notManagedMessage } from '../../engine/policies/kind-checks.js';
import { behaviourOf, companionOf } from '../../engine/policies/registry.js';
import { storedStatus } from '../../engine/schema/status.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, parseKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { hasCopiedAnnotations } from '../../model/workloads.js';
import { invalidPolicySkips, policyReportsOf, type PolicyReport } from './policies.js';

export interface EditReport extends Slot {
  /** For an owner reference, the owner as `Kind/name`. */
  readonly value: string;
  readonly before: string | null;
  /**
   * The ledger does not tell an adopted key from an added one, so under `adoptExisting` it may have been there before.
   */
  readonly mayBeAdopted?: true | undefined;
  readonly by: string;
}

export interface Explanation {
  readonly object: string;
  /** For one of our budgets, its workload. */
  readonly companionOf: { readonly object: string; readonly by: string } | null;
  readonly edits: readonly EditReport[];
  readonly pending: readonly { readonly by: string; readonly change: string }[];
  /** Each behaviour's own part. In JSON, each becomes a field. */
  readonly sections: readonly Section[];
  readonly skips: readonly Skip[];
  /** What the reconciler has reported, and a plan cannot foresee. */
  readonly problems: readonly Omit<Skip, 'severity'>[];
  readonly policies: readonly PolicyReport[];
  /** Policy kinds that the user may not list. */
  readonly unreadPolicyKinds: readonly string[];
}

export function explanationOf(object: KubeObject, view: ClusterView): Explanation {
  const { behaviours, unknownKinds } = view.policies;
  const mark = companionOf(behaviours, object);
  const workload = mark && workloadOf(object, mark.of, view);
  const subject = workload ?? object;
  const whole = planObject(subject, view, { exhaustive: true });
  // For a companion, only the findings of its own behaviour in the workload's plan are relevant.
  const isRelevant = (by: string): boolean =>
    !workload || behaviourOf(behaviours, parseKey(by).kind) === behaviourOf(behaviours, parseKey(mark.by).kind);
  const plan = workload ? { ...whole, changes: [], skips: whole.skips.filter(({ by }) => isRelevant(by)) } : whole;
  const ownSkips = workload ? planObject(object, view).skips : [];
  const audits = auditsOf(plan, view);
  const edits = standingEdits(object, readLedger(object), declaredIn(object), view);
  const skips = [
    ...notManaged(subject, mark !== undefined, view),
    // A note about what new pods get is shown in its behaviour's section, and not among the skips.
    ...plan.skips.filter(({ newPods }) => newPods === undefined),
    ...ownSkips,
    ...copiedAnnotations(object, view),
    ...invalidPolicySkips(object, edits, view),
  ];
  const policies = policyReportsOf(subject, plan, audits, view).filter(({ policy }) => isRelevant(policy));
  const foreseen = [...whole.skips, ...audits.flatMap((audit) => audit.skips)];

  return {
    object: keyOfObject(object),
    companionOf: mark ? { object: mark.of, by: mark.by } : null,
    edits: edits.map((edit) => reportOf(edit, view)),
    pending: [
      ...plan.actions.map(({ by, description }) => ({ by, change: description })),
      ...plan.changes.map((change) => ({ by: change.by, change: describeChange(change) })),
      // An adoption changes only the ledger, so it is not among the changes.
      ...(workload ? [] : plan.edits)
        .filter((edit) => !hasSlot([...edits, ...plan.changes], edit))
        .map((edit) => ({ by: edit.by, change: `adopt ${describeSlot(edit)}` })),
      ...plan.companions
        .filter(({ existing, desired }) => existing !== desired)
        .map((companion) => ({ by: companion.by, change: describeCompanion(companion) })),
    ],
    sections: behaviours.flatMap(({ explain }) => explain?.section?.(object, { ...plan, skips }, view) ?? []),
    skips: skips.map(({ by, severity, reason, message }) => ({ by, severity, reason, message })),
    problems: problemsOf(subject, foreseen, view).filter(({ by }) => isRelevant(by)),
    policies,
    unreadPolicyKinds: [...unknownKinds].sort(),
  };
}

/** A companion is planned with the object that it accompanies. */
function workloadOf({ metadata }: KubeObject, of: string, view: ClusterView): KubeObject | undefined {
  const lookup = view.getLive({ ...parseKey(of), namespace: metadata.namespace });
  return lookup.state === 'found' ? lookup.object : undefined;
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

function copiedAnnotations(object: KubeObject, view: ClusterView): Skip[] {
  return view.policies.behaviours
    .flatMap(({ annotations = [] }) => annotations)
    .filter((key) => !hasCopiedAnnotations(object, kindOf(object)) && isCopied(object, key, view) === true)
    .map((key) => ({
      by: key,
      ...note('CopiedAnnotation', 'it has no effect here, because a controller copied it from above'),
    }));
}

function reportOf(edit: Edit, view: ClusterView): EditReport {
  const { at, key, path, set, was, by } = edit;
  const adopts = valueAt(view.policies.get(by)?.object, ['spec', 'adoptExisting']) === true;
  const value = slotKind(edit).isReference ? ownerNameIn(set) : set;
  return { at, key, path, value, before: was ?? null, mayBeAdopted: (adopts && was === undefined) || undefined, by };
}

function problemsOf(object: KubeObject, foreseen: readonly Skip[], view: ClusterView): Explanation['problems'] {
  const key = keyOfObject(object);
  return view.policies.all.flatMap(({ id, object: policy }) =>
    (storedStatus(policy)?.problems ?? [])
      .filter((problem) => problem.object === key && problem.reason !== 'WouldChange')
      .filter((problem) => !foreseen.some((skip) => skip.by === id && isSameProblem(skip, problem)))
      .map(({ reason, message }) => ({ by: id, reason, message })),
  );
}
