/** Findings for what the platform's own drainer, an operator or another webhook does with a node's pods. */
import { autoscalersOf } from '../../drain/autoscalers.js';
import { amountFix, operatorOf, type Fix } from '../../drain/budget-fixes.js';
import type { Cluster } from '../../drain/cluster.js';
import { isInstanceManager } from '../../drain/instance-manager.js';
import { budgetsOf, type Budget, type Node, type Pod } from '../../drain/members.js';
import { isKafka, operatorRuling } from '../../drain/operators.js';
import type { Outcome } from '../../drain/outcome.js';
import { blocksAtFullHealth, drainerOf, NODE_POOL_LABEL, type Drainer, type Platform } from '../../drain/platforms.js';
import { isLive } from '../../drain/pod.js';
import type { SurgeOf } from '../../drain/rehearsal.js';
import type { Ruling } from '../../drain/ruling.js';
import type { Starter } from '../../drain/starter.js';
import { DRAIN_CLEANER, webhooksAskedAbout } from '../../drain/webhooks.js';
import { own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { append } from '../../model/lists.js';
import { nodeAnnotationCauses, podAnnotationCauses } from './annotation-causes.js';
import { factsOf, type BudgetCause } from './budget-causes.js';
import type { Cause } from './report.js';
import { isMeantToServe } from './workload-causes.js';

interface Found<About = Pod> {
  readonly cause: Cause | BudgetCause;
  readonly pod: About;
}

const SEVERITIES = { lifts: 'waits', blocks: 'blocks', unknown: 'unknown' } as const;

export function operatorCause({ object }: Budget, { state, why, fix }: Ruling): Cause {
  return {
    reason: 'OperatorBudget',
    severity: SEVERITIES[state],
    budgets: [object.metadata.name ?? ''],
    message: `${nameOf(object)} ${why}`,
    fix: state === 'unknown' ? `${fix}, and accept the finding with --ignore` : fix,
  };
}

export function drainerRefusesCause(budget: Budget, platform: Platform): BudgetCause {
  const facts = factsOf(budget);
  const isOperators = operatorOf(facts) !== undefined;
  const [refusal, aroundOperator] =
    platform === 'aks'
      ? ['AKS does not start an upgrade', 'have its operator drop its budgets for the upgrade, as its docs describe']
      : ['Karpenter does not start a drain', 'cordon the node yourself, so that its operator acts, and then delete it'];
  const budgets = [budget.object.metadata.name ?? ''];
  const message = `${refusal} while ${nameOf(budget.object)} allows no eviction`;
  const cause = (consequence: string, fix: Fix): BudgetCause => ({
    reason: 'DrainerRefuses',
    budgets,
    message: `${message}, ${consequence}`,
    fix,
  });
  if (!blocksAtFullHealth(budget))
    return cause('as it does for want of Ready pods', { text: 'repair its pods that are not Ready' });
  return isOperators
    ? cause('so its operator is never asked', { text: `do not edit the budget: ${aroundOperator}` })
    : cause('so no surge can help', amountFix(facts));
}

/** The findings that need no rehearsal, such as annotations and other eviction webhooks. */
export function causesBeforeDrain(
  node: Node,
  drainer: Drainer,
  cluster: Cluster,
  surgeOf: SurgeOf,
): Found<Pod | undefined>[] {
  const ofNode = [...nodeAnnotationCauses(node, drainer), ...(drainer.isPaused ? [pausedCause(node)] : [])];
  const found: Found<Pod | undefined>[] = ofNode.map((cause) => ({ cause, pod: undefined }));
  const isScaledDown = autoscalersOf(cluster).isUnderClusterAutoscaler(node);
  for (const pod of node.pods) {
    if (!isLive(pod)) continue;
    const stays = cluster.staysOnNode(pod);
    const causes: Found['cause'][] = podAnnotationCauses(pod, drainer, stays);
    if (!stays && drainer.whyNotEvicted(pod) === undefined) append(causes, webhookCauses(pod, cluster));
    // The rehearsal covers only evicted pods. The budget of a DaemonSet's pod can also keep the drainer from starting.
    for (const budget of stays && !pod.traits.isMirror ? budgetsOf(pod) : [])
      if (drainer.refuses(pod, budget)) causes.push(drainerRefusesCause(budget, drainer.platform));
    if (isScaledDown && !stays && surgeOf(pod).state === 'on') append(causes, scaleDownCauses(pod, drainer));
    for (const cause of causes) found.push({ cause, pod });
  }
  return found;
}

/** The pods that the drainer has deleted with no eviction, and what Longhorn does once the other pods have gone. */
export function causesAfterDrain(nodes: readonly Node[], outcome: Outcome, { cluster, platform }: Starter): Found[] {
  const found: Found[] = [];
  const isServing = ({ state, workload }: Pod): boolean => state === 'Ready' && !!workload && isMeantToServe(workload);
  for (const [pod, why] of outcome.notEvicted) {
    const message = `Karpenter deletes it with no eviction, past any budget or surge, because ${why}`;
    const fix = 'change that, so that the pod is evicted like any other';
    if (isServing(pod)) found.push({ pod, cause: { reason: 'Downtime', message, fix } });
  }
  for (const [pod, deadline] of outcome.overdue) found.push({ pod, cause: overdueCause(pod, deadline) });
  for (const node of nodes) {
    for (const pod of [...node.pods].filter(({ traits }) => isInstanceManager(traits.labels))) {
      const [budget] = budgetsOf(pod);
      const ruling = budget && operatorRuling(pod, budget, cluster);
      if (!budget || !ruling) continue;
      const { deadline } = drainerOf(node, cluster, platform);
      const isOverdue = deadline !== undefined && ruling.state === 'blocks';
      found.push({ pod, cause: isOverdue ? overdueCause(pod, deadline) : operatorCause(budget, ruling) });
    }
  }
  return found;
}

function overdueCause({ budgets }: Pod, deadline: string): Cause {
  return {
    reason: 'Downtime',
    severity: 'waits',
    budgets: budgets.map(({ object }) => object.metadata.name ?? ''),
    message: `its budget holds it for the NodePool's whole terminationGracePeriod of ${deadline}, and Karpenter then deletes it`,
    fix: 'plan for the outage, or run drain-check --platform none to see why the budget holds it',
  };
}

function pausedCause({ labels }: Node): Cause {
  return {
    reason: 'DrainerRefuses',
    message: `a disruption budget of NodePool/${own(labels, NODE_POOL_LABEL)} lets Karpenter replace no drifted node`,
    fix: 'raise nodes in that budget of the NodePool for the upgrade',
  };
}

/** cluster-autoscaler takes no part in an upgrade, so a budget that stops its scale-down is only a warning. */
function scaleDownCauses(pod: Pod, drainer: Drainer): Cause[] {
  return budgetsOf(pod)
    .filter((budget) => budget.status.allowed === 0 && budget.unsettled.size === 0 && !drainer.refuses(pod, budget))
    .map(({ object }) => ({
      reason: 'DrainerRefuses',
      severity: 'warns',
      budgets: [object.metadata.name ?? ''],
      message: `cluster-autoscaler never removes the node while ${nameOf(object)} allows no eviction, and no surge can help`,
      fix: 'let the budget allow one eviction, if the node is to be scaled down',
    }));
}

const ROLLED_BY_STRIMZI: Cause = {
  reason: 'OperatorBudget',
  message:
    "Strimzi's Drain Cleaner refuses the eviction and has the operator roll the pod; kubectl drain may fail meanwhile, and passes when it is run again",
  fix: 'none is needed',
};

function webhookCauses(pod: Pod, cluster: Cluster): Cause[] {
  const asked = webhooksAskedAbout(pod, cluster);
  if (asked.length === 0) return [];
  // The Drain Cleaner lets every other pod go.
  const causes = asked.includes(DRAIN_CLEANER) && isKafka(pod.traits.labels) ? [ROLLED_BY_STRIMZI] : [];
  const others = asked.filter((name) => name !== DRAIN_CLEANER);
  if (others.length === 0) return causes;
  const message = `whether its eviction passes is not judged: ${others.join(' and ')} ${others.length === 1 ? 'is a webhook' : 'are webhooks'} on evictions`;
  const fix = 'make sure that it lets these pods go, and accept the finding with --ignore';
  return [...causes, { reason: 'NotJudged', message, fix }];
}
