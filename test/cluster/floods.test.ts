import type { ClientRequest } from 'node:http';
import { request } from 'node:https';
import { expect, it } from 'vitest';
import {
  configMap,
  deployment,
  describeCluster,
  eventually,
  LOOPBACK,
  mutatePath,
  node,
  policy,
  runChaperone,
} from '../support/cluster.js';

const match = { kinds: ['ConfigMap'] };
const spec = { match, labels: { team: 'payments' } };

describeCluster('floods', {}, (cluster) => {
  const replica = () => cluster.chaperone.replicas[0]!;
  const rival = (namespace: string, name: string) =>
    cluster.api.create(configMap(namespace, name, { labels: { team: 'other' } }));
  const hasEvent = (object: object) => eventually(async () => expect(await cluster.eventsOf(object)).toHaveLength(1));

  it('has the API server try a large write again until there is room, so it still gets its label', async () => {
    const namespace = await cluster.namespace();
    await cluster.waitReady(await cluster.api.create(policy('MetadataPolicy', 'team', spec, namespace)));
    const secret = await cluster.api.get({
      kind: 'Secret',
      name: 'chaperone-tls',
      namespace: cluster.chaperone.namespace,
    });
    const options = {
      method: 'POST',
      ca: Buffer.from(secret.data['ca.crt'], 'base64'),
      headers: { 'content-type': 'application/json' },
    };
    const path = await mutatePath(cluster);
    // Together these leave 1 MiB, which is too little for the ConfigMap.
    const stalled: ClientRequest[] = [];
    for (const mib of [7, 7, 7, 7, 7, 6, 3, 1.5, 1, 0.5]) {
      const outgoing = request(`https://${LOOPBACK}:${replica().port}${path}`, options).on('error', () => {});
      await new Promise((resolve) => outgoing.write(Buffer.alloc(mib * 2 ** 20, ' '), resolve));
      stalled.push(outgoing);
    }
    const large = { ...configMap(namespace, 'large'), data: { key: 'x'.repeat(1_000_000) } };
    const refused = () => replica().metric('chaperone_admission_requests_total', { result: 'overloaded' });
    const created = cluster.api.create(large);
    await eventually(async () => expect(await refused()).toBeGreaterThan(0));
    expect((await cluster.api.create(configMap(namespace, 'small'))).metadata.labels).toEqual(spec.labels);
    for (const outgoing of stalled) outgoing.destroy();
    expect((await created).metadata.labels).toEqual(spec.labels);
  });

  it('shares Events between namespaces, says what it drops, and after a restart records only new problems', async () => {
    const count = 250;
    const [noisy, quiet] = [await cluster.namespace(), await cluster.namespace()];
    await Promise.all(Array.from({ length: count }, (_, index) => rival(noisy, `rival-${index}`)));
    // This one has no problem until its label changes, while no replica leads.
    const changed = await cluster.api.create(configMap(quiet, 'changed', { labels: spec.labels }));
    const shared = { ...spec, match: { ...match, namespaces: [noisy, quiet] } };
    const team = await cluster.api.create(policy('ClusterMetadataPolicy', 'team', shared));
    const dropped = () => replica().metric('chaperone_events_dropped_total', { reason: 'backlog' });
    const events = (reason: string) =>
      cluster.api.list('Event', { namespace: noisy, fieldSelector: `reason=${reason}` });
    const writes = () => cluster.writes({ user: cluster.chaperone.user, resource: 'events' });

    await eventually(async () => expect(await dropped()).toBeGreaterThan(0));
    await hasEvent(await rival(quiet, 'bystander'));
    await eventually(async () => expect((await events('KeptExisting')).length + (await dropped())).toBe(count));
    // The bystander's Event came while the backlog was full, and overtook it.
    expect((await writes()).at(-1)?.namespace).toBe(noisy);
    expect(await events('EventsDropped')).toMatchObject([{ type: 'Warning', count: 1 }]);
    const warnings = replica()
      .logs()
      .filter(({ msg }) => msg === 'too many events, so some are dropped');
    expect(warnings).toMatchObject([{ namespace: noisy }]);

    // Events expire after an hour, so a new leader cannot rely on finding them.
    await eventually(async () => expect((await cluster.api.get(team)).status.conflicts).toBe(count + 1));
    await cluster.chaperone.stop();
    await cluster.kubectl(['delete', '--raw', `/api/v1/namespaces/${noisy}/events`]);
    expect(await events('KeptExisting')).toEqual([]);
    const before = (await writes()).length;
    await cluster.api.patch(changed, { metadata: { labels: { team: 'other' } } });
    const newcomer = await rival(quiet, 'newcomer');
    await cluster.chaperone.start();
    await hasEvent(newcomer);
    await hasEvent(changed);
    await eventually(async () => expect((await cluster.api.get(team)).status.conflicts).toBe(count + 3));
    await hasEvent(await rival(noisy, 'latecomer'));
    await eventually(async () =>
      expect((await writes()).slice(before).map(({ namespace }) => namespace)).toEqual([quiet, quiet, noisy]),
    );
  });

  it('refuses a new policy past a limit, while a stored one works and can be paused or shrunk', async () => {
    const namespace = await cluster.namespace();
    const labels = (length: number) => Object.fromEntries(Array.from({ length }, (_, index) => [`k${index}`, 'v']));
    const large = (length: number, mode = 'Enforce') =>
      policy('MetadataPolicy', 'large', { match, mode, labels: labels(length) }, namespace);
    const fault = 'spec: has 502 label and annotation keys, and a policy may have at most 500';
    const kubeconfig = ['--kubeconfig', await cluster.plane.writeKubeconfig()];
    const cli = (args: string[], length: number) =>
      runChaperone([...args, '-f', '-'], { stdin: JSON.stringify(large(length)) });

    await expect(cluster.api.create(large(502))).rejects.toThrow(fault);
    expect((await cluster.api.raw.create(large(200), { dryRun: true })).status).toBe(201);
    expect(await cli(['check'], 502)).toMatchObject({ code: 1, stdout: expect.stringContaining(fault) });
    expect(await cli(['preview'], 502)).toMatchObject({ code: 2, stderr: expect.stringContaining(fault) });

    // With the webhook out of the way, the policy is stored as a release without limits would have stored it.
    const webhooks = await cluster.api.get({ kind: 'ValidatingWebhookConfiguration', name: 'chaperone' });
    await cluster.api.delete(webhooks);
    await eventually(() => cluster.api.apply(large(502)));
    await cluster.api.create({ ...webhooks, metadata: { name: 'chaperone' } });
    await eventually(() => expect(cluster.api.apply(large(503), { dryRun: true })).rejects.toThrow('has 503'));
    await cluster.waitReady(large(502));
    expect((await cluster.api.create(configMap(namespace, 'settings'))).metadata.labels).toEqual(labels(502));
    expect(await cli(['preview', '--cluster', ...kubeconfig], 501)).toMatchObject({ code: 0 });
    const checked = await runChaperone(['check', '--cluster', '-n', namespace, ...kubeconfig]);
    expect(checked).toMatchObject({ code: 0, stdout: expect.stringContaining(fault) });
    await cluster.api.apply(large(502, 'Paused'));
    await cluster.api.apply(large(501));
    await cluster.waitReady(large(501));
  });

  it('records the Event of a problem that status showed while its object waited to be written', async () => {
    const namespace = await cluster.namespace();
    const rivals = await Promise.all(Array.from({ length: 12 }, (_, index) => rival(namespace, `rival-${index}`)));
    await cluster.chaperone.stop();
    await cluster.chaperone.start({ args: ['--write-rate', '2'] });
    const labels = { ...spec.labels, tier: 'gold' };
    await cluster.api.create(policy('MetadataPolicy', 'team', { match, labels }, namespace));
    for (const each of rivals) await hasEvent(each);
  });

  it('does not write a status again and again while an older CRD drops a field of it', async () => {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    await cluster.chaperone.stop();
    await cluster.chaperone.start();
    const definition = await api.get({ kind: 'CustomResourceDefinition', name: 'metadatapolicies.chaperone.dev' });
    delete definition.spec.versions[0].schema.openAPIV3Schema.properties.status.properties.problemHashes;
    await api.replace(definition);
    await Promise.all(Array.from({ length: 12 }, (_, index) => rival(namespace, `rival-${index}`)));
    const team = await cluster.waitReady(await api.create(policy('MetadataPolicy', 'team', spec, namespace)));
    const writesOf = async (name: string) =>
      (await cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'metadatapolicies' })).filter(
        (write) => write.name === name,
      ).length;
    expect((await api.get(team)).status).not.toHaveProperty('problemHashes');

    // Each change of this policy's count waits for the throttle, after which a loop would have written too.
    const workloads = { match: { kinds: ['Deployment'] }, labels: { tier: 'gold' } };
    const clock = await cluster.waitReady(await api.create(policy('MetadataPolicy', 'clock', workloads, namespace)));
    const before = await writesOf('team');
    for (const matched of [1, 2, 3]) {
      await api.create(deployment(namespace, `web-${matched}`, { replicas: 0 }));
      await eventually(async () => expect((await api.get(clock)).status.matched).toBe(matched));
    }
    expect(before).toBeGreaterThan(0);
    expect(await writesOf('team')).toBe(before);
  });

  it('takes each step of a surge ahead of the expiries that were due before it', async () => {
    const { api, chaperone } = cluster;
    const [namespace, count] = [await cluster.namespace(), 60];
    const workloads = { kinds: ['Deployment'], namespaces: [namespace] };
    await cluster.waitReady(
      await api.create(policy('ClusterDisruptionPolicy', 'surge', { match: workloads, surge: {} })),
    );
    await cluster.waitReady(
      await api.create(
        policy('ClusterInheritancePolicy', 'runmode', { match: workloads, annotations: [{ key: 'runmode' }] }),
      ),
    );
    await api.create({ ...node('draining'), spec: { unschedulable: true } });
    await api.create(node('spare'));
    const web = await api.create(deployment(namespace, 'web'));
    const [pod] = await cluster.markPodsReady(web, { node: 'draining' });

    // At one write a second the expiries take a minute. The test does not wait for them.
    await chaperone.stop();
    const leader = await chaperone.start({ args: ['--write-rate', '1'] });
    await eventually(() => leader.logs().some(({ msg }) => msg === 'reconciling'));
    const annotations = { runmode: 'debug', 'chaperone.dev/expires': `runmode=${new Date().toISOString()}` };
    const expiring = Array.from({ length: count }, (_, index) =>
      deployment(namespace, `old-${index}`, { replicas: 0, annotations }),
    );
    await Promise.all(expiring.map((each) => api.create({ ...each, spec: { ...each.spec, paused: true } })));
    const writes = () => cluster.writes({ user: chaperone.user, namespace });
    const expiries = async () => (await writes()).filter(({ resource }) => resource === 'deployments').length;
    await eventually(async () => (await expiries()) > 0);

    /** Waits for a step, and fails as soon as half of the expiries have gone before it. */
    async function goesFirst(isDone: () => Promise<boolean>): Promise<void> {
      await eventually(async () => (await isDone()) || (await expiries()) >= count / 2, { timeoutMs: 60_000 });
      expect(await expiries()).toBeLessThan(count / 2);
    }
    const others = async () => (await api.list('Pod', { namespace })).filter(({ spec }) => !spec.nodeName);
    expect((await cluster.evict(pod)).status).toBe(429);
    await goesFirst(async () => (await others()).length > 0);
    await cluster.markPodsReady(await others(), { node: 'spare' });
    await goesFirst(async () => (await writes()).some(({ subresource }) => subresource === 'eviction'));
  });
});
