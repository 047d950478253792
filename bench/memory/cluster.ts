/** A large cluster and its policies. Where they have nothing left to do, the real planner has written the edits. */
import { randomUUID } from 'node:crypto';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { planObject } from '../../src/engine/planning/plan.js';
import { API_VERSION } from '../../src/model/names.js';
import type { KubeObject } from '../../src/model/objects.js';
import { settingsFrom } from '../../src/model/settings.js';
import { StaticView } from '../../src/views/static-view.js';
import { FORMS, type Form } from '../selectors/forms.js';
import { hashOf, namespaceNamed, node, REPLICAS, workload } from './objects.js';

export interface Size {
  /** Each has a ReplicaSet, a budget and 15 pods. */
  readonly deployments: number;
  readonly nodes: number;
  readonly namespaces: number;
  /** How many labels the metadata policy sets. The default is two. */
  readonly labels?: number;
  /** Each namespace has a metadata policy of its own, in place of one for all. */
  readonly policyForEachNamespace?: boolean;
  /** How the selectors of Deployments, and so of their budgets, are written. */
  readonly form?: Form;
  /** No policy has reached an object yet, so Chaperone has to write every edit and budget. */
  readonly backfill?: boolean;
}

/** The JSON of each object, by kind. It is made when asked for, since all of it would take 500 MB. */
export type Listings = Map<string, (() => string)[]>;

const POOL = 'general';
const APPS = ['checkout-api', 'payments-worker', 'search-indexer', 'web-frontend', 'notification-gateway'];

function namespacesOf({ namespaces }: Size): string[] {
  return Array.from({ length: namespaces }, (_, index) => `team-${hashOf(String(index), 6)}-prod`);
}

function policy(kind: string, name: string, spec: object): KubeObject {
  return {
    apiVersion: API_VERSION,
    kind,
    metadata: { name, uid: randomUUID(), generation: 1, resourceVersion: '1' },
    spec,
  };
}

export function policies(size: Size): KubeObject[] {
  const match = { kinds: ['Deployment'] };
  const more = Array.from({ length: (size.labels ?? 2) - 2 }, (_, index) => [`example.com/key-${index}`, 'value']);
  const metadata = (namespace?: string): KubeObject =>
    policy('ClusterMetadataPolicy', namespace ?? POOL, {
      match: { kinds: ['Pod', 'Deployment'], namespaces: namespace && [namespace] },
      labels: { 'cost-centre': 'retail', environment: 'production', ...Object.fromEntries(more) },
      annotations: { 'example.com/contact': 'platform@example.com' },
    });
  return [
    ...(size.policyForEachNamespace ? namespacesOf(size).map(metadata) : [metadata()]),
    policy('ClusterInheritancePolicy', POOL, { match, annotations: [{ key: 'runmode', allowed: ['none', 'debug'] }] }),
    policy('NodePoolLabelSet', POOL, { labels: { team: 'platform' } }),
    policy('ClusterDisruptionPolicy', POOL, { match, minAvailable: '50%' }),
  ];
}

/** What each kind's policies should each report as `status.matched`. */
export function expectedMatches({
  deployments,
  nodes,
  namespaces,
  policyForEachNamespace,
}: Size): Record<string, number> {
  return {
    ClusterMetadataPolicy: (deployments * (REPLICAS + 1)) / (policyForEachNamespace ? namespaces : 1),
    ClusterInheritancePolicy: deployments * REPLICAS,
    NodePoolLabelSet: nodes,
    ClusterDisruptionPolicy: deployments,
  };
}

export function clusterOf(size: Size): Listings {
  const view = new StaticView(size.backfill ? [] : policies(size), BEHAVIOURS, settingsFrom());
  const listings: Listings = new Map();
  let version = 100_000_000;

  function list({ kind, metadata, spec, status }: KubeObject, names = [metadata.name]): void {
    const rest = JSON.stringify({ ...metadata, name: undefined, uid: undefined }).slice(1);
    // Nobody asks for the body of a pod.
    const body = kind === 'Pod' || !spec ? '}' : `,${JSON.stringify({ spec, status }).slice(1)}`;
    const listing = listings.get(kind) ?? [];
    listings.set(kind, listing);
    for (const name of names) {
      const uid = name === metadata.name && metadata.uid ? metadata.uid : randomUUID();
      const identity = JSON.stringify({ name, uid, resourceVersion: String(++version) }).slice(0, -1);
      listing.push(() => `{"metadata":${identity},${rest}${body}`);
    }
  }

  const namespaces = namespacesOf(size);
  for (const namespace of namespaces.map(namespaceNamed)) {
    view.put(namespace);
    list(namespace);
  }
  for (let index = 0; index < size.nodes; index++) list(planObject(node(index, POOL), view).object);
  for (let index = 0; index < size.deployments; index++) {
    const namespace = namespaces[Math.floor((index * size.namespaces) / size.deployments)] ?? '';
    const app = `${APPS[index % APPS.length]}-${index}`;
    const { deployment, replicaSet, pod } = workload(namespace, app, size.form && FORMS[size.form](app));
    const plan = planObject(deployment, view);
    const owners = [plan.object, replicaSet];
    for (const owner of owners) view.put(owner);
    for (const object of [...owners, ...plan.companions.flatMap(({ desired }) => desired ?? [])]) list(object);
    const names = Array.from(
      { length: REPLICAS },
      (_, each) => `${pod.metadata.name}-${(36 ** 4 + each).toString(36)}`,
    );
    list(planObject(pod, view).object, names);
    for (const owner of owners) view.remove(owner);
  }
  return listings;
}
