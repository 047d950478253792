/**
 * The nodes that a pod's tolerations and node affinity allow. The answer for a node never changes, and most workloads
 * have the same constraints, so it is cached.
 */
import { memoized } from '../../model/multimap.js';
import type { Constraints } from '../constraints.js';
import type { Node } from '../members.js';
import { tolerates, type Taint } from '../node.js';
import { Block, BLOCK_SIZE } from './block.js';
import { hasNodeAffinityFor } from './node-affinity.js';
import { whyTainted } from './taints.js';

interface Allowed {
  readonly nodes: Node[];
  /** The same nodes, as a bit mask for each block. */
  readonly masks: number[];
  /** How many nodes of `Candidates.all` have been tested so far. */
  tested: number;
}

export function whyNeverAllowed(constraints: Constraints, node: Node): string | undefined {
  const why = whyTainted(node, constraints.tolerations);
  return why ?? (hasNodeAffinityFor(constraints, node) ? undefined : 'not matching its node selector or affinity');
}

export class Candidates {
  /** Every node in the order in which it was added. A removed node stays in the list, so that indexes do not shift. */
  readonly all: Node[] = [];
  private readonly blocks: Block[] = [];
  private readonly places = new Map<Node, number>();
  /** Every taint that has closed a node. The list is short: the cordon's taint, and one for each kind of drainer. */
  private readonly closingTaints: Taint[] = [];
  private readonly byKey = new Map<string, Allowed>();
  private readonly byConstraints = new Map<Constraints, Allowed>();

  for(constraints: Constraints): readonly Node[] {
    return this.allowedBy(constraints).nodes;
  }

  /**
   * Yields the nodes that the constraints allow, starting at the index `start` of `all` and wrapping around. It skips
   * removed nodes, blocks for which `mayHelp` is false, and closed nodes unless the pod tolerates a closing taint.
   */
  *search(constraints: Constraints, start: number, mayHelp: (block: Block) => boolean): Generator<Node> {
    const { blocks } = this;
    const { masks } = this.allowedBy(constraints);
    const takesClosed = this.closingTaints.some((taint) => tolerates(constraints.tolerations, taint));
    const [first, fromStart] = [Math.floor(start / BLOCK_SIZE), -1 << (start % BLOCK_SIZE)];
    for (let step = 0; step <= blocks.length; step++) {
      const index = (first + step) % blocks.length;
      const block = blocks[index];
      if (block === undefined) return;
      // The first block is visited twice: first for its nodes from `start` on, and last for those before `start`.
      const part = step === 0 ? fromStart : step === blocks.length ? ~fromStart : -1;
      const mask = part & (masks[index] ?? 0) & (takesClosed ? block.present : block.open);
      if (mask === 0 || !mayHelp(block)) continue;
      for (let bit = 0; bit < BLOCK_SIZE; bit++) if (mask & (1 << bit)) yield block.nodes[bit] as Node;
    }
  }

  placeOf(node: Node): number {
    return this.places.get(node) ?? 0;
  }

  countPodOn(node: Node): void {
    this.blockOf(node).notePodChange();
  }

  countNode(node: Node, step: number): void {
    if (node.closedBy && !this.closingTaints.includes(node.closedBy)) this.closingTaints.push(node.closedBy);
    this.blockOf(node).countNode(node, step);
  }

  push(node: Node): void {
    this.places.set(node, this.all.push(node) - 1);
    this.blockOf(node).nodes.push(node);
  }

  /** Forgets the node that came last, as if it had never been there. */
  pop(): void {
    const node = this.all.pop();
    if (node === undefined) return;
    const { nodes } = this.blockOf(node);
    nodes.pop();
    if (nodes.length === 0) this.blocks.pop();
    this.places.delete(node);
    for (const allowed of this.byKey.values()) {
      allowed.tested = Math.min(allowed.tested, this.all.length);
      if (allowed.nodes.at(-1) !== node) continue;
      allowed.nodes.pop();
      flip(allowed.masks, this.all.length);
    }
  }

  private blockOf(node: Node): Block {
    return (this.blocks[Math.floor(this.placeOf(node) / BLOCK_SIZE)] ??= new Block());
  }

  private allowedBy(constraints: Constraints): Allowed {
    const allowed = memoized(this.byConstraints, constraints, () => {
      const key = JSON.stringify([constraints.nodeSelector, constraints.nodeAffinity, constraints.tolerations]);
      return memoized(this.byKey, key, () => ({ nodes: [], masks: [], tested: 0 }));
    });
    for (; allowed.tested < this.all.length; allowed.tested++) {
      const node = this.all[allowed.tested] as Node;
      if (whyNeverAllowed(constraints, node) !== undefined) continue;
      allowed.nodes.push(node);
      flip(allowed.masks, allowed.tested);
    }
    return allowed;
  }
}

function flip(masks: number[], place: number): void {
  const index = Math.floor(place / BLOCK_SIZE);
  masks[index] = (masks[index] ?? 0) ^ (1 << (place % BLOCK_SIZE));
}
