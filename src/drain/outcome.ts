/** What the rehearsal of one drain finds. */
import type { BudgetStatus } from './budget.js';
import type { Refusal } from './eviction.js';
import type { Budget, Pod } from './members.js';
import type { Ruling } from './ruling.js';
import type { Starts } from './starter.js';

/** Why a pod's eviction is refused for good. */
export interface Stop {
  readonly reason: Refusal;
  /** The status of the pod's first budget at the end of the rehearsal. */
  readonly status: BudgetStatus;
  /** The pod that the budget is waiting for: one that was evicted and not replaced, or else one that is stuck. */
  readonly lacks: { readonly pod: Pod; readonly why: string; readonly hasGone: boolean } | undefined;
}

export interface Outcome extends Starts {
  /** The pods that were on the nodes, as they were at the start. */
  readonly evicted: readonly Pod[];
  /** The pods that a budget refused at first, with how many evictions it allowed at the start. */
  readonly delayed: Map<Pod, number>;
  readonly stopped: Map<Pod, Stop>;
  /** The pods whose evictions are held for a surge. For one that times out, the value says why. */
  readonly surged: Map<Pod, string | undefined>;
  /** Why a surge that a policy gives is skipped. */
  readonly hopeless: Map<Pod, string>;
  readonly rulings: Map<Pod, Ruling & { readonly budget: Budget }>;
  /** The pods whose budgets make the platform refuse to start the drain at all. */
  readonly refusedByDrainer: Map<Pod, Budget>;
  /** The pods that the drainer deletes without the Eviction API, each with the reason. */
  readonly notEvicted: Map<Pod, string>;
  /** The pods that a budget holds until the drainer's deadline, which is the value. */
  readonly overdue: Map<Pod, string>;
}
