/**
 * Reads the replicas of the controllers that are neither Deployments nor StatefulSets, as the disruption controller
 * does.
 */
import type { KubeClient } from '../../kube/client.js';
import { discover } from '../../kube/discovery.js';
import { valueAt } from '../../model/json.js';
import { keyOf, keyOfObject, type ObjectKey } from '../../model/keys.js';
import { builtInResource, kindId, kindOf, resourceOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type OwnerReference } from '../../model/objects.js';
import { ClusterReader } from '../../views/cluster-reader.js';

/** A pod's controller. */
export interface Controller {
  readonly namespace: string;
  readonly reference: OwnerReference;
}

const READS_AT_ONCE = 8;

/**
 * Returns the controllers with their `spec.replicas`. `replicaSets` are the listed ones, of which only the metadata was
 * read. A 403 does not count as unread, since each budget's status also has the sum of its pods' replicas.
 */
export async function readScales(
  client: KubeClient,
  controllers: readonly Controller[],
  replicaSets: ReadonlyMap<ObjectKey, KubeObject>,
): Promise<KubeObject[]> {
  const reader = new ClusterReader(client);
  const wanted = new Map<ObjectKey, Controller>();
  for (const { namespace, reference } of controllers) {
    const keyIn = (each: OwnerReference): ObjectKey => keyOf({ kind: kindOf(each), namespace, name: each.name });
    const replicaSet = replicaSets.get(keyIn(reference));
    const above = replicaSet && controllerOf(replicaSet);
    if (above !== undefined && kindOf(above) === 'Deployment') continue;
    for (const each of above ? [reference, above] : [reference])
      wanted.set(keyIn(each), { namespace, reference: each });
  }

  const lists: KubeObject[][] = [];
  for (const kind of ['ReplicaSet', 'ReplicationController']) {
    const ofKind = [...wanted.values()].filter(({ reference }) => kindOf(reference) === kind);
    const namespaces = [...new Set(ofKind.map(({ namespace }) => namespace))];
    const keep = (object: KubeObject): KubeObject | undefined => (wanted.has(keyOfObject(object)) ? object : undefined);
    lists.push(await reader.collectIn(resourceOf(kind), namespaces, keep));
  }
  const custom = [...wanted.values()].filter(({ reference }) => builtInResource(kindOf(reference)) === undefined);
  if (custom.length > 0) lists.push(await readCustom(client, reader, custom));
  return lists.flat();
}

async function readCustom(client: KubeClient, reader: ClusterReader, waiting: Controller[]): Promise<KubeObject[]> {
  const scalable = (await discover(client)).filter(({ subresources }) => subresources.includes('scale'));
  const resources = new Map(scalable.map((resource) => [kindId(resource.group, resource.kind), resource]));
  const workloads: KubeObject[] = [];
  async function work(): Promise<void> {
    for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
      const { namespace, reference } = next;
      const { apiVersion, kind, name } = reference;
      const resource = resources.get(kindOf(reference));
      const scale = resource && (await reader.get({ resource, namespace, name, subresource: 'scale' }));
      if (scale?.state !== 'found') continue;
      // A Scale leaves out a count of zero.
      const replicas = valueAt(scale.object, ['spec', 'replicas']) ?? 0;
      workloads.push({
        apiVersion,
        kind,
        metadata: { namespace, name, uid: scale.object.metadata.uid },
        spec: { replicas },
      });
    }
  }
  await Promise.all(Array.from({ length: READS_AT_ONCE }, work));
  return workloads;
}
