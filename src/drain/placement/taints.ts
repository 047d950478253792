/** The scheduler's NodeUnschedulable and TaintToleration filters. */
import type { Node } from '../members.js';
import { CORDON_TAINT, tolerates, type Toleration } from '../node.js';

/** Checks the node's own taints. `whyClosed` checks the taint that a drain adds. */
export function whyTainted(node: Node, tolerations: readonly Toleration[]): string | undefined {
  const taint = node.taints.find((each) => !tolerates(tolerations, each));
  return taint && `with the untolerated taint ${taint.key}`;
}

export function whyClosed({ closedBy }: Node, tolerations: readonly Toleration[]): string | undefined {
  if (closedBy === undefined || tolerates(tolerations, closedBy)) return undefined;
  return closedBy === CORDON_TAINT ? 'cordoned' : 'being drained';
}
