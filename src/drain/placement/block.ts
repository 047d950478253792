import type { Node } from '../members.js';

/** A block's nodes are tracked in bit masks, and JavaScript's bit operators work on 32 bits. */
export const BLOCK_SIZE = 32;

/**
 * A group of consecutive nodes, with the most free room and the lowest pod priority found among them. In a cluster that
 * is full or mostly cordoned, few nodes can take a pod, and a search can then skip a whole block at once.
 */
export class Block {
  readonly nodes: Node[] = [];
  /** Bit masks over `nodes`. `present` marks those that still exist, and `open` those that also take new pods. */
  present = 0;
  open = 0;
  private mostFree: number[] | undefined;
  private leastPriority: number | undefined;

  /** The most that one node has left of each resource. */
  get free(): readonly number[] {
    if (this.mostFree !== undefined) return this.mostFree;
    const most: number[] = [];
    for (const { free } of this.nodes)
      for (let index = 0; index < free.length; index++) most[index] = Math.max(most[index] ?? 0, free[index] ?? 0);
    return (this.mostFree = most);
  }

  get lowestPriority(): number {
    if (this.leastPriority !== undefined) return this.leastPriority;
    let least = Infinity;
    for (const { pods } of this.nodes)
      for (const { traits } of pods) least = Math.min(least, traits.constraints.priority);
    return (this.leastPriority = least);
  }

  notePodChange(): void {
    this.mostFree = this.leastPriority = undefined;
  }

  countNode(node: Node, step: number): void {
    const bit = 1 << this.nodes.indexOf(node);
    this.present = step > 0 ? this.present | bit : this.present & ~bit;
    this.open = step > 0 && node.closedBy === undefined ? this.open | bit : this.open & ~bit;
    this.notePodChange();
  }
}
