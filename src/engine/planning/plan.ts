/** The one plan that admission, the reconciler and the command line all follow. */
import { nameOf, namespaceOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { isHelmRelease } from '../../model/workloads.js';
import type { ClusterView } from '../contract/behaviour.js';
import { ledgerCopier } from '../contract/copies.js';
import {
  conflict,
  note,
  skip,
  unknownReason,
  want,
  type Action,
  type Companion,
  type Finding,
  type Reason,
  type Skip,
  type Want,
} from '../contract/findings.js';
import { firstSource, type Policy, type PolicyId } from '../contract/policy.js';
import type { Change, Subject, WriteRequest } from '../contract/subject.js';
import type { Lookup } from '../contract/view.js';
import { declaredIn, type Declared } from '../ledger/declared.js';
import { formatLedger, LEDGER_SLOT, ledgerText, readLedger, undoEdits, type Ledger } from '../ledger/ledger.js';
import { describeSlot, sameSlot, SLOT_KINDS, slotFinder, writeSlot } from '../ledger/slot.js';
import type { Edit } from '../ledger/slot-kind.js';
import { namespaceLabelsOf } from '../policies/match.js';
import { companionOf } from '../policies/registry.js';
import { shedSkip, shedUntilItFits } from './annotation-limit.js';
import { planCompanion } from './companion.js';
import { settle, type Settlement } from './settle.js';
import { exemptionOf, standingEdits } from './subject.js';

export interface Plan extends Settlement {
  readonly companions: readonly Companion[];
  /** Their rewrites are in `object` already. */
  readonly actions: readonly Action[];
  readonly matched: readonly PolicyId[];
  readonly judged: readonly Extract<Finding, { type: 'judged' }>[];
  /** Other policies that the plan depends on. */
  readonly consulted: readonly PolicyId[];
  /** Policies that do not apply. Complete only with `exhaustive`. */
  readonly mismatches: readonly { readonly by: PolicyId; readonly why: string }[];
  /** Audited and paused policies that may reach the object. */
  readonly idle: readonly Policy[];
  /** When to plan again even if nothing changes, in milliseconds since the epoch. Infinity is never. */
  readonly requeueAt: number;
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
  readonly keysOnly?: Subject['keysOnly'];
  /** Keeps the ledger that a new object has copied from its controller. By default, our own ledger replaces it. */
  readonly keepsCopiedLedger?: boolean;
  /** The object's ledger, if the caller has parsed it already. */
  readonly ledger?: Ledger;
  /** Changes that the API server has refused, so that the others can go ahead. */
  readonly withhold?: Subject['withhold'];
}

export function planObject(object: KubeObject, view: ClusterView, options: PlanOptions = {}): Plan {
  const kind = kindOf(object);
  const exemption = exemptionOf(object, kind, view.settings);
  if (exemption !== undefined) return leftAlone(object, skip('chaperone', note('Exempt', exemption)), view, options);

  const mark = companionOf(view.policies.behaviours, object);
  if (mark !== undefined) return planOf(object, options.request ? [] : planCompanion(object, mark, view));
  if (view.kind(kind)?.managed === false && options.request === undefined) return planOf(object, []);

  const ledger = options.ledger ?? readLedger(object);
  if (ledger.state === 'unreadable') {
    const message = `the object is left as it is, because ${ledger.fault}; remove the annotation to start afresh`;
    return leftAlone(object, skip(LEDGER_ANNOTATION, conflict('UnreadableLedger', message)), view, options);
  }

  const declared = options.declared ?? declaredIn(object);
  const edits = standingEdits(object, ledger, declared, view);
  const written = undoEdits(object, edits);
  const { creating = false, request, assume, keysOnly } = options;
  const isKept: Subject['isKept'] = (edit) => {
    // An owner reference that comes with a new object may be stale, and then keeping it would delete the object.
    if (creating && edit.at !== undefined && SLOT_KINDS[edit.at].isReference) return false;
    return options.keep?.(edit) === true || (edit.by !== options.assume && view.policies.isFrozen(edit.by));
  };
  const copier =
    ledger.state === 'foreign' && (!creating || options.keepsCopiedLedger) ? ledgerCopier(object, view) : undefined;
  const withhold = copier ? (change: Change) => copiedLedger(change, copier) : options.withhold;
  const subject = { kind, object, written, edits, isKept, creating, request, withhold, assume, keysOnly };

  // No policy applies to the objects in which Helm stores releases. They are planned only to take back any edits.
  const isStorage = isHelmRelease(object, kind);
  const reaching = isStorage ? [] : policiesReaching(subject, view, options.exhaustive === true);
  const inForce = (policy: Policy): boolean => policy.spec.mode === 'Enforce' || policy.id === options.assume;
  const findings: Finding[] = isStorage ? [skip('chaperone', note('Exempt', 'it is where Helm stores a release'))] : [];
  for (const behaviour of view.policies.behaviours) {
    const policies = reaching.filter((policy) => behaviour.policyKinds.includes(policy.kind) && inForce(policy));
    append(findings, behaviour.plan(subject, policies, view));
  }

  const wanted = findings.filter((finding) => finding.type === 'want');
  const wants = [...heldWants(subject, findings, view, options.keep), ...wanted];
  const settled = settleWithinLimit(subject, wants, declared, view, ledger.state === 'foreign');
  const idle = reaching.filter((policy) => !inForce(policy));
  const plan = planOf(settled.object, findings, idle);
  return { ...plan, edits: settled.edits, changes: settled.changes, skips: [...plan.skips, ...settled.skips] };
}

export function hasWork(plan: Plan, object: KubeObject): boolean {
  return plan.object !== object || plan.companions.some(({ existing, desired }) => existing !== desired);
}

function copiedLedger(change: Change, copier: Lookup): Reason {
  if (copier.state !== 'found')
    return unknownReason(`${describeSlot(change)} has to wait: its controller could not be read`);
  const cause = `${nameOf(copier.object)} copies its ledger here, so no edit can be recorded`;
  return conflict('CopiedLedger', `${describeSlot(change)} is left alone: ${cause}`);
}

function leftAlone(object: KubeObject, why: Finding, view: ClusterView, { request }: PlanOptions): Plan {
  if (request !== undefined) return planOf(object, [why]);
  // A namespace can become excluded while an action such as a surge is under way. That action must still be undone.
  const isExcluded = view.settings.excludedNamespaces.has(namespaceOf(object) ?? '');
  const behaviours = view.policies.behaviours.filter((behaviour) => !isExcluded || behaviour.hasActedOn?.(object));
  const subject = { kind: kindOf(object), object, written: object, edits: [], isKept: () => true, creating: false };
  const companions = behaviours.flatMap((behaviour) => behaviour.planCompanions?.(subject, view) ?? []);
  return planOf(object, [why, ...companions]);
}

export function planOf(object: KubeObject, findings: readonly Finding[], idle: readonly Policy[] = []): Plan {
  const companions: Companion[] = [];
  const actions: Action[] = [];
  const skips: Skip[] = [];
  const matched: PolicyId[] = [];
  const judged: Plan['judged'][number][] = [];
  const consulted: PolicyId[] = [];
  const mismatches: Plan['mismatches'][number][] = [];
  let requeueAt = Infinity;
  for (const finding of findings) {
    if (finding.type === 'companion') companions.push(finding);
    else if (finding.type === 'action') actions.push(finding);
    else if (finding.type === 'skip') skips.push(finding);
    else if (finding.type === 'match') matched.push(finding.by);
    else if (finding.type === 'judged') judged.push(finding);
    else if (finding.type === 'consult') consulted.push(finding.policy);
    else if (finding.type === 'mismatch') mismatches.push(finding);
    else if (finding.type === 'requeue') requeueAt = Math.min(requeueAt, finding.at);
  }
  const rewritten = actions.reduce((result, { rewrite }) => rewrite?.(result) ?? result, object);
  return {
    object: rewritten,
    edits: [],
    changes: [],
    actions,
    companions,
    skips,
    matched,
    judged,
    consulted,
    mismatches,
    idle,
    requeueAt,
  };
}

function policiesReaching({ kind, written }: Subject, view: ClusterView, exhaustive: boolean): readonly Policy[] {
  const { policies } = view;
  if (exhaustive)
    return policies.behaviours.flatMap((each) => policies.of(each)).filter(({ reach }) => reach.kinds.includes(kind));
  return policies.candidates(kind, written, () => namespaceLabelsOf(written, view));
}

/** An edit that is held competes as if its policy still wanted it, so that only a higher policy can replace it. */
function heldWants(subject: Subject, findings: Finding[], view: ClusterView, keep: PlanOptions['keep']): Want[] {
  const { edits, isKept } = subject;
  const holds = findings.filter((finding) => finding.type === 'hold');
  return edits.flatMap((edit) => {
    if (keep?.(edit)) return [want(firstSource(edit.by), edit, edit.set, true)];
    const held = isKept(edit) || holds.some((hold) => hold.by === edit.by && sameSlot(hold.slot ?? edit, edit));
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
  const without = (shed: readonly Edit[]): Settlement => {
    const remaining = shed.length === 0 ? wants : wantsOutside(shed, wants);
    const settled = settle(subject, remaining, declared, view);
    const text = formatLedger(subject.kind, settled.edits);
    const current = text === ledgerText(settled.object) || (text === undefined && foreignLedger);
    const object = current ? settled.object : writeSlot(settled.object, LEDGER_SLOT, text);
    return { ...settled, object, skips: [...settled.skips, ...shed.map(shedSkip)] };
  };
  return shedUntilItFits(without, subject.edits);
}

function wantsOutside(shed: readonly Edit[], wants: readonly Want[]): Want[] {
  const isShed = slotFinder(shed);
  return wants.filter(({ slot }) => !isShed(slot));
}
