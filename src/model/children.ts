/** What a workload's controller would create from its template. */
import { createHash } from 'node:crypto';
import { isMap, valueAt } from './json.js';
import { builtInResource, kindOf } from './kinds.js';
import { memoized } from './multimap.js';
import { controllerOf, type KubeObject, type ObjectMeta, type StringMap } from './objects.js';
import { isStringMap } from './selector.js';
import { managersOf } from './workloads.js';

/** A placeholder for the hashes and UIDs that controllers put in labels. */
const HASH = 'preview';
/** A placeholder for the time that ends the name of a CronJob's Job. `workloadNamesOf` expects digits there. */
const SCHEDULED_TIME = '00000000';

/**
 * A placeholder for the hash or random text that ends a child's name. It differs by kind, as two workloads may share a
 * name. It is all digits, because a word such as `preview` could match a policy's `exclude.names`.
 */
function suffixFor(kind: string): string {
  return memoized(suffixes, kind, () => String(createHash('sha256').update(kind).digest().readUInt32BE()));
}

const suffixes = new Map<string, string>();

/** The ReplicaSet, Job or pod, with no UID. Undefined for an object that has no template. */
export function childOf(parent: KubeObject): KubeObject | undefined {
  const kind = kindOf(parent);
  const name = parent.metadata.name ?? parent.metadata.generateName ?? '';
  const template = valueAt(parent, ['spec', kind === 'CronJob' ? 'jobTemplate' : 'template']);
  if (!isMap(template)) return undefined;
  const hashed = suffixFor(parent.kind);
  const make = (apiVersion: string, childKind: string, labels: StringMap = {}, suffix = hashed): KubeObject => ({
    apiVersion,
    kind: childKind,
    metadata: { ...metadataUnder(parent, template.metadata, labels), name: `${name}-${suffix}` },
    spec: template.spec,
  });

  switch (kind) {
    case 'Deployment': {
      const set = make('apps/v1', 'ReplicaSet', { 'pod-template-hash': hashed });
      const metadata = { labels: set.metadata.labels, annotations: set.metadata.annotations };
      return { ...set, spec: { ...(parent.spec as object), template: { ...template, metadata } } };
    }
    case 'CronJob':
      return make('batch/v1', 'Job', {}, SCHEDULED_TIME);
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

export function withDescendants(object: KubeObject): KubeObject[] {
  const child = childOf(object);
  return child ? [object, ...withDescendants(child)] : [object];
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

/** Whether another workload makes this one from a template of its own, as a Deployment does its ReplicaSets. */
export function isMadeByWorkload(object: KubeObject): boolean {
  const controller = controllerOf(object);
  return (
    controller !== undefined &&
    (object.kind === 'ReplicaSet' || managersOf(kindOf(object)).includes(kindOf(controller)))
  );
}
