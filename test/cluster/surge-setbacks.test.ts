/** Surges that cannot go as planned. However one ends, the Deployment must be no worse off than without it. */
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { isReady } from '../../src/model/pods.js';
import { bodyOf, describeCluster, eventually, markChaperoneReady, type Json } from '../support/cluster.js';
import { BAD_IMAGE, controllerKind, DO_NOT_DISRUPT, drainSteps, imageOf, NOTE } from '../support/drains.js';
import { startFaultProxy, type FaultProxy } from '../support/fault-proxy.js';

const HASTY = { surge: { timeout: '3s' } };
/** Two such reads in a row take longer than the webhook may spend on one eviction. */
const SLOW_READ_MS = 3600;

describeCluster('a surge with setbacks', { scheduler: true, replicas: 0 }, (cluster) => {
  const { site, chaperone, goes, isHandedBack, event } = drainSteps(cluster);
  beforeAll(() => markChaperoneReady(cluster));
  let proxy: FaultProxy;

  async function startChaperone() {
    const account = { kind: 'ServiceAccount', name: 'chaperone', namespace: cluster.chaperone.namespace };
    const { token } = bodyOf(await cluster.api.raw.post(account, 'token', { spec: {} })).status;
    await cluster.chaperone.start({ kubeconfig: await proxy.kubeconfig(token) });
  }
  beforeAll(async () => {
    proxy = await startFaultProxy(cluster.plane);
    await startChaperone();
  });
  afterAll(() => proxy?.close());

  const isReleased = async (pod: Json) => controllerKind(await cluster.api.get(pod)) === 'Deployment';
  const names = (pods: Json[]) => pods.map(({ metadata }) => metadata.name).sort();

  /** Installs another admission rule on the namespace's pods, and waits until it refuses `patch`. */
  async function refuse(pod: Json, expression: string, patch: Json) {
    const { namespace } = pod.metadata;
    const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: namespace } };
    const matchConstraints = {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }],
    };
    const validations = [{ expression: `!(${expression})`, message: 'house rules' }];
    await cluster.api.create({ ...common, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints, validations } });
    const spec = { policyName: namespace, validationActions: ['Deny'] };
    await cluster.api.create({ ...common, kind: 'ValidatingAdmissionPolicyBinding', spec });
    await eventually(async () =>
      expect((await cluster.api.raw.patch(pod, patch, { dryRun: true })).body.message).toContain('house rules'),
    );
  }

  describe.concurrent('alone', () => {
    it('keeps the replacement at the timeout, and evicts the old pod once that is Ready', async () => {
      const { run, surge, pods, outages } = await site(HASTY);
      const { pod, workload } = await run('web', { manual: true });
      const replacement = await surge(pod);
      await event(workload, 'SurgeTimedOut');
      expect(await isReleased(pod)).toBe(true);
      await cluster.markPodsReady(replacement);
      await goes(pod);
      expect(names(await pods('web'))).toEqual(names([replacement]));
      expect(outages()).toEqual([]);
    });

    it('gives a new surge after a timeout, once there is room', async () => {
      const { first, spare, cordon, run, hold, drain, outages } = await site(HASTY);
      const { pod, workload } = await run('web', { manual: true });
      const replacement = await hold(pod);
      expect((await event(workload, 'SurgeTimedOut')).message).toContain('cannot be scheduled');
      await cordon(spare, false);
      await eventually(async () => expect((await cluster.api.get(replacement)).spec.nodeName).toBe(spare));
      expect((await cluster.evict(pod)).status).toBe(429);
      await cluster.markPodsReady(replacement);
      await drain(first);
      expect(outages()).toEqual([]);
    });

    it('hands the pod back as it was when its node is uncordoned after a timeout', async () => {
      const { first, cordon, run, hold, pods, outages } = await site(HASTY);
      const { pod, workload } = await run('web', { manual: true });
      const replacement = await hold(pod);
      await event(workload, 'SurgeTimedOut');
      await cordon(first, false);
      await isHandedBack(pod);
      await goes(replacement);
      expect(await pods('web')).toHaveLength(1);
      const { ownerReferences, annotations } = (await cluster.api.get(pod)).metadata;
      expect([ownerReferences, annotations]).toEqual([pod.metadata.ownerReferences, pod.metadata.annotations]);
      expect(outages()).toEqual([]);
    });

    it('names the opt-out where the replacement runs but waits for a lease, and keeps that standby', async () => {
      const { first, run, surge, drain, pods } = await site({ surge: { timeout: '6s' } });
      const { pod, workload } = await run('plugin', { manual: true });
      const standby = await surge(pod);
      const status = {
        phase: 'Running',
        conditions: [{ type: 'Ready', status: 'False' }],
        containerStatuses: [{ name: 'app', image: imageOf(pod), ready: false, started: true, state: { running: {} } }],
      };
      await cluster.api.patch(standby, { status }, { subresource: 'status' });
      expect((await event(workload, 'SurgeTimedOut')).message).toContain('chaperone.dev/surge: "off"');
      await drain(first);
      expect(names(await pods('plugin'))).toEqual(names([standby]));
    });

    it('lets no only pod go while reads are slow, and still starts', async () => {
      const { namespace, first, spare, cordon, run, outages } = await site();
      const { pod } = await run('web');
      await cordon(first);
      // The names of the site's nodes hold the namespace too, so this slows every read that the surge needs.
      const restore = proxy.inject({ method: 'GET', path: namespace, watch: false, delayMs: SLOW_READ_MS });
      const answers = new Set<number>();
      await eventually(async () => answers.add((await cluster.evict(pod)).status).size > 1 || (await isReleased(pod)), {
        timeoutMs: 55_000,
        intervalMs: 1000,
      });
      expect([...answers]).toEqual([429]);
      restore();
      await cordon(spare, false);
      await goes(pod);
      expect(outages()).toEqual([]);
    });

    it('lets the eviction pass, and says so, when another admission rule refuses the note', async () => {
      const { first, cordon, run } = await site();
      const { pod, workload } = await run('web');
      const noted = `has(object.metadata.annotations) && '${NOTE}' in object.metadata.annotations`;
      await refuse(pod, noted, { metadata: { annotations: { [NOTE]: '{}' } } });
      await cordon(first);
      expect((await cluster.evict(pod)).status).toBe(201);
      expect(await event(workload, 'SurgeFailed')).toMatchObject({
        type: 'Warning',
        message: expect.stringContaining('house rules'),
      });
    });

    it('warns on the Deployment when another admission rule refuses the release', async () => {
      const { first, cordon, run } = await site();
      const { pod, workload } = await run('web');
      const { name, uid } = workload.metadata;
      const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid, controller: true }];
      await refuse(pod, "object.metadata.ownerReferences.exists(owner, owner.kind == 'Deployment')", {
        metadata: { ownerReferences },
      });
      await cordon(first);
      expect((await cluster.evict(pod)).status).toBe(429);
      await eventually(async () =>
        expect(await cluster.eventsOf(workload)).toContainEqual(
          expect.objectContaining({ type: 'Warning', message: expect.stringContaining('house rules') }),
        ),
      );
    });
  });

  it('holds every one of a hundred evictions that come at once, and starts each surge', async () => {
    const { namespace, first, cordon, run, outages } = await site();
    const started = await Promise.all(Array.from({ length: 100 }, (_, index) => run(`web-${index}`)));
    await cordon(first);
    // With the latency of a busy API server, reads queue up in a burst on any machine.
    const restore = proxy.inject({ method: 'GET', path: namespace, watch: false, delayMs: 300 });
    onTestFinished(restore);
    let waiting = started.map(({ pod }) => pod);
    const answers = new Set<number>();
    await eventually(
      async () => {
        for (const { status } of await Promise.all(waiting.map((pod) => cluster.evict(pod)))) answers.add(status);
        const live = await cluster.api.list('Pod', { namespace, fieldSelector: `spec.nodeName=${first}` });
        waiting = live.filter((pod) => controllerKind(pod) !== 'Deployment');
        return answers.has(201) || waiting.length === 0;
      },
      { timeoutMs: 55_000, intervalMs: 1000 },
    );
    expect([...answers]).toEqual([429]);
    expect(outages()).toEqual([]);
  }, 150_000);

  // This one comes last, since `undo` deletes every policy.
  it('keeps the only Ready pod of a stuck rollout, whatever ends the surge, until a good image is Ready', async () => {
    const { namespace, first, rule, cordon, run, budget, hold, pods, outages } = await site(HASTY);
    const { pod, workload } = await run('web');
    await budget('web', { minAvailable: 1 }, 1);
    const replicaSet = { kind: 'ReplicaSet', namespace, name: pod.metadata.ownerReferences[0].name };
    const push = async (image: string) => {
      await cluster.api.patch(workload, { spec: { template: { spec: { containers: [{ name: 'app', image }] } } } });
      await eventually(async () => (await pods('web')).some((each) => imageOf(each) === image));
    };
    const isReported = async () =>
      expect((await chaperone('drain-check', first, '-o', 'json')).stdout).toContain('ReleasedPod');
    const staysReleased = async () => {
      const live = await cluster.api.get(pod);
      expect([isReady(live), controllerKind(live)]).toEqual([true, 'Deployment']);
    };

    // A rollout scales down the oldest ReplicaSet that has no available pod, and their ages are in whole seconds.
    await eventually(() => Date.now() >= Date.parse(pod.metadata.creationTimestamp) + 1000);
    await push(`${BAD_IMAGE}:1`);
    await hold(pod);
    await eventually(async () => expect((await cluster.api.get(replicaSet)).status.availableReplicas).toBeUndefined());
    await push(`${BAD_IMAGE}:2`);
    await eventually(async () => expect((await cluster.api.get(replicaSet)).spec.replicas).toBe(0));
    await event(workload, 'SurgeTimedOut');
    expect((await cluster.evict(pod)).status).toBe(429);

    await cordon(first, false);
    await eventually(async () =>
      expect((await cluster.api.get(rule)).status.problems).toContainEqual(
        expect.objectContaining({ reason: 'ReleasedPod' }),
      ),
    );
    await staysReleased();

    await cluster.api.delete(rule);
    await isReported();
    await staysReleased();

    await cluster.chaperone.stop();
    const { stdout, stderr } = await chaperone('undo', '--yes', '--backup', join(cluster.plane.dir, 'backup.yaml'));
    expect(stdout + stderr).toContain(pod.metadata.name);
    await isReported();
    await staysReleased();
    expect((await cluster.api.get(pod)).metadata.annotations).not.toHaveProperty([DO_NOT_DISRUPT]);

    await startChaperone();
    await push('good:1');
    await goes(pod);
    await eventually(async () => expect((await pods('web')).map(imageOf)).toEqual(['good:1']));
    expect(outages()).toEqual([]);
  }, 150_000);
});
