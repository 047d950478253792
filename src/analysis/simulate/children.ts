/** Simulates the children that a workload's controller would create: one pod, and any ReplicaSet or Job above it. */
import { auditsOf } from '../../engine/planning/audit.js';
import { planObject } from '../../engine/planning/plan.js';
import { planWrite } from '../../engine/updates/plan-write.js';
import { isMap, valueAt } from '../../model/json.js';
import { refOf } from '../../model/keys.js';
import { builtInResource, kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type ObjectMeta, type StringMap } from '../../model/objects.js';
import { isStringMap } from '../../model/selector.js';
import { managersOf } from '../../model/workloads.js';
import { asCreated, withoutPlaceholders } from './placeholders.js';
import type { Effect } from './report.js';
import { CREATE, type MutableView } from './simulation.js';

/** In place of the hashes and random suffixes that controllers make. */
const HASH = 'preview';

export class SimulatedChildren {
  private readonly added: KubeObject[] = [];

  constructor(private readonly view: MutableView) {}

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
    for (let child = childOf(workload); child !== undefined;) {
      const admitted = planWrite(child, CREATE, this.view);
      const plan = planObject(admitted.object, this.view);
      const isTaken = this.view.get(refOf(child)).state === 'found';
      if (!isTaken && !(isIdle && child.kind === 'Pod')) {
        this.view.put(plan.object);
        this.added.push(plan.object);
      }
      if (child.kind !== 'ReplicaSet') {
        effects.push({
          before: withoutPlaceholders(child),
          after: withoutPlaceholders(plan.object),
          changes: [...admitted.changes, ...plan.changes],
          skips: plan.skips.filter(({ reason }) => reason !== 'Exempt'),
          audits: auditsOf(plan, this.view),
        });
      }
      child = childOf(plan.object);
    }
    return effects;
  }
}

function childOf(parent: KubeObject): KubeObject | undefined {
  const kind = kindOf(parent);
  const { name = '' } = parent.metadata;
  const template = valueAt(parent, ['spec', kind === 'CronJob' ? 'jobTemplate' : 'template']);
  if (!isMap(template)) return undefined;
  const hashed = `${parent.kind.toLowerCase()}-${HASH}`;
  const make = (apiVersion: string, childKind: string, labels: StringMap = {}, suffix = hashed): KubeObject =>
    asCreated({
      apiVersion,
      kind: childKind,
      metadata: { ...metadataUnder(parent, template.metadata, labels), name: `${name}-${suffix}` },
      spec: template.spec,
    });

  switch (kind) {
    case 'Deployment': {
      const set = make('apps/v1', 'ReplicaSet', { 'pod-template-hash': HASH });
      const metadata = { labels: set.metadata.labels, annotations: set.metadata.annotations };
      return { ...set, spec: { ...(parent.spec as object), template: { ...template, metadata } } };
    }
    case 'CronJob':
      return make('batch/v1', 'Job');
    case 'StatefulSet': {
      const start = valueAt(parent, ['spec', 'ordinals', 'start']);
      const index = typeof start === 'number' ? String(start) : '0';
      const labels = {
        'statefulset.kubernetes.io/pod-name': `${name}-${index}`,
        'apps.kubernetes.io/pod-index': index,
      };
      return make('v1', 'Pod', { ...labels, 'controller-revision-hash': HASH }, index);
    }
    case 'DaemonSet':
      return make('v1', 'Pod', { 'controller-revision-hash': HASH, 'pod-template-generation': '1' });
    case 'Job': {
      const labels = {
        'job-name': name,
        'controller-uid': HASH,
        'batch.kubernetes.io/job-name': name,
        'batch.kubernetes.io/controller-uid': HASH,
      };
      return make('v1', 'Pod', valueAt(parent, ['spec', 'manualSelector']) === true ? {} : labels);
    }
    case 'ReplicaSet':
    case 'ReplicationController':
      return make('v1', 'Pod');
    default: {
      // We cannot know what an operator creates in between, but a custom resource with a pod template leads to pods.
      const hasPods = builtInResource(kind) === undefined && Array.isArray(valueAt(template, ['spec', 'containers']));
      return hasPods ? make('v1', 'Pod') : undefined;
    }
  }
}

function metadataUnder(parent: KubeObject, template: unknown, added: StringMap): ObjectMeta {
  const mapAt = (field: string): StringMap | undefined => {
    const value = valueAt(template, [field]);
    return isStringMap(value) ? value : undefined;
  };
  const { apiVersion, kind } = parent;
  const { name = '', uid = '', namespace } = parent.metadata;
  return {
    namespace,
    labels: { ...mapAt('labels'), ...added },
    annotations: mapAt('annotations'),
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }],
  };
}
