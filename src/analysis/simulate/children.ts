/** Simulates the children that a workload's controller would create: one pod, and any ReplicaSet or Job above it. */
import { auditsOf } from '../../engine/planning/audit.js';
import { planObject } from '../../engine/planning/plan.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { childOf } from '../../model/children.js';
import { valueAt } from '../../model/json.js';
import { refOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { managersOf } from '../../model/workloads.js';
import { asCreated, withoutPlaceholders } from './placeholders.js';
import type { Effect } from './report.js';
import { CREATE, type MutableView } from './simulation.js';

export class SimulatedChildren {
  private readonly added: KubeObject[] = [];

  /** A ReplicaSet only passes its template on, so its effect is left out unless `withReplicaSets` asks for it. */
  constructor(
    private readonly view: MutableView,
    private readonly withReplicaSets = false,
  ) {}

  clear(): void {
    for (const object of this.added.splice(0)) this.view.remove(object);
  }

  /**
   * Creates and plans the workload's children, and leaves them in the view so that checks for overlapping budgets see
   * them. Returns the effects on its Job and pod. It is empty for an object with no template, and for one that another
   * workload manages.
   */
  createFor(workload: KubeObject): Effect[] {
    const controller = controllerOf(workload);
    if (controller !== undefined && managersOf(kindOf(workload)).includes(kindOf(controller))) return [];
    const effects: Effect[] = [];
    const isIdle = valueAt(workload, ['spec', 'replicas']) === 0;
    for (let child = createdBy(workload); child !== undefined;) {
      const admitted = planWrite(child, CREATE, this.view);
      const plan = planObject(admitted.object, this.view);
      const isTaken = this.view.get(refOf(child)).state === 'found';
      if (!isTaken && !(isIdle && child.kind === 'Pod')) {
        this.view.put(plan.object);
        this.added.push(plan.object);
      }
      if (this.withReplicaSets || child.kind !== 'ReplicaSet') {
        effects.push({
          before: withoutPlaceholders(child),
          after: withoutPlaceholders(plan.object),
          changes: [...admitted.changes, ...plan.changes],
          skips: plan.skips.filter(({ reason }) => reason !== 'Exempt'),
          audits: auditsOf(plan, this.view),
        });
      }
      child = createdBy(plan.object);
    }
    return effects;
  }
}

function createdBy(parent: KubeObject): KubeObject | undefined {
  const child = childOf(parent);
  return child && asCreated(child);
}
