/** Random clusters. Keys and values come from small pools, so that policies collide often. */
import fc from 'fast-check';
import type { KubeObject, ObjectMeta } from '../../../src/model/objects.js';
import { controlledBy, policy, referenceTo, stored, workload } from '../../support/planning.js';

const some = <T>(item: fc.Arbitrary<T>, maxLength: number) => fc.uniqueArray(item, { minLength: 1, maxLength });
const rarely = <T>(item: fc.Arbitrary<T>) =>
  fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary: item });
const asJson = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

const key = fc.constantFrom('team', 'example.com/tier', 'constructor', 'toString', 'app', 'runmode');
const value = fc.constantFrom('a', 'b', '');
const map = some(fc.tuple(key, value), 3).map((entries): Record<string, string> => Object.fromEntries(entries));
const maybeMap = fc.option(map, { nil: undefined, freq: 4 });
const requirement = fc.oneof(
  fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: some(value, 2) }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);
const selector = fc.oneof(
  fc.tuple(key, value).map(([name, text]) => ({ matchLabels: { [name]: text } })),
  fc.record({ matchExpressions: some(requirement, 2) }),
);

const common = {
  mode: fc.constantFrom('Enforce', 'Enforce', 'Enforce', 'Enforce', 'Audit', 'Paused'),
  priority: fc.integer({ min: 0, max: 1 }),
};
const onConflict = fc.constantFrom('KeepExisting', 'Overwrite');
const WORKLOADS = ['Deployment', 'StatefulSet', 'Widget.example.com'];
const TEMPLATED = [...WORKLOADS, 'Job', 'CronJob'];
const NAMESPACED = [...TEMPLATED, 'Pod', 'ConfigMap'];

function match(kinds: string[], cluster: boolean) {
  return fc.record({
    kinds: fc.constant(kinds),
    names: rarely(some(fc.constantFrom('web', 'db', 'api'), 2)),
    selector: rarely(selector),
    ...(cluster && {
      namespaces: rarely(some(fc.constantFrom('shop', 'bank'), 2)),
      namespaceSelector: rarely(selector),
    }),
  });
}

function metadataSpec(cluster: boolean) {
  const shared = { ...common, onConflict, labels: map, labelsFromNamespace: rarely(fc.constant(['cost-center'])) };
  const template = { ...shared, target: fc.constant('PodTemplate') };
  const onObject = fc.record({
    ...shared,
    match: match(cluster ? [...NAMESPACED, 'Node', 'Namespace'] : NAMESPACED, cluster),
    annotations: maybeMap,
  });
  return fc.oneof(
    { weight: 4, arbitrary: onObject },
    fc.record({ ...template, match: match(TEMPLATED, cluster) }),
    fc.record({
      ...template,
      match: match(['Widget.example.com'], cluster),
      labelsPath: fc.constantFrom('spec.pods.labels', 'spec.pods.constructor.labels', 'spec.replicas.labels'),
    }),
  );
}

const SPECS: Record<string, fc.Arbitrary<object>> = {
  MetadataPolicy: metadataSpec(false),
  ClusterMetadataPolicy: metadataSpec(true),
  ClusterInheritancePolicy: fc.record({
    ...common,
    onConflict,
    match: match(['Deployment'], true),
    annotations: fc.tuple(fc.record({ key, default: fc.option(value, { nil: undefined }) })),
  }),
  NodePoolLabelSet: fc.record({
    ...common,
    onConflict,
    pool: fc.constantFrom('gpu', 'gpu', 'cpu'),
    labels: fc.oneof(map, fc.constant({ 'node-role.kubernetes.io/gpu': '' })),
  }),
  ClusterDisruptionPolicy: fc.record({ ...common, match: match(WORKLOADS, true), copyLabels: rarely(some(key, 2)) }),
  OwnershipClaim: fc.record({
    ...common,
    parent: fc.record({ kind: fc.constant('Database.example.com'), name: fc.constantFrom('one', 'two', 'missing') }),
    children: fc.record({ kinds: fc.constant(NAMESPACED), selector }),
    blockOwnerDeletion: fc.boolean(),
  }),
};

const policies = fc
  .array(fc.oneof(...Object.entries(SPECS).map(([kind, spec]) => fc.tuple(fc.constant(kind), spec))), {
    minLength: 2,
    maxLength: 10,
  })
  .map((list) => list.map(([kind, spec], index) => policy(kind, `p${index}`, asJson(spec))));

const REPLICA_SET = workload('ReplicaSet', 'api', controlledBy(workload('Deployment', 'api')));
const DATABASES = [stored('Database', 'one'), stored('Database', 'two')];

const BUILDERS: ((metadata: ObjectMeta) => KubeObject)[] = [
  (metadata) => stored('ConfigMap', 'web', metadata),
  (metadata) => stored('Pod', 'web', metadata),
  (metadata) => stored('Pod', 'web', { ...metadata, ...controlledBy(REPLICA_SET) }),
  (metadata) => stored('Pod', 'db', { ...metadata, ...controlledBy(workload('Deployment', 'api')) }),
  (metadata) => stored('Pod', 'web', { ...metadata, ...controlledBy(workload('ReplicaSet', 'gone')) }),
  (metadata) => workload('Deployment', 'web', metadata),
  (metadata) => workload('StatefulSet', 'db', metadata, 1),
  (metadata) => workload('Widget', 'web', metadata),
  (metadata) => stored('Widget', 'db', metadata),
  (metadata) => stored('Job', 'web', metadata, { template: { metadata: { labels: { team: 'a' } } } }),
  (metadata) => stored('CronJob', 'web', metadata, { jobTemplate: { spec: { template: {} } } }),
  (metadata) => stored('Node', 'web', { ...metadata, labels: { ...metadata.labels, agentpool: 'gpu' } }),
  (metadata) => stored('Namespace', 'shop', metadata),
];

const subject = fc
  .record({
    build: fc.constantFrom(...BUILDERS),
    labels: maybeMap,
    annotations: maybeMap,
    owner: rarely(fc.constantFrom('one', 'two', 'missing')),
    ownerReferences: rarely(fc.constantFrom(...DATABASES).map((database) => [referenceTo(database)])),
  })
  .map(({ build, owner, annotations, ...metadata }) => {
    const named = owner && { ...annotations, 'chaperone.dev/owner': `Database.example.com/${owner}` };
    return asJson(build({ ...metadata, annotations: named ?? annotations }));
  });

const surroundings = fc
  .tuple(map, map, selector)
  .map(([labels, annotations, adopting]) => [
    stored('Namespace', 'shop', { labels: { ...labels, 'cost-center': 'c1' } }),
    workload('Deployment', 'api', { annotations }),
    stored('DaemonSet', 'agent', {}, { selector: adopting }),
    REPLICA_SET,
    ...DATABASES,
  ]);

/** `earlier` are the policies that were in force before, and `userEdit` is what a user then does to one label. */
export const scenario = fc.record({
  subject,
  surroundings,
  policies,
  earlier: policies,
  userEdit: fc.record({ key, value: fc.option(value, { nil: undefined }) }),
});
export type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;
