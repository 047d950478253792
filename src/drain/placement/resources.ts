/** The scheduler's NodeResourcesFit filter. `pods` is a resource like any other, and an unlisted resource is zero. */
import { memoized } from '../../model/multimap.js';
import type { Amounts } from '../constraints.js';
import type { Node, Pod } from '../members.js';
import type { Filter } from './filter.js';

interface Need {
  /** The resource's place in each node's `free`. */
  readonly index: number;
  readonly amount: number;
  readonly lack: string;
}

/** A node, or a block of nodes. */
interface Room {
  readonly free: readonly number[];
}

const [CPU, MEMORY] = [0, 1];
/** What the scheduler's scoring assumes of a pod that requests nothing. */
const DEFAULT_REQUESTS = { cpu: 100, memory: 200 * 2 ** 20 };

export class Resources implements Filter {
  private readonly indexes = new Map([
    ['cpu', CPU],
    ['memory', MEMORY],
  ]);
  private readonly needs = new Map<Amounts, readonly Need[]>();

  testFor({ traits }: Pod): (room: Room) => string | undefined {
    const needs = this.needsOf(traits.constraints.requests);
    return ({ free }) => {
      for (const { index, amount, lack } of needs) if ((free[index] ?? 0) < amount) return lack;
      return undefined;
    };
  }

  mayYield(pod: Pod, node: Node, victims: readonly Pod[]): boolean {
    const room = { free: [...node.free] };
    for (const { traits } of victims) this.take(room, traits.constraints.requests, -1);
    return this.testFor(pod)(room) === undefined;
  }

  countPod({ traits }: Pod, node: Node, step: number): void {
    this.take(node, traits.constraints.requests, step);
  }

  countNode(node: Node, step: number): void {
    this.take(node, node.allocatable, -step);
  }

  /** The share of the node that would be left with the pod on it, from 0 to 1. The scheduler prefers the largest. */
  shareLeft({ traits }: Pod, { free, allocatable }: Node): number {
    const { cpu = DEFAULT_REQUESTS.cpu, memory = DEFAULT_REQUESTS.memory } = traits.constraints.requests;
    const cpuLeft = ((free[CPU] ?? 0) - cpu) / (allocatable.cpu || Infinity);
    return (cpuLeft + ((free[MEMORY] ?? 0) - memory) / (allocatable.memory || Infinity)) / 2;
  }

  private take({ free }: Pick<Node, 'free'>, amounts: Amounts, step: number): void {
    for (const { index, amount } of this.needsOf(amounts)) free[index] = (free[index] ?? 0) - step * amount;
  }

  private needsOf(amounts: Amounts): readonly Need[] {
    return memoized(this.needs, amounts, () =>
      Object.entries(amounts)
        .filter(([, amount]) => amount > 0)
        .map(([name, amount]) => ({
          index: memoized(this.indexes, name, () => this.indexes.size),
          amount,
          lack: name === 'pods' ? 'with too many pods' : `without enough ${name}`,
        })),
    );
  }
}
