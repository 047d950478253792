/** The one plan that admission, the reconciler and the command line all follow. */
import { kindOf } from '../../model/kinds.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Change, Subject, WriteRequest } from '../contract/behaviour.js';
import {
  conflict,
  note,
  skip,
  want,
  type Companion,
  type Finding,
  type Skip,
  type Want,
} from '../contract/findings.js';
import type { ClusterView } from '../contract/view.js';
import { companionMarkOf, planStray } from '../ledger/companions.js';
import { declaredIn, type Declared } from '../ledger/declared.js';
import { bySlot, formatLedger, LEDGER_SLOT, ledgerText, readLedger, undoEdits, type Edit } from '../ledger/ledger.js';
import { writeSlot } from '../ledger/slot.js';
import { firstSource, type Policy } from '../policies/compile.js';
import { namespaceLabelsOf, namespaceOf } from '../policies/match.js';
import type { PolicyId } from '../policies/registry.js';
import { editToShed, exceedsAnnotationLimit, shedSkip } from './annotation-limit.js';
import { settle, type Settlement } from './settle.js';
import { exemptionOf, standingEdits } from './subject.js';

export interface Plan {
  /** The object as it should be. It is the very object that was planned when that is already right. */
  readonly object: KubeObject;
  /** The ledger of `object`. */
  readonly edits: readonly Edit[];
  readonly changes: readonly Change[];
  readonly companions: readonly Companion[];
  readonly skips: readonly Skip[];
  readonly matched: readonly PolicyId[];
  /** Policies that do not apply. Complete only with `exhaustive`. */
  readonly mismatches: readonly { readonly by: PolicyId; readonly why: string }[];
  /** Audited and paused policies that may reach the object. */
  readonly idle: readonly Policy[];
}

export interface PlanOptions {
  readonly creating?: boolean;
  readonly request?: WriteRequest;
  /** Edits that stay as they are, whatever the policies say. */
  readonly keep?: Subject['isKept'];
  /** Plans as if this audited or paused policy were enforced. */
  readonly assume?: PolicyId;
  /** Asks every policy, not only those that the index offers, so that each can say why it does not apply. */
  readonly exhaustive?: boolean;
  readonly declared?: Declared;
  /** Changes that the API server has refused, so that the others can go ahead. */
  readonly withhold?: Subject['withhold'];
}

export function planObject(object: KubeObject, view: ClusterView, options: PlanOptions = {}): Plan {
  const kind = kindOf(object);
  const exemption = exemptionOf(object, kind, view.settings);
  if (exemption !== undefined) return leftAlone(object, skip('chaperone', note('Exempt', exemption)), view, options);

  const mark = companionMarkOf(object);
  if (mark !== undefined) return untouched(object, options.request ? [] : planStray(object, mark, view));
  if (view.kind(kind)?.managed === false && options.request === undefined) return untouched(object, []);

  const ledger = readLedger(object);
  if (ledger.state === 'unreadable') {
    const message = `the object is left as it is, because ${ledger.fault}; remove the annotation to start afresh`;
    return leftAlone(object, skip(LEDGER_ANNOTATION, conflict('UnreadableLedger', message)), view, options);
  }

  const declared = options.declared ?? declaredIn(object);
  const edits = standingEdits(object, ledger, declared, view);
  const written = undoEdits(object, edits);
  const { creating = false, request } = options;
  const isKept: Subject['isKept'] = (edit) => {
    // An owner reference that comes with a new object may be stale, and then keeping it would delete the object.
    if (creating && edit.at === 'owner') return false;
    return options.keep?.(edit) === true || (edit.by !== options.assume && view.policies.isFrozen(edit.by));
  };
  const subject = { kind, object, written, edits, isKept, creating, request, withhold: options.withhold };

  const reaching = policiesReaching(subject, view, options.exhaustive === true);
  const inForce = (policy: Policy): boolean => policy.spec.mode === 'Enforce' || policy.id === options.assume;
  const findings: Finding[] = [];
  for (const behaviour of view.policies.behaviours) {
    const policies = reaching.filter((policy) => policy.behaviour === behaviour && inForce(policy));
    findings.push(...behaviour.plan(subject, policies, view));
  }

  const wants = [
    ...heldWants(subject, findings, view, options),
    ...findings.filter((finding) => finding.type === 'want'),
  ];
  const settled = settleWithinLimit(subject, wants, declared, view, ledger.state === 'foreign');
  const plan = untouched(
    settled.object,
    findings,
    reaching.filter((policy) => !inForce(policy)),
  );
  return {
    ...plan,
    edits: settled.edits,
    changes: settled.changes,
    skips: [...plan.skips, ...settled.skips],
  };
}

