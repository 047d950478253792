import { blockerOf, expectsNoPods, wholeNumberFix } from '../../behaviours/disruption/blockers.js';
import { nameOf } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { kubectlNames } from '../../model/shell.js';
import type { BudgetStatus } from './budget-status.js';
import { Inventory, isWholeWorkloads, livePodsIn, type DrainPod } from './inventory.js';
import type { Cause } from './report.js';

/** The words for each way in which a budget holds a pod. */
export class BudgetCauses {
  private readonly title: string;
  private readonly budgets: readonly string[];

  constructor(
    private readonly budget: KubeObject,
    private readonly status: BudgetStatus,
    private readonly inventory: Inventory,
  ) {
    this.title = nameOf(budget);
    this.budgets = [budget.metadata.name ?? ''];
  }

  syncFailed(): Cause {
    return {
      reason: 'BudgetSyncFailed',
      budgets: this.budgets,
      message: `${this.title} allows no eviction, because Kubernetes cannot count its pods: ${this.status.syncFailure}`,
      fix: `select only pods whose controller exists and can be scaled, or use a whole number as minAvailable: ${this.kubectl('edit')}`,
    };
  }

  expectsNone(): Cause {
    return expectsNoPods(this.budget, livePodsIn(this.inventory.podsOf(this.budget)));
  }

  spent(readyOnNode: number): Cause {
    const { allowed } = this.status;
    const allows = allowed === 0 ? 'no eviction' : `${allowed} of the node's ${readyOnNode} Ready pods to go`;
    return {
      reason: 'BudgetSpent',
      budgets: this.budgets,
      message: `${this.title} allows ${allows} now, so the drain waits for other pods to become Ready`,
      fix: 'none is needed, if other nodes have room for the replacements',
    };
  }

  blocked(pod: DrainPod, spare: number, lost: readonly DrainPod[]): Cause {
    const { budgets, status, inventory } = this;
    const selected = inventory.podsOf(this.budget);
    const { stuck, refusal } = selected;
    const blocker = blockerOf([this.budget], status.expected);
    if (blocker && !pod.stuck) {
      const surge = inventory.surgeOf(pod);
      const why = surge.state === 'skipped' ? `; surge is skipped: ${surge.why}` : '';
      const fix = isWholeWorkloads(selected) ? blocker.fix : wholeNumberFix(this.budget, livePodsIn(selected));
      return { reason: blocker.reason, budgets, message: blocker.message + why, fix };
    }
    if (pod.stuck) {
      const patch = JSON.stringify({ spec: { unhealthyPodEvictionPolicy: 'AlwaysAllow' } });
      const message = `${this.title} has too few Ready pods to let go even of one that ${pod.stuck}`;
      const fix = `repair the pod, or let unhealthy pods go: ${this.kubectl('patch')} --type merge -p '${patch}'`;
      return { reason: 'UnhealthyPods', budgets, message, fix };
    }
    const loosen = `loosen the budget: ${this.kubectl('edit')}`;
    const [unreplaced] = lost;
    if (unreplaced && spare > 0) {
      const why = inventory.whyNotReplaced(unreplaced) ?? 'a surge has replaced it already';
      const message = `${this.title} can spare ${spare} of its pods, and does not get back those that have no replacement, such as ${unreplaced.name}: ${why}`;
      return { reason: 'BlockingBudget', budgets, message, fix: `run more of its pods on other nodes, or ${loosen}` };
    }
    const needs = `${this.title} needs ${status.desired} Ready pods to stay and has ${status.healthy}`;
    const [example] = stuck;
    if (example) {
      const message = `${needs}, and ${example.name} ${example.stuck}`;
      const fix = `repair the pods that are not Ready: kubectl describe ${kubectlNames('pod', [example.name])} -n ${example.namespace}`;
      return { reason: 'UnhealthyPods', budgets, message, fix };
    }
    if (refusal)
      return {
        reason: 'UnhealthyPods',
        budgets,
        message: `${needs}, and ${refusal}`,
        fix: `remove that cause, or ${loosen}`,
      };
    return {
      reason: 'BlockingBudget',
      budgets,
      message: `${needs}, and no more are on their way`,
      fix: `add replicas, or ${loosen}`,
    };
  }

  private kubectl(verb: string): string {
    return `kubectl ${verb} ${kubectlNames('pdb', this.budgets)} -n ${this.budget.metadata.namespace}`;
  }
}
