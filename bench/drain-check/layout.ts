/** Where the synthetic cluster's pods are, and so what the verdicts must be. */
import type { DrainReport } from '../../src/analysis/drain-check/report.js';
import type { Form } from '../selectors/forms.js';

export interface Shape {
  readonly nodes: number;
  /** Each has a ReplicaSet and a budget. */
  readonly deployments: number;
  readonly replicas: number;
  /** Most workloads have affinity or a spread, which their pods' places satisfy, and no budget blocks. */
  readonly hasRules?: boolean;
  readonly hasNoBudgets?: boolean;
  /** How the selectors of Deployments and budgets are written. */
  readonly form?: Form;
  /** The thousandths of a cpu that each node has left. By default, a node has 32 cpus and is less than half full. */
  readonly spareCpu?: number;
  /** In bytes. */
  readonly podPadding?: number;
}

export function labelOf({ deployments, replicas, nodes }: Shape): string {
  return `${(deployments * replicas).toLocaleString('en')} pods on ${nodes.toLocaleString('en')} nodes`;
}

/** What each of a Deployment's pods requests, in thousandths. */
export function cpuOf(deployment: number): number {
  return [100, 100, 250, 250, 500, 500, 1000][deployment % 7] ?? 0;
}

/** One Deployment in 101 has `maxUnavailable: 0`, and the others `maxUnavailable: 1`. */
export function isBlocking(deployment: number, { hasRules }: Shape): boolean {
  return !hasRules && deployment % 101 === 0;
}

/** Without rules, pods go in pairs, so that nearly every workload on a node has more pods there than its budget lets go at once. */
export function nodeOfPod(pod: number, { nodes, hasRules }: Shape): number {
  return Math.floor(pod / (hasRules ? 1 : 2)) % nodes;
}

function blockedNodes(shape: Shape): number {
  const pods = Array.from({ length: shape.deployments * shape.replicas }, (_, pod) => pod);
  const blocked = pods.filter((pod) => isBlocking(Math.floor(pod / shape.replicas), shape));
  return new Set(blocked.map((pod) => nodeOfPod(pod, shape))).size;
}

export function checkVerdicts({ nodes }: DrainReport, shape: Shape): void {
  const count = (verdict: string): number => nodes.filter((node) => node.verdict === verdict).length;
  const found = [count('Blocked'), count('Waits'), nodes.reduce((sum, { evictions }) => sum + (evictions ?? 0), 0)];
  const expected = [blockedNodes(shape), shape.nodes - blockedNodes(shape), shape.deployments * shape.replicas];
  if (found.join() !== expected.join())
    throw new Error(`Blocked, Waits and evictions should be ${expected.join()}, not ${found.join()}`);
}
