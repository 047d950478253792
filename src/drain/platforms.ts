/** Who drains a pool's nodes, and how that differs from `kubectl drain`. */
import { parseGoDuration } from '../model/duration.js';
import { own, valueAt } from '../model/json.js';
import { kindOf } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { countBudget } from './budget.js';
import type { Cluster } from './cluster.js';
import type { Budget, Node, Pod } from './members.js';
import { CORDON_TAINT, tolerates, type Taint } from './node.js';
import { atFullHealth } from './shares.js';

export const PLATFORMS = ['eks', 'gke', 'aks', 'karpenter', 'none'] as const;
export type Platform = (typeof PLATFORMS)[number];

export const NODE_POOL_LABEL = 'karpenter.sh/nodepool';
export const NODE_POOL = 'NodePool.karpenter.sh';
export const NODE_CLAIM = 'NodeClaim.karpenter.sh';
export const KARPENTER_TAINT: Taint = { key: 'karpenter.sh/disrupted', effect: 'NoSchedule' };

/** Karpenter comes first, because it also runs on EKS, GKE and AKS, and its nodes may have their labels too. */
const PLATFORM_LABELS: readonly (readonly [Platform, string])[] = [
  ['karpenter', NODE_POOL_LABEL],
  ['eks', 'eks.amazonaws.com/nodegroup'],
  ['gke', 'cloud.google.com/gke-nodepool'],
  ['aks', 'kubernetes.azure.com/agentpool'],
];

export function platformOf({ metadata }: KubeObject): Platform {
  return PLATFORM_LABELS.find(([, key]) => own(metadata.labels, key) !== undefined)?.[0] ?? 'none';
}

export interface Drainer {
  readonly platform: Platform;
  /** How it keeps new pods off the node. */
  readonly taint: Taint;
  /** The node or its NodeClaim has been deleted, so nothing can keep Karpenter from starting any more. */
  readonly hasStarted?: boolean;
  /** Karpenter's terminationGracePeriod, at the end of which it deletes the pods that are left. */
  readonly deadline?: string | undefined;
  /** A disruption budget of the NodePool lets Karpenter replace no node, at any time. */
  readonly isPaused?: boolean;
  /** Whether the drainer refuses to start on the node at all, because this budget selects this pod. */
  refuses(pod: Pod, budget: Budget): boolean;
  /** Why the drainer deletes this pod without the Eviction API, which bypasses budgets and surges. */
  whyNotEvicted(pod: Pod): string | undefined;
}

export function drainerOf(node: Node, cluster: Cluster, platform = platformOf(node.object)): Drainer {
  if (platform === 'karpenter') return karpenterOn(node, cluster);
  return {
    platform,
    taint: CORDON_TAINT,
    // AKS compares a budget's amount with the number of its pods, however many of those are Ready.
    refuses: (pod, budget) => platform === 'aks' && pod.state === 'Ready' && blocksAtFullHealth(budget),
    whyNotEvicted: () => undefined,
  };
}

export function blocksAtFullHealth(budget: Budget): boolean {
  return countBudget(budget.spec ?? {}, atFullHealth(budget.shares())).allowed === 0;
}

/** Follows Karpenter's choice of candidates (pkg/controllers/disruption) and its terminator. */
function karpenterOn(node: Node, cluster: Cluster): Drainer {
  const [pool, claim] = [nodePoolOf(node, cluster), nodeClaimOf(node, cluster)];
  // A NodeClaim keeps the value that its NodePool had when it was made.
  const spec = claim ? claim.spec : valueAt(pool, ['spec', 'template', 'spec']);
  const period = valueAt(spec, ['terminationGracePeriod']);
  const deadline = typeof period === 'string' ? period : undefined;
  const deadlineMs = parseGoDuration(deadline ?? '') ?? Infinity;
  const hasStarted = Boolean(node.object.metadata.deletionTimestamp ?? claim?.metadata.deletionTimestamp);
  return {
    platform: 'karpenter',
    taint: KARPENTER_TAINT,
    hasStarted,
    deadline,
    isPaused: !hasStarted && allowsNoDrift(pool),
    // Karpenter checks again every few seconds, so a budget that is only waiting for a pod to start does not stop it.
    refuses: (pod, budget) =>
      !hasStarted &&
      deadline === undefined &&
      isRefusable(pod, budget) &&
      budget.status.allowed === 0 &&
      budget.unsettled.size === 0,
    whyNotEvicted(pod) {
      const { gracePeriodSeconds, doNotDisrupt } = pod.traits;
      if (toleratesKarpenter(pod)) return "it tolerates Karpenter's taint";
      if (gracePeriodSeconds * 1000 >= deadlineMs)
        return `its grace period reaches the NodePool's terminationGracePeriod of ${deadline}`;
      const outlasts = doNotDisrupt !== undefined && (parseGoDuration(doNotDisrupt) ?? Infinity) >= deadlineMs;
      return deadline !== undefined && outlasts
        ? `its karpenter.sh/do-not-disrupt can outlast the NodePool's terminationGracePeriod of ${deadline}`
        : undefined;
    },
  };
}

export function toleratesKarpenter({ traits }: Pod): boolean {
  return tolerates(traits.constraints.tolerations, KARPENTER_TAINT);
}

/**
 * Karpenter is stricter than the Eviction API: only AlwaysAllow makes it overlook the budget of a pod that is not
 * Ready.
 */
function isRefusable(pod: Pod, { status }: Budget): boolean {
  if (toleratesKarpenter(pod)) return false;
  return pod.state === 'Ready' || (pod.state === 'NotReady' && !status.alwaysAllowsUnhealthy);
}

export function nodePoolOf({ labels }: Node, cluster: Cluster): KubeObject | undefined {
  return cluster.get({ kind: NODE_POOL, name: own(labels, NODE_POOL_LABEL) ?? '' });
}

const nodeClaims = new WeakMap<Cluster, Map<unknown, KubeObject>>();

function nodeClaimOf({ name }: Node, cluster: Cluster): KubeObject | undefined {
  const byNode =
    nodeClaims.get(cluster) ??
    new Map(
      cluster.facts.objects
        .filter((object) => kindOf(object) === NODE_CLAIM)
        .map((claim) => [valueAt(claim, ['status', 'nodeName']), claim]),
    );
  nodeClaims.set(cluster, byNode);
  return byNode.get(name);
}

/**
 * Whether a disruption budget of the NodePool always forbids replacing drifted nodes, which is how Karpenter upgrades.
 * A budget with a schedule applies only part of the time, so it does not count.
 */
function allowsNoDrift(pool: KubeObject | undefined): boolean {
  const budgets = valueAt(pool, ['spec', 'disruption', 'budgets']);
  return (Array.isArray(budgets) ? budgets : []).some((budget) => {
    const [nodes, schedule, reasons] = ['nodes', 'schedule', 'reasons'].map((key) => valueAt(budget, [key]));
    return (nodes === '0' || nodes === '0%') && !schedule && (!Array.isArray(reasons) || reasons.includes('Drifted'));
  });
}
