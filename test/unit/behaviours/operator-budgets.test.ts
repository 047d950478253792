import { describe, expect, it } from 'vitest';
import { protectionReport } from '../../../src/behaviours/disruption/budgets/explain-protection.js';
import { protectionOf, protectionOfPod } from '../../../src/behaviours/disruption/budgets/protection.js';
import { isProblem } from '../../../src/analysis/check/objects.js';
import { controlledBy, planAmong, policy, stored, viewOf, workload } from '../../support/planning.js';

const rule = policy('ClusterDisruptionPolicy', 'all', { match: { kinds: ['StatefulSet'] } });
const db = workload('StatefulSet', 'db');
const pods = (ofPrimary: object) =>
  [0, 1, 2].map((index) =>
    stored('Pod', `db-${index}`, {
      ...controlledBy(db),
      labels: { app: 'db', 'statefulset.kubernetes.io/pod-name': `db-${index}`, ...(index === 0 && ofPrimary) },
    }),
  );
const guarding = (matchLabels: object, metadata = {}, minAvailable = 1) =>
  stored('PodDisruptionBudget', 'guard', metadata, { minAvailable, selector: { matchLabels } });
const ELASTICSEARCH = {
  ownerReferences: [
    { apiVersion: 'elasticsearch.k8s.elastic.co/v1', kind: 'Elasticsearch', name: 'logs', uid: 'logs' },
  ],
};

describe("an operator's budget, in status, explain and check", () => {
  it.each([
    ['Zalando', 'operator', [...pods({ 'spilo-role': 'master' }), guarding({ app: 'db', 'spilo-role': 'master' })]],
    ['one that is not known', 'unknown', [...pods({ role: 'primary' }), guarding({ app: 'db', role: 'primary' })]],
    ['ECK when it is not green', 'pinned', [...pods({}), guarding({ app: 'db' }, ELASTICSEARCH, 3)]],
  ])('%s is %s', (_, state, objects) => {
    const { skips } = planAmong(db, db, rule, ...objects);
    expect(protectionReport(protectionOf(db, viewOf(db, ...objects))).state).toBe(state);
    expect(skips.map(({ reason }) => reason)).toContain('OperatorBudget');
    expect(skips.some(isProblem)).toBe(state !== 'operator');
    expect(JSON.stringify(skips)).not.toContain('kubectl');
  });

  it.each([
    ['its Drain Cleaner is installed', { 'strimzi.io/kind': 'Kafka', 'strimzi.io/name': 'db-kafka' }],
    ["the node's volumes can be detached", { 'longhorn.io/component': 'instance-manager' }],
  ])('says that it has not checked whether %s, and what does', (condition, labels) => {
    const objects = [...pods(labels), guarding({ app: 'db', ...labels })];
    const { message } = protectionReport(protectionOf(db, viewOf(db, ...objects)));
    expect(message).toMatch(new RegExp(`only if ${condition}.*; that was not checked: run chaperone drain-check$`));
    expect(planAmong(db, db, rule, ...objects).skips.map((skip) => skip.message)).toContain(message);
  });

  it.each([
    [2, 'operator'],
    [1, 'pinned'],
  ])("CloudNativePG's primary, with %i instances, is %s", (instances, state) => {
    const cluster = { ...stored('Cluster', 'db', {}, { replicas: instances }), apiVersion: 'postgresql.cnpg.io/v1' };
    const as = (role: string) => ({ 'cnpg.io/cluster': 'db', 'cnpg.io/instanceRole': role });
    const members = ['primary', 'replica']
      .slice(0, instances)
      .map((role) => stored('Pod', role, { ...controlledBy(cluster), labels: as(role) }));
    const view = viewOf(cluster, ...members, guarding(as('primary'), controlledBy(cluster)));
    expect(protectionReport(protectionOfPod(members[0]!, view)).state).toBe(state);
  });
});
