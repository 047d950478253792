import { expect, it } from 'vitest';
import { configMap, deployment, describeCluster, eventually, policy, type Json } from '../support/cluster.js';

describeCluster('requirements', {}, (cluster) => {
  const statusOf = async (rule: Json) => (await cluster.api.get(rule)).status;
  const reasonsIn = async (rule: Json) => (await statusOf(rule)).problems.map(({ reason }: Json) => reason);

  it('ends an exemption on time with no write, and counts what it judges', async () => {
    const namespace = await cluster.namespace();
    const [, good] = [
      await cluster.api.create(deployment(namespace, 'legacy', { replicas: 3 })),
      await cluster.api.create(deployment(namespace, 'good', { replicas: 3, podLabels: { cost: 'cc-1' } })),
    ];
    await cluster.podsOf(good);
    const specUntil = (until: string) => ({
      match: { kinds: ['Pod'] },
      require: {
        labels: [{ key: 'cost', pattern: '^cc-[0-9]+$' }],
        exempt: [
          { name: 'legacy*', reason: 'moves soon', until },
          { name: 'ghost', reason: 'left over' },
        ],
        action: 'Deny',
      },
    });
    const rule = await cluster.api.create(
      policy('MetadataPolicy', 'cost', specUntil('2999-01-01T00:00:00Z'), namespace),
    );
    await cluster.waitReady(rule);
    await eventually(async () => expect(await statusOf(rule)).toMatchObject({ judged: 2, exempt: 1, conflicts: 0 }));
    expect(await reasonsIn(rule)).toEqual(['ExemptionUnused']);
    const attempt = () => cluster.api.raw.create(deployment(namespace, 'legacy-2'), { dryRun: true });
    expect((await attempt()).status).toBe(201);

    await cluster.api.patch(rule, { spec: specUntil(new Date(Date.now() + 3000).toISOString()) });
    await eventually(async () =>
      expect(await reasonsIn(rule)).toEqual(['ExemptionEnded', 'ExemptionUnused', 'MissingRequired']),
    );
    expect(await statusOf(rule)).toMatchObject({ judged: 2, conflicts: 1, conditions: [{ status: 'True' }] });
    expect(await statusOf(rule)).not.toHaveProperty('exempt');
    expect((await attempt()).status).toBe(422);
    const [leader] = cluster.chaperone.replicas;
    expect(await leader!.metric('chaperone_judged_objects', { namespace })).toBe(2);
    expect(await leader!.metric('chaperone_problems', { namespace, reason: 'MissingRequired' })).toBe(1);

    await cluster.api.delete(rule);
    await eventually(async () => expect(await leader!.metric('chaperone_judged_objects', { namespace })).toBeFalsy());
  });

  it("refuses a user's change to an immutable key, and makes its own", async () => {
    const namespace = await cluster.namespace({ labels: { cost: 'cc-1' } });
    const spec = {
      match: { kinds: ['ConfigMap'], names: ['settings'] },
      labelsFromNamespace: ['cost'],
      require: {
        labels: [{ key: 'cost', immutable: true }],
        forbid: { annotations: [{ key: 'nginx.example.com/*-snippet' }] },
        message: 'See https://wiki.example.com/cost',
        action: 'Deny',
      },
    };
    await cluster.waitReady(await cluster.api.create(policy('MetadataPolicy', 'cost', spec, namespace)));
    const settings = await cluster.api.create(configMap(namespace, 'settings'));
    const refusalOf = async (metadata: Json) => (await cluster.api.raw.patch(settings, { metadata })).body.message;
    expect(await refusalOf({ labels: { cost: 'cc-2' } })).toMatch(/is immutable.*changes it to "cc-2". See https:/);
    expect(await refusalOf({ annotations: { 'nginx.example.com/server-snippet': 'x' } })).toMatch(
      /is forbidden; remove it. See/,
    );

    await cluster.api.patch({ kind: 'Namespace', name: namespace }, { metadata: { labels: { cost: 'cc-3' } } });
    await cluster.api.patch(settings, { metadata: { labels: { other: 'x' } } });
    await eventually(async () => expect((await cluster.api.get(settings)).metadata.labels.cost).toBe('cc-3'));
  });
});
