/** Where the synthetic cluster's pods are, and so what the verdicts must be. */
import type { Size } from '../memory/cluster.js';
import { REPLICAS } from '../memory/objects.js';

/** One Deployment in 101 has `maxUnavailable: 0`, and the others `maxUnavailable: 1`. */
export function isBlocking(deployment: number): boolean {
  return deployment % 101 === 0;
}

/** Pods go in pairs, so that nearly every workload on a node has more pods there than its budget lets go at once. */
export function nodeOfPod(pod: number, { nodes }: Size): number {
  return Math.floor(pod / 2) % nodes;
}

export function blockedNodes(size: Size): number {
  const pods = Array.from({ length: size.deployments * REPLICAS }, (_, pod) => pod);
  return new Set(pods.filter((pod) => isBlocking(Math.floor(pod / REPLICAS))).map((pod) => nodeOfPod(pod, size))).size;
}