export function hasWork(plan: Plan, object: KubeObject): boolean {
  return plan.object !== object || plan.companions.some(({ existing, desired }) => existing !== desired);
}

function leftAlone(object: KubeObject, why: Finding, view: ClusterView, { request }: PlanOptions): Plan {
  if (request !== undefined || view.settings.excludedNamespaces.has(namespaceOf(object) ?? ''))
    return untouched(object, [why]);
  const subject = { kind: kindOf(object), object, written: object, edits: [], isKept: () => true, creating: false };
  return untouched(object, [
    why,
    ...view.policies.behaviours.flatMap((behaviour) => behaviour.planCompanions?.(subject, view) ?? []),
  ]);
}

function untouched(object: KubeObject, findings: readonly Finding[], idle: readonly Policy[] = []): Plan {
  const companions: Companion[] = [];
  const skips: Skip[] = [];
  const matched: PolicyId[] = [];
  const mismatches: { by: PolicyId; why: string }[] = [];
  for (const finding of findings) {
    if (finding.type === 'companion') companions.push(finding);
    else if (finding.type === 'skip') skips.push(finding);
    else if (finding.type === 'match') matched.push(finding.by);
    else if (finding.type === 'mismatch') mismatches.push(finding);
  }
  return { object, edits: [], changes: [], companions, skips, matched, mismatches, idle };
}

function policiesReaching({ kind, written }: Subject, view: ClusterView, exhaustive: boolean): Policy[] {
  const { policies } = view;
  if (exhaustive) {
    return policies.behaviours.flatMap((behaviour) =>
      policies.of(behaviour).filter(({ reach }) => reach.kinds.includes(kind)),
    );
  }
  return (
    policies.indexFor(kind)?.candidates(written, namespaceOf(written), () => namespaceLabelsOf(written, view)) ?? []
  );
}

/** An edit that is held competes as if its policy still wanted it, so that only a higher policy can replace it. */
function heldWants(
  { edits, isKept }: Subject,
  findings: readonly Finding[],
  view: ClusterView,
  options: PlanOptions,
): Want[] {
  return edits.flatMap((edit) => {
    if (options.keep?.(edit)) return [want(firstSource(edit.by), edit, edit.set, true)];
    const held =
      isKept(edit) ||
      findings.some((hold) => hold.type === 'hold' && hold.by === edit.by && bySlot(hold.slot ?? edit, edit) === 0);
    if (!held) return [];
    const policy = view.policies.get(edit.by);
    return [want(policy?.valid ? policy : firstSource(edit.by), edit, edit.set, true)];
  });
}

function settleWithinLimit(
  subject: Subject,
  wants: readonly Want[],
  declared: Declared,
  view: ClusterView,
  foreignLedger: boolean,
): Settlement {
  const shed: Edit[] = [];
  for (let remaining = wants; ;) {
    const settled = settle(subject, remaining, declared, view);
    const text = formatLedger(subject.kind, settled.edits);
    const current = text === ledgerText(settled.object) || (text === undefined && foreignLedger);
    const object = current ? settled.object : writeSlot(settled.object, LEDGER_SLOT, text);
    const sheddable = (edit: Edit): boolean => !shed.some((gone) => bySlot(gone, edit) === 0);
    const excess = exceedsAnnotationLimit(object)
      ? editToShed(settled.edits.filter(sheddable), subject.edits)
      : undefined;
    if (excess === undefined) return { ...settled, object, skips: [...settled.skips, ...shed.map(shedSkip)] };
    shed.push(excess);
    remaining = remaining.filter(({ slot }) => bySlot(slot, excess) !== 0);
  }
}
