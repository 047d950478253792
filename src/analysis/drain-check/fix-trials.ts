/** Tries a command that changes budgets in a rehearsal, before it is printed as a fix. */
import { DOWN_WHILE_IT_MOVES } from '../../drain/blockers.js';
import type { Fix } from '../../drain/budget-fixes.js';
import { Chance } from '../../drain/chance.js';
import type { Cluster } from '../../drain/cluster.js';
import type { Budget, Pod, Workload } from '../../drain/members.js';
import type { Outcome } from '../../drain/outcome.js';
import type { Platform } from '../../drain/platforms.js';
import { rehearseDrain, type SurgeOf } from '../../drain/rehearsal.js';
import { Starter } from '../../drain/starter.js';
import type { BudgetCause } from './budget-causes.js';
import type { Cause } from './report.js';
import { isMeantToServe } from './workload-causes.js';

const NOT_ENOUGH =
  'no single change to the budget is enough: have more of its pods Ready on other nodes, and give each pod one budget that can spare it';

/** A wide budget can have a fix for each workload and pods on every node, and trying every pair would take too long. */
const MAX_NODES_PER_BUDGET = 10;

export class FixTrials {
  private readonly riskyNodes = new Map<Budget, readonly string[]>();
  /** For each command, a workload that it would let go down in the drain of some node. */
  private readonly victims = new Map<string, Workload | undefined>();

  constructor(
    private readonly cluster: Cluster,
    private readonly surgeOf: SurgeOf,
    private readonly platform: Platform | undefined,
  ) {}

  /**
   * A command is printed only if the drain then gets past this pod's budgets. If it lets a workload go down, in this
   * drain or in another node's, the message says so. `down` are the workloads that go down even without the command.
   */
  judge({ fix, ...cause }: BudgetCause, pod: Pod, nodes: readonly string[], down: ReadonlySet<Workload>): Cause {
    if (fix.changes === undefined) return { ...cause, fix: fix.text };
    const after = this.rehearse(nodes, pod.budgets, fix.changes);
    if ([...after.stopped.keys()].some(({ budgets }) => budgets.some((each) => pod.budgets.includes(each))))
      return { ...cause, fix: NOT_ENOUGH };
    if (cause.message.includes(DOWN_WHILE_IT_MOVES)) return { ...cause, fix: fix.text };
    const victim = newlyDown(down, after) ?? this.victimOnAnyNode(fix, pod.budgets);
    const warning = victim ? `; after the fix, ${victim.facts.key} is ${DOWN_WHILE_IT_MOVES}` : '';
    return { ...cause, message: cause.message + warning, fix: fix.text };
  }

  private victimOnAnyNode({ text, changes }: Fix, budgets: readonly Budget[]): Workload | undefined {
    if (this.victims.has(text)) return this.victims.get(text);
    const changed = budgets.filter(({ object }) => changes?.has(object.metadata.name ?? ''));
    let victim: Workload | undefined;
    for (const node of new Set(changed.flatMap((budget) => this.riskyNodesOf(budget))))
      victim ??= newlyDown(this.rehearse([node]).down, this.rehearse([node], budgets, changes));
    this.victims.set(text, victim);
    return victim;
  }

  /** One node's drain can take down only a workload that has all its Ready pods there. */
  private riskyNodesOf(budget: Budget): readonly string[] {
    const known = this.riskyNodes.get(budget);
    if (known !== undefined) return known;
    const workloads = new Set([...budget.pods].flatMap(({ workload }) => workload ?? []));
    const nodes = [...workloads].filter(isMeantToServe).flatMap(({ pods }) => {
      const used = new Set([...pods].flatMap(({ state, node }) => (state === 'Ready' && node ? node : [])));
      return used.size === 1 ? [...used] : [];
    });
    const some = [...new Set(nodes)].sort().slice(0, MAX_NODES_PER_BUDGET);
    this.riskyNodes.set(budget, some);
    return some;
  }

  private rehearse(nodes: readonly string[], budgets: readonly Budget[] = [], changes?: Fix['changes']): Outcome {
    const { cluster, surgeOf } = this;
    return cluster.tryOut(() => {
      for (const budget of budgets) {
        const name = budget.object.metadata.name ?? '';
        if (changes?.has(name)) cluster.changeBudget(budget, changes.get(name));
      }
      const drained = nodes.flatMap((name) => cluster.nodes.get(name) ?? []);
      return rehearseDrain(new Starter(cluster, new Chance(0), this.platform), drained, surgeOf);
    });
  }
}

function newlyDown(before: ReadonlySet<Workload>, after: Outcome): Workload | undefined {
  return [...after.down].find((workload) => isMeantToServe(workload) && !before.has(workload));
}
