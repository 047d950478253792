/**
 * Simulates the children that a workload's controller would create: one pod, its claims, and any ReplicaSet or Job
 * above it.
 */
import { auditsOf } from '../../engine/planning/audit.js';
import { planObject, type PlanOptions } from '../../engine/planning/plan.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { childOf } from '../../model/children.js';
import { CLAIM_KIND, claimsOf } from '../../model/claims.js';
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
   * them. Returns the effects on its Job, pod and claims. It is empty for an object with no template, and for one
   * that another workload manages.
   */
  createFor(workload: KubeObject): Effect[] {
    const controller = controllerOf(workload);
    if (controller !== undefined && managersOf(kindOf(workload)).includes(kindOf(controller))) return [];
    const effects: Effect[] = [];
    const isIdle = valueAt(workload, ['spec', 'replicas']) === 0;
    for (let child = createdBy(workload); child !== undefined;) {
      const { planned, effect } = this.create(child);
      const isTaken = this.view.get(refOf(child)).state === 'found';
      if (!isTaken && !(isIdle && child.kind === 'Pod')) {
        this.view.put(planned);
        this.added.push(planned);
      }
      if (this.withReplicaSets || child.kind !== 'ReplicaSet') effects.push(effect());
      child = createdBy(planned);
    }
    return [...effects, ...this.claimEffects(workload)];
  }

  private claimEffects(workload: KubeObject): Effect[] {
    if (!this.view.kind(CLAIM_KIND)?.managed) return [];
    // Unmet requirements on a claim are reported on its workload, so only the claim's keys are planned.
    return claimsOf(workload).map(({ claim, templateName }) => ({
      ...this.create(asCreated(claim), { keysOnly: true }).effect(),
      template: templateName,
    }));
  }

  private create(child: KubeObject, options?: PlanOptions): { planned: KubeObject; effect: () => Effect } {
    const admitted = planWrite(child, CREATE, this.view);
    const plan = planObject(admitted.object, this.view, options);
    const effect = (): Effect => ({
      before: withoutPlaceholders(child),
      after: withoutPlaceholders(plan.object),
      changes: [...admitted.changes, ...plan.changes],
      skips: plan.skips.filter(({ reason }) => reason !== 'Exempt'),
      audits: auditsOf(plan, this.view),
    });
    return { planned: plan.object, effect };
  }
}

function createdBy(parent: KubeObject): KubeObject | undefined {
  const child = childOf(parent);
  return child && asCreated(child);
}
