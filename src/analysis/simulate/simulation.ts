/** Runs admission and the reconciler against a view in memory. Nothing is written to a cluster. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Companion } from '../../engine/contract/findings.js';
import type { WriteRequest } from '../../engine/contract/subject.js';
import { auditsOf } from '../../engine/planning/audit.js';
import { hasWork, planObject } from '../../engine/planning/plan.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import { noEffect, type Effect } from './report.js';

export interface MutableView extends ClusterView {
  put(object: KubeObject): void;
  remove(object: KubeObject): void;
  /** Runs `plan`, fetching what it reads. Only a view that is backed by a cluster has this. */
  run?<T>(plan: (view: ClusterView) => T): Promise<T>;
}

export const CREATE: WriteRequest = { username: 'preview', groups: [] };

/**
 * An edit can only cause edits further down, as from a Namespace to its workloads and then their pods. So a few rounds
 * are enough, and this limit only guards against a bug.
 */
const MAX_ROUNDS = 20;

export class Simulation {
  /** The objects in the order given, then the companions. */
  readonly effects = new Map<ObjectKey, Effect>();
  private readonly subjects: ObjectKey[];

  constructor(
    private readonly view: MutableView,
    objects: readonly KubeObject[],
  ) {
    for (const object of objects) {
      this.effects.set(keyOfObject(object), noEffect(object));
      view.put(object);
    }
    this.subjects = [...this.effects.keys()];
  }

  admit(object: KubeObject): void {
    const { object: after, changes } = planWrite(object, CREATE, this.view);
    this.effects.set(keyOfObject(object), { ...noEffect(object), after, changes });
    this.view.put(after);
  }

  /**
   * Reconciles until nothing is left to do. `runControllers` simulates Kubernetes' own controllers, so it runs at the
   * start and again whenever a round has changed a subject.
   */
  async settle(runControllers?: () => void): Promise<void> {
    let edited = true;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      if (edited) runControllers?.();
      edited = false;
      let busy = false;
      for (const key of this.subjects) {
        const before = this.effects.get(key)?.after;
        busy = (await this.reconcile(key)) || busy;
        edited ||= this.effects.get(key)?.after !== before;
      }
      if (!busy) return;
    }
    throw new Error(`the plan is still changing after ${MAX_ROUNDS} rounds`);
  }

  /** Restores the view to its state before anything was planned. */
  rewind(): void {
    for (const { before, after } of this.effects.values()) {
      if (before !== undefined) this.view.put(before);
      else if (after !== undefined) this.view.remove(after);
    }
  }

  private async reconcile(key: ObjectKey): Promise<boolean> {
    const { view } = this;
    const effect = this.effects.get(key);
    const object = effect?.after;
    if (effect === undefined || object === undefined) return false;
    const ask = async <T>(question: (view: ClusterView) => T): Promise<T> => view.run?.(question) ?? question(view);
    const plan = await ask((each) => planObject(object, each));
    const audits = await ask((each) => auditsOf(plan, each));
    const changes = [...effect.changes, ...plan.changes];
    this.effects.set(key, { ...effect, after: plan.object, changes, skips: plan.skips, audits });
    if (plan.object !== object) view.put(plan.object);
    for (const companion of plan.companions) this.write(companion);
    return hasWork(plan, object);
  }

  private write({ existing, desired }: Companion): void {
    const companion = desired ?? existing;
    if (companion === undefined || existing === desired) return;
    const key = keyOfObject(companion);
    this.effects.set(key, { ...(this.effects.get(key) ?? noEffect(existing)), after: desired });
    if (desired === undefined) this.view.remove(companion);
    else this.view.put(desired);
  }
}
