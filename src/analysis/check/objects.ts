/** What is wrong with ordinary objects. Files and clusters both come through here, so that they agree. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Severity, Skip } from '../../engine/contract/findings.js';
import { controllerChain, statefulSetOf } from '../../engine/contract/lookups.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { reviewWrite } from '../../engine/planning/review.js';
import { CLAIM_KIND } from '../../model/claims.js';
import { formatFault } from '../../model/faults.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { childNameOf, type Effect } from '../simulate/report.js';
import { withoutSecretData } from '../simulate/secrets.js';
import type { MutableView } from '../simulate/simulation.js';
import type { Manifest } from '../simulate/world.js';
import { UNREADABLE, type Finding } from './finding.js';
import { keyOfRefusal, keyOfSkip, keyOfWarning } from './keys.js';

const PROBLEMS: readonly Severity[] = ['conflict', 'blocked', 'unknown', 'warning'];
const ERRORS = [
  'MissingRequired',
  'Forbidden',
  'BlockingBudget',
  'MultipleBudgets',
  'BudgetSyncFailed',
  'OperatorBudget',
];

type Problem = Omit<Finding, 'object'>;

/** `effects` are those of a simulation that has settled in `view`. */
export async function objectFindings(
  effects: ReadonlyMap<ObjectKey, Effect>,
  view: MutableView,
  manifests?: ReadonlyMap<ObjectKey, Manifest>,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [key, effect] of effects) {
    const { before, after } = effect;
    if (before === undefined || after === undefined) continue;
    const manifest = manifests?.get(key);
    const judge = (each: ClusterView): Problem[] => problemsOf(effect, after, effects, each, manifest);
    for (const problem of await (view.run?.(judge) ?? judge(view))) findings.push({ object: key, ...problem });
  }
  return findings;
}

function problemsOf(
  effect: Effect,
  object: KubeObject,
  effects: ReadonlyMap<ObjectKey, Effect>,
  view: ClusterView,
  manifest: Manifest | undefined,
): Problem[] {
  const refusals = reviewed(object, view, manifest);
  const problem = (skip: Skip, child?: Effect): Problem[] => {
    const { by, reason, message } = skip;
    // A refused value is also skipped by the plan. That is one mistake, so only the refusal is reported.
    if (refusals.some((refusal) => refusal.reason === reason && (refusal.by === by || reason === 'InvalidAnnotation')))
      return [];
    return [
      {
        ...asProblem(skip),
        ...keyOfSkip(skip),
        ...(child && { on: child.after?.kind, message: `each new ${childNameOf(child)}: ${message}` }),
        ...(manifest && { source: manifest.source }),
      },
    ];
  };
  const own = skipsOf(effect);
  const onWorkload = own.length > 0 ? reportedAbove(object, effects, view) : undefined;
  return [
    ...refusals,
    ...own.filter((skip) => !onWorkload?.has(identityOf(object, skip))).flatMap((skip) => problem(skip)),
    ...(effect.children ?? []).flatMap((child) => skipsOf(child).flatMap((skip) => problem(skip, child))),
  ];
}

export function isProblem({ severity, reason }: Skip): boolean {
  // With `allowBlocking`, a blocking budget is only a note in the plan. It still stops a drain, so it is a problem
  // here.
  return PROBLEMS.includes(severity) || reason === 'BlockingBudget';
}

export function asProblem({ by, severity, reason, message }: Skip): Problem {
  const isUnread = severity === 'unknown';
  return {
    by,
    severity: isUnread || ERRORS.includes(reason) ? 'error' : 'warning',
    reason: isUnread ? UNREADABLE : reason,
    message,
  };
}

/** A stored object is reviewed as a new one too, since it would be refused on a restore or in another cluster. */
function reviewed(object: KubeObject, view: ClusterView, manifest: Manifest | undefined): Problem[] {
  const { faults, warnings } = reviewWrite(object, undefined, view);
  return [
    ...faults.map((fault): Problem => ({
      by: fault.by ?? String(fault.path.at(-1)),
      severity: 'error',
      reason: fault.reason ?? 'InvalidAnnotation',
      message: formatFault(fault),
      ...keyOfRefusal(fault),
      ...(manifest && { source: manifest.locate(fault.path) }),
    })),
    ...warnings.map((message): Problem => ({
      by: 'chaperone',
      severity: 'warning',
      reason: 'UnknownAnnotation',
      message,
      ...keyOfWarning(message),
      ...(manifest && { source: manifest.source }),
    })),
  ];
}

/** The skips that are problems, with those that an audited or paused policy would have if it were enforced. */
function skipsOf(effect: Effect): Skip[] {
  const skips = [...effect.skips, ...effect.audits.flatMap((audit) => audit.skips)];
  const problems = skips.filter(isProblem);
  return problems.length === 0 ? [] : [...withoutSecretData({ ...effect, skips: problems }).skips];
}

/**
 * The problems that are reported on the object's workload. A fault in a template is one finding there, and the live
 * pods, claims, Jobs and ReplicaSets leave it out.
 */
function reportedAbove(object: KubeObject, effects: ReadonlyMap<ObjectKey, Effect>, view: ClusterView): Set<string> {
  const set = kindOf(object) === CLAIM_KIND ? statefulSetOf(object, view) : undefined;
  const above = set?.state === 'found' ? [set.object] : controllerChain(object, view).ancestors;
  const children = above.flatMap((ancestor) => effects.get(keyOfObject(ancestor))?.children ?? []);
  return new Set(children.flatMap((child) => skipsOf(child).map((skip) => identityOf(child.after, skip))));
}

/** Messages name the ReplicaSet or Job, which differs between a stand-in and a live pod, so they are not compared. */
function identityOf(object: KubeObject | undefined, { by, reason, slot }: Skip): string {
  return [object?.kind, by, reason, slot && describeSlot(slot)].join('\n');
}
