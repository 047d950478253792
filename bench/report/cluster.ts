/** A large cluster under a billing policy. Each object is made as JSON when it is asked for. */
import { API_VERSION } from '../../src/model/names.js';
import type { KubeObject } from '../../src/model/objects.js';
import type { Listing } from '../drain-check/cluster.js';
import { namespaceNamed, workload } from '../memory/objects.js';

export interface Shape {
  readonly deployments: number;
  readonly replicas: number;
  readonly namespaces: number;
  /** The pods have no controller, each has a cost centre of its own, and there are no Deployments. */
  readonly isBare?: boolean;
  /** The length of an annotation on each pod that no requirement names. */
  readonly padding?: number;
}

const [APP, NAMESPACE, COST] = ['the-app', 'the-namespace', 'the-cost-center'];

/** One workload in ten has a bad cost centre, and so have its pods. */
export function isFailing(workload: number): boolean {
  return workload % 10 === 0;
}

function policy(kind: string, spec: object): KubeObject {
  return { apiVersion: API_VERSION, kind, metadata: { name: 'billing', uid: kind, generation: 1 }, spec };
}

const REQUIRING = policy('ClusterMetadataPolicy', {
  match: { kinds: ['Pod'] },
  require: {
    labels: [{ key: 'cost-center', pattern: '^cc-[0-9]+$' }, { key: 'app.kubernetes.io/name' }],
    forbid: { annotations: [{ key: 'debug.example.com/*' }] },
    exempt: [{ namespace: '*', name: 'app-0*', reason: 'moves in March' }],
  },
});
const INHERITING = policy('ClusterInheritancePolicy', {
  match: { kinds: ['Deployment'] },
  labels: [{ key: 'cost-center' }],
});

/** By the plural of each kind. */
export function listingsOf({ deployments, replicas, namespaces, isBare, padding }: Shape): Map<string, Listing> {
  const { deployment, replicaSet, pod } = workload(NAMESPACE, APP);
  const billed = (object: KubeObject, more: object = {}): KubeObject => ({
    ...object,
    metadata: { ...object.metadata, labels: { ...object.metadata.labels, 'cost-center': COST }, ...more },
  });
  const stamp = (object: KubeObject): ((owner: number, serial?: number) => string) => {
    // Each workload's objects need UIDs of their own.
    const text = JSON.stringify(object).replaceAll(/(?<="uid":")\w{8}/g, APP);
    return (owner, serial = owner) =>
      text
        .replaceAll(APP, `app-${owner}`)
        .replace(COST, isFailing(owner) ? 'unknown' : `cc-${isBare ? serial : owner % 50}`)
        .replaceAll(NAMESPACE, `team-${Math.floor((owner * namespaces) / deployments)}`)
        .replace('the-suffix', String(serial));
  };
  const podOf = stamp(
    billed(pod, {
      name: `${pod.metadata.name}-the-suffix`,
      annotations: { ...pod.metadata.annotations, ...(padding && { note: 'x'.repeat(padding) }) },
      ...(isBare && { ownerReferences: undefined }),
    }),
  );
  const workloads = isBare ? 0 : deployments;
  return new Map<string, Listing>([
    ['clustermetadatapolicies', [1, () => JSON.stringify(REQUIRING)]],
    ['clusterinheritancepolicies', [1, () => JSON.stringify(INHERITING)]],
    ['namespaces', [namespaces, (index) => JSON.stringify(namespaceNamed(`team-${index}`))]],
    ['deployments', [workloads, stamp(billed(deployment))]],
    ['replicasets', [workloads, stamp(replicaSet)]],
    ['pods', [deployments * replicas, (index) => podOf(Math.floor(index / replicas), index)]],
  ]);
}
