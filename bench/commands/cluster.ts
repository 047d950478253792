/** A cluster in which the policies have nothing left to do. The real planner has written the edits. */
import { randomUUID } from 'node:crypto';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { planObject } from '../../src/engine/planning/plan.js';
import { addTo } from '../../src/model/multimap.js';
import { API_VERSION, DEFAULT_NAMESPACE, LAST_APPLIED_ANNOTATION } from '../../src/model/names.js';
import type { KubeObject } from '../../src/model/objects.js';
import { settingsFrom } from '../../src/model/settings.js';
import { StaticView } from '../../src/views/static-view.js';
import { namespaceNamed, node, REPLICAS, workload } from '../memory/objects.js';

export interface Shape {
  /** Each has a ReplicaSet, a budget and its pods. */
  readonly deployments: number;
  readonly replicas?: number;
  readonly namespaces: number;
  /** Each pool has one node and one label set. */
  readonly pools?: number;
  /** Each namespace has a metadata policy of its own. */
  readonly hasPolicies?: boolean;
  /** Kinds that Chaperone is not given, with no objects. */
  readonly customKinds?: number;
  /** The size in bytes of each pod's and Deployment's spec. A quarter as much is in its last-applied annotation. */
  readonly padding?: number;
}

/** Replicas share all but their identity, and the JSON is made when it is asked for. */
export interface Stored {
  readonly namespace: string | undefined;
  readonly name: string;
  readonly uid: string;
  readonly object: KubeObject;
}

export const namespaceOf = (index: number, { namespaces }: Shape): string => `team-${index % namespaces}`;

export function policy(kind: string, name: string, spec: object, namespace?: string): KubeObject {
  return { apiVersion: API_VERSION, kind, metadata: { namespace, name }, spec };
}

function policiesOf(shape: Shape): KubeObject[] {
  const [match, labels] = [{ kinds: ['Pod', 'Deployment'] }, { environment: 'production' }];
  const own = (_: unknown, index: number): KubeObject =>
    policy('MetadataPolicy', 'team', { match, labels: { team: `t${index}` } }, namespaceOf(index, shape));
  const pool = (_: unknown, index: number): KubeObject => policy('NodePoolLabelSet', `pool-${index}`, { labels });
  return [
    policy('ClusterMetadataPolicy', 'all', { match, labels }),
    policy('ClusterInheritancePolicy', 'all', { match: { kinds: ['Deployment'] }, annotations: [{ key: 'runmode' }] }),
    policy('ClusterDisruptionPolicy', 'all', { match: { kinds: ['Deployment'] } }),
    ...Array.from({ length: shape.hasPolicies ? shape.namespaces : 0 }, own),
    ...Array.from({ length: shape.pools ?? 1 }, pool),
  ];
}

/** By kind. */
export function clusterOf(shape: Shape): Map<string, Stored[]> {
  const { replicas = REPLICAS, padding = 0 } = shape;
  const [policies, byKind] = [policiesOf(shape), new Map<string, Stored[]>()];
  const view = new StaticView(policies, BEHAVIOURS, settingsFrom());
  const add = (object: KubeObject, name = object.metadata.name ?? '', uid = object.metadata.uid): void =>
    addTo(byKind, object.kind, { namespace: object.metadata.namespace, name, uid: uid ?? randomUUID(), object });
  const filler = 'x'.repeat(padding);
  const padded = (object: KubeObject): KubeObject => {
    if (padding === 0) return object;
    const applied = JSON.stringify({ spec: { note: filler.slice(0, padding / 4) } });
    const annotations = { ...object.metadata.annotations, [LAST_APPLIED_ANNOTATION]: applied };
    return { ...object, metadata: { ...object.metadata, annotations }, spec: { ...(object.spec as object), filler } };
  };

  for (const each of policies) add(each);
  add({ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { namespace: DEFAULT_NAMESPACE, name: 'chaperone' } });
  for (let index = 0; index < shape.namespaces; index++) {
    const namespace = namespaceNamed(namespaceOf(index, shape));
    view.put(namespace);
    add(namespace);
  }
  for (let index = 0; index < (shape.pools ?? 1); index++) add(planObject(node(index, `pool-${index}`), view).object);
  for (let index = 0; index < shape.deployments; index++) {
    const { deployment, replicaSet, pod } = workload(namespaceOf(index, shape), `app-${index}`);
    const plan = planObject(deployment, view);
    const owners = [plan.object, replicaSet];
    for (const owner of owners) view.put(owner);
    const budgets = plan.companions.flatMap(({ desired }) => desired ?? []);
    for (const object of [padded(plan.object), replicaSet, ...budgets]) add(object);
    const planned = padded(planObject(pod, view).object);
    for (let each = 0; each < replicas; each++) add(planned, `${pod.metadata.name}-${each}`, randomUUID());
    for (const owner of owners) view.remove(owner);
  }
  return byKind;
}
