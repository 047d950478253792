/** What each of the scheduler's filters has in common. */
import type { Node, Pod } from '../members.js';

/** Says why the pod cannot run on the node, in words that follow a count of nodes, as in `2 without enough cpu`. */
export type NodeTest = (node: Node) => string | undefined;

export interface Filter {
  /** Works out what the pod needs once, and not for each node. Undefined if every node passes. */
  testFor(pod: Pod): NodeTest | undefined;
  /**
   * For a node that fails this filter, whether deleting `victims` from it might let the pod pass. The default is no.
   */
  mayYield?(pod: Pod, node: Node, victims: readonly Pod[]): boolean;
  /** Called with a `step` of 1 when an unfinished pod is added to a node, and with -1 when it is removed. */
  countPod?(pod: Pod, node: Node, step: number): void;
  /** The same for a node. To change a node, the caller removes its pods, removes the node, and adds both again. */
  countNode?(node: Node, step: number): void;
}
