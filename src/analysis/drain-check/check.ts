/** What `kubectl drain --ignore-daemonsets --delete-emptydir-data --force` would do to each node, were it the only one. */
import { blockerOf } from '../../behaviours/disruption/blockers.js';
import { compareText } from '../../model/json.js';
import { builtInResource, pluralOf, resourceName, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { availabilityCauses } from './availability.js';
import { addTo } from './budget-index.js';
import { effectOf, isGuarded } from './budgets.js';
import { Inventory, type DrainPod, type Workload } from './inventory.js';
import { nodeCauses, podCauses } from './pod-causes.js';
import {
  DRAIN_REASONS,
  DRAIN_SEVERITIES,
  VERDICTS,
  type Cause,
  type DrainFinding,
  type DrainReport,
  type DrainVerdict,
  type NodeReport,
} from './report.js';
import type { DrainSnapshot } from './snapshot.js';

export function checkDrains(snapshot: DrainSnapshot): DrainReport {
  const inventory = new Inventory(snapshot);
  const { unread } = snapshot;
  const nodes = snapshot.nodes.map((node): NodeReport => {
    const name = node.metadata.name ?? '';
    const evicted = inventory
      .evictedFrom(name)
      .sort((a, b) => compareText(a.namespace, b.namespace) || compareText(a.name, b.name));
    const findings = findingsOn(node, evicted, inventory);
    const evictions = unread.has('Pod') ? null : evicted.length;
    return { name, verdict: verdictOf(findings, unread.size === 0), evictions, findings };
  });
  nodes.sort((a, b) => VERDICTS.indexOf(a.verdict) - VERDICTS.indexOf(b.verdict) || compareText(a.name, b.name));
  return { nodes, unread: [...unread].map(resourceNameOf).sort() };
}

export function bySeverity(a: DrainFinding, b: DrainFinding): number {
  return DRAIN_SEVERITIES.indexOf(a.severity) - DRAIN_SEVERITIES.indexOf(b.severity);
}

function verdictOf(findings: readonly DrainFinding[], isAllRead: boolean): DrainVerdict {
  if (findings.some(({ severity }) => severity === 'blocks')) return 'Blocked';
  if (!isAllRead) return 'Unknown';
  return findings.some(({ severity }) => severity === 'waits') ? 'Waits' : 'Drains';
}

function findingsOn(node: KubeObject, evicted: readonly DrainPod[], inventory: Inventory): DrainFinding[] {
  const findings = new Map<string, DrainFinding & { pods: string[] }>();
  const add = ({ reason, budgets = [], message, fix }: Cause, about?: DrainPod): void => {
    const pod = about ? `${about.namespace}/${about.name}` : null;
    const workload = about?.workload?.key ?? null;
    const key = [reason, workload ?? pod, message].join('\n');
    const finding = findings.get(key) ?? {
      reason,
      severity: DRAIN_REASONS[reason],
      pod,
      pods: [],
      workload,
      budgets,
      message,
      fix,
    };
    findings.set(key, finding);
    if (pod !== null) finding.pods.push(pod);
  };

  const byBudget = new Map<KubeObject, DrainPod[]>();
  const readyByWorkload = new Map<Workload, DrainPod[]>();
  for (const pod of evicted) {
    for (const budget of pod.budgets) addTo(byBudget, budget, pod);
    if (pod.workload && pod.state === 'Ready') addTo(readyByWorkload, pod.workload, pod);
  }
  const effects = new Map([...byBudget].map(([budget, pods]) => [budget, effectOf(budget, pods, inventory)]));

  for (const cause of nodeCauses(node, evicted)) add(cause);
  for (const pod of evicted) {
    const [budget, second] = isGuarded(pod) ? pod.budgets : [];
    const held = second ? blockerOf(pod.budgets, 0) : budget && effects.get(budget)?.held.get(pod);
    if (held) add(held, pod);
    for (const cause of podCauses(pod)) add(cause, pod);
  }
  for (const [workload, ready] of readyByWorkload)
    for (const cause of availabilityCauses(workload, ready, effects, inventory))
      for (const pod of ready) add(cause, pod);
  return [...findings.values()].sort(bySeverity);
}

/** As RBAC names it. */
function resourceNameOf(kind: KindId): string {
  const resource = builtInResource(kind);
  return resource ? resourceName(resource) : pluralOf(kind);
}
