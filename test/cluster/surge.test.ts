import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { noteOf } from '../../src/drain/note.js';
import { isReady } from '../../src/model/pods.js';
import {
  describeCluster,
  eventually,
  markChaperoneReady,
  outputOf,
  pod as barePod,
  type Json,
} from '../support/cluster.js';
import { controllerKind, drainSteps, NOTE } from '../support/drains.js';

/** So many that the caches leave the list out. */
const scratch = Array.from({ length: 200 }, (_, index) => ({ name: `scratch-${index}`, emptyDir: {} }));

describeCluster('surge', { scheduler: true, replicas: 2 }, (cluster) => {
  const { site, chaperone, goes, isHandedBack, event } = drainSteps(cluster);
  beforeAll(() => markChaperoneReady(cluster));
  const total = async (result: string) => {
    const counts = await Promise.all(
      cluster.chaperone.replicas.map((each) => each.metric('chaperone_surges_total', { result })),
    );
    return counts.reduce((sum, count) => sum + count);
  };

  const explain = async ({ kind, metadata: { name, namespace } }: Json) =>
    JSON.parse(outputOf(await chaperone('explain', kind, name, '-n', namespace, '-o', 'json')));

  it('answers at once and writes nothing when no policy has surge', async () => {
    const { namespace, first, cordon, run } = await site({ surge: undefined });
    const { pod } = await run('web');
    await cordon(first);
    expect((await cluster.evict(pod)).status).toBe(201);
    expect(await cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'pods' })).toEqual([]);
  });

  it('drains fifty one-replica Deployments with no downtime, twice, and leaves them unchanged', async () => {
    const { first, spare, cordon, run, drain, pods, outages } = await site();
    const started = await Promise.all(Array.from({ length: 50 }, (_, index) => run(`web-${index}`)));
    const generations = () =>
      Promise.all(started.map(async ({ workload }) => (await cluster.api.get(workload)).metadata.generation));
    const before = await generations();
    await cordon(spare, false);
    await drain(first);
    await eventually(async () => expect(await total('replaced')).toBe(50));
    await cordon(first, false);
    await drain(spare);
    expect(outages()).toEqual([]);
    expect(await generations()).toEqual(before);
    expect((await pods('web-0')).map((pod) => [pod.spec.nodeName, controllerKind(pod)])).toEqual([
      [first, 'ReplicaSet'],
    ]);
  }, 180_000);

  describe.concurrent('a drain', () => {
    it.each([
      [1, { minAvailable: 1 }],
      [1, { maxUnavailable: 0 }],
      [3, { minAvailable: '100%' }],
      [3, { minAvailable: 3 }],
    ])("gets %i replicas past a user's %o", async (replicas, spec) => {
      const { first, spare, cordon, run, budget, drain, pods, outages } = await site();
      await run('web', { replicas });
      await budget('web', spec, replicas);
      await cordon(spare, false);
      await drain(first);
      expect(outages()).toEqual([]);
      await eventually(async () =>
        expect((await pods('web')).map((pod) => pod.spec.nodeName)).toEqual(Array(replicas).fill(spare)),
      );
    });

    it('keeps one pod of three Ready when they have no budget', async () => {
      const { first, spare, cordon, run, drain, outages } = await site();
      await run('web', { replicas: 3, annotations: { 'chaperone.dev/pdb': 'off' } });
      await cordon(spare, false);
      await drain(first);
      expect(outages()).toEqual([]);
    });

    it('keeps one pod of two Ready when they have no budget and both their nodes are drained at once', async () => {
      const { namespace, first, spare, cordon, addNode, runPair, drain, pods, outages } = await site();
      const { onFirst, onSpare } = await runPair('web');
      await cordon(spare);
      const answers = await Promise.all([cluster.evict(onFirst), cluster.evict(onSpare)]);
      expect(answers.map(({ status }) => status)).toContain(429);
      const third = `${namespace}-c`;
      await addNode(third, 4);
      await Promise.all([drain(first), drain(spare)]);
      expect(outages()).toEqual([]);
      await eventually(async () => expect((await pods('web')).map((pod) => pod.spec.nodeName)).toEqual([third, third]));
    });

    it('has an outage to prevent: a workload that opts out goes down', async () => {
      const { namespace, first, spare, cordon, run, drain, outages } = await site();
      await run('web', { annotations: { 'chaperone.dev/surge': 'off' } });
      await cordon(spare, false);
      await drain(first);
      await eventually(() => expect(outages()).toEqual([`${namespace}/web`]));
    });

    it('waits through an uncordon, and for a drainer that never returns', async () => {
      const { first, cordon, run, hold, outages } = await site();
      const { pod, workload } = await run('web');
      await hold(pod);
      await cordon(first, false);
      await goes(pod);
      expect(outages()).toEqual([]);
      await event(workload, 'SurgeCompleted');
    });

    it('holds the replacement too if its node is drained before the first pod has gone', async () => {
      const { run, surge, pods, outages } = await site();
      const { pod } = await run('web', { manual: true, spec: { minReadySeconds: 3 } });
      const second = await surge(pod);
      await cluster.markPodsReady(second);
      const third = await surge(second);
      await cluster.markPodsReady(third);
      await Promise.all([goes(pod), goes(second)]);
      expect((await pods('web')).map(({ metadata }) => metadata.name)).toEqual([third.metadata.name]);
      expect(outages()).toEqual([]);
    });
  });

  describe.concurrent('an eviction', () => {
    it('passes on a node that is not being emptied, unless the Deployment says "always"', async () => {
      const { run, outages, namespace } = await site();
      const plain = await run('plain');
      const always = await run('always', { annotations: { 'chaperone.dev/surge': 'always' } });
      expect((await cluster.evict(plain.pod)).status).toBe(201);
      expect((await cluster.evict(always.pod)).status).toBe(429);
      await goes(always.pod);
      expect(outages()).toEqual([`${namespace}/plain`]);
    });

    it("passes for a pod that a Deployment controls directly, as Flink's workers are, and the pod is left alone", async () => {
      const { namespace, first, rule, cordon, run } = await site();
      const { name, uid } = (await run('flink')).workload.metadata;
      const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name, uid, controller: true }];
      const worker = barePod(namespace, 'worker', { labels: { app: 'flink-worker' }, ownerReferences });
      worker.spec.nodeName = first;
      const created = await cluster.api.create(worker);
      await cluster.markPodsReady(created);
      await cordon(first);
      // The policy is Ready at a new generation only after the reconciler has been through all that it matches.
      const { status } = await cluster.waitReady(await cluster.api.patch(rule, { spec: { surge: { timeout: '9m' } } }));
      expect(status.problems).toEqual([]);
      const { stdout } = await chaperone('drain-check', first, '-o', 'json');
      expect(stdout).toContain(first);
      expect(stdout).not.toContain('ReleasedPod');
      const explained = await chaperone('explain', 'pod', 'worker', '-n', namespace, '-o', 'json');
      expect(JSON.parse(outputOf(explained)).surge).toBeNull();
      expect((await cluster.evict(created)).status).toBe(201);
      expect(await cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'pods' })).toEqual([]);
    });

    it('says what it waits for, in its answer, in status and in explain', async () => {
      const { namespace, rule, run, surge } = await site();
      const { pod, workload } = await run('web', { manual: true });
      await surge(pod);
      const { status, body } = await cluster.evict(pod);
      expect([status, body.message]).toEqual([
        429,
        expect.stringContaining('waits for a replacement pod of Deployment/web'),
      ]);
      await event(workload, 'SurgeStarted');
      await eventually(async () =>
        expect((await cluster.api.get(rule)).status).toMatchObject({ inProgress: 1, conflicts: 0, problems: [] }),
      );
      const explained = await chaperone('explain', 'pod', pod.metadata.name, '-n', namespace, '-o', 'json');
      expect(JSON.parse(outputOf(explained)).surge).toMatchObject({
        state: 'replacing',
        waitsFor: expect.stringContaining('is Pending and not Ready'),
        by: `ClusterDisruptionPolicy/${namespace}`,
      });
      await cluster.api.delete(workload);
      await goes(pod);
      await eventually(async () => expect((await cluster.api.get(rule)).status.inProgress).toBeUndefined());
    });

    it('is noted once, however often it is retried', async () => {
      const { namespace, first, cordon, run } = await site();
      const { pod } = await run('web', { manual: true });
      await cordon(first);
      const retry = async () => {
        for (let count = 0; count < 40; count++) expect((await cluster.evict(pod)).status).toBe(429);
      };
      await Promise.all([retry(), retry(), retry()]);
      const writes = await cluster.writes({ user: cluster.chaperone.user, namespace, resource: 'pods' });
      expect(writes.length).toBeLessThanOrEqual(6);
    });

    it('counts minReadySeconds', async () => {
      const { run, surge } = await site();
      const { pod } = await run('web', { manual: true, spec: { minReadySeconds: 4 } });
      const replacement = await surge(pod);
      const readyAt = Math.floor(Date.now() / 1000) * 1000;
      const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: new Date(readyAt).toISOString() }];
      await cluster.api.patch(replacement, { status: { phase: 'Running', conditions } }, { subresource: 'status' });
      await goes(pod);
      expect(Date.now() - readyAt).toBeGreaterThanOrEqual(4000);
    });

    it('is neither held nor noted as a dry run, or while a pod is Ready on a node that stays', async () => {
      const { run, runPair } = await site();
      const { pod } = await run('web');
      const { onFirst } = await runPair('pair');
      const inOptions = {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: pod.metadata.name },
        deleteOptions: { dryRun: ['All'] },
      };
      expect((await cluster.evict(pod, { dryRun: true })).status).toBe(201);
      expect((await cluster.api.raw.post(pod, 'eviction', inOptions)).status).toBe(201);
      expect((await cluster.api.get(pod)).metadata.annotations).toBeUndefined();
      expect((await cluster.evict(onFirst)).status).toBe(201);
    });

    it.each([
      ['Recreate', { spec: { strategy: { type: 'Recreate' } } }],
      ['maxSurge is 0', { spec: { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } } }],
      ['ReadWriteOnce', { podSpec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } }],
      [
        'ReadWriteOnce',
        { podSpec: { volumes: [...scratch, { name: 'data', persistentVolumeClaim: { claimName: 'data' } }] } },
      ],
    ])('passes, with a reason, where two pods must not run: %s', async (cause, options: Json) => {
      const { namespace, first, cordon, run } = await site();
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      await cluster.api.create({
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { namespace, name: 'data' },
        spec,
      });
      // The scheduler would not place a pod whose claim is unbound.
      const podSpec = { ...options.podSpec, nodeName: first };
      const { pod, workload } = await run('web', { ...options, podSpec });
      await cordon(first);
      expect((await event(workload, 'SurgeSkipped')).message).toContain(cause);
      expect((await cluster.evict(pod)).status).toBe(201);
    });

    it('says at once that there is no room, and passes after the timeout', async () => {
      const { namespace, first, rule, run, hold } = await site({ surge: { timeout: '10s' } });
      const { pod, workload } = await run('web');
      await hold(pod);
      const cause = expect.stringContaining('cannot be scheduled');
      expect(await event(workload, 'SurgeWaiting')).toMatchObject({ type: 'Warning', message: cause });
      // An answer is repeated for a quarter of a second, and the Event may come sooner.
      await eventually(async () =>
        expect((await cluster.evict(pod)).body).toMatchObject({ code: 429, message: cause }),
      );
      const { since } = noteOf(await cluster.api.get(pod))!;
      await eventually(async () =>
        expect((await cluster.api.get(rule)).status.surges).toEqual([
          { pod: `${namespace}/${pod.metadata.name}`, node: first, since, waitsFor: cause },
        ]),
      );

      expect(await event(workload, 'SurgeTimedOut')).toMatchObject({ type: 'Warning', message: cause });
      await eventually(async () =>
        expect((await cluster.api.get(rule)).status.problems).toMatchObject([{ reason: 'SurgeTimedOut' }]),
      );
      expect((await cluster.api.get(rule)).status.surges).toBeUndefined();
      await eventually(async () => expect(await total('timeout')).toBe(1));
      expect((await cluster.evict(pod)).status).toBe(201);
    });
  });

  describe.concurrent('the server, explain and drain-check', () => {
    const ZONE = 'topology.kubernetes.io/zone';
    const labelSelector = { matchLabels: { app: 'web' } };
    const verdictOn = async (node: string) => {
      const [{ verdict, findings }] = JSON.parse((await chaperone('drain-check', node, '-o', 'json')).stdout).nodes;
      return { verdict, reasons: findings.map(({ reason }: Json) => reason) };
    };
    const problemsOf = async (rule: Json): Promise<string[]> =>
      (await cluster.api.get(rule)).status.problems.map(({ reason }: Json) => reason).sort();
    const limitPods = async (namespace: string, pods: number, used: number) => {
      const spec = { hard: { pods: String(pods) } };
      const metadata = { namespace, name: 'pods' };
      const quota = await cluster.api.create({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec });
      await eventually(async () => expect((await cluster.api.get(quota)).status.used).toEqual({ pods: String(used) }));
      return quota;
    };

    /** A pod in each zone, a PDB that allows nothing, and a spare node in the zone of the first pod. */
    async function zoned(zones: string[], podSpec: Json) {
      const place = await site();
      const { namespace, first, spare, cordon, addNode, run, budget, pods } = place;
      const putIn = (zone: string, name: string) =>
        cluster.api.patch({ kind: 'Node', name }, { metadata: { labels: { [ZONE]: zone } } });
      await Promise.all([putIn('a', first), putIn('a', spare)]);
      for (const zone of zones.slice(1)) {
        await addNode(`${namespace}-in-${zone}`, 4);
        await putIn(zone, `${namespace}-in-${zone}`);
      }
      const { workload } = await run('web', { replicas: zones.length, podSpec });
      await budget('web', { minAvailable: zones.length }, zones.length);
      await cordon(spare, false);
      return { ...place, workload, pod: (await pods('web')).find(({ spec }) => spec.nodeName === first) };
    }
    const spread = { maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: 'DoNotSchedule', labelSelector };
    const apart = { requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: ZONE, labelSelector }] };

    it.each([
      ['anti-affinity', ['a', 'b'], { affinity: { podAntiAffinity: apart } }],
      ['spread', ['a', 'b', 'c'], { topologySpreadConstraints: [spread] }],
    ])('do not count on a surge that its %s rules out', async (cause, zones, podSpec) => {
      const { namespace, first, rule, cordon, workload, pod } = await zoned(zones, podSpec);
      await eventually(async () => expect(await problemsOf(rule)).toEqual(['BlockingBudget', 'SurgeSkipped']));
      expect(await explain(workload)).toMatchObject({
        surge: { state: 'skipped', why: expect.stringContaining(cause) },
        protection: { state: 'pinned' },
      });
      expect((await chaperone('check', '--cluster', '-n', namespace)).stdout).toMatch(
        /BlockingBudget[^]*SurgeSkipped|SurgeSkipped[^]*BlockingBudget/,
      );
      expect(await verdictOn(first)).toMatchObject({
        verdict: 'Blocked',
        reasons: expect.arrayContaining(['BlockingBudget']),
      });
      await cordon(first);
      // Either replica may be asked, and only the leader caches nodes.
      for (let count = 0; count < 4; count++)
        expect((await cluster.evict(pod)).body.message).toContain('disruption budget');
      expect(noteOf(await cluster.api.get(pod))).toBeUndefined();
    });

    it('keep the surge of a spread that honours taints, and it keeps a pod in each zone', async () => {
      const topologySpreadConstraints = [{ ...spread, nodeTaintsPolicy: 'Honor' }];
      const { first, spare, workload, drain, pods } = await zoned(['a', 'b', 'c'], { topologySpreadConstraints });
      expect((await explain(workload)).surge.state).toBe('on');
      expect((await verdictOn(first)).verdict).toBe('Waits');
      await drain(first);
      expect((await pods('web')).map(({ spec }) => spec.nodeName)).toContain(spare);
    });

    it('skip the surge while a quota has no room for it', async () => {
      const { namespace, first, spare, rule, cordon, run } = await site();
      const { pod, workload } = await run('web');
      await cordon(spare, false);
      const quota = await limitPods(namespace, 1, 1);
      for (const [pods, problems] of [
        ['1', ['SurgeSkipped']],
        ['2', []],
        ['1', ['SurgeSkipped']],
      ]) {
        await cluster.api.patch(quota, { spec: { hard: { pods } } });
        await eventually(async () => expect(await problemsOf(rule)).toEqual(problems));
      }
      expect((await explain(workload)).surge).toMatchObject({ why: expect.stringContaining('ResourceQuota/pods') });
      expect((await verdictOn(first)).reasons).toContain('Downtime');
      await cordon(first);
      expect((await cluster.evict(pod)).status).toBe(201);
    });

    it('lets two Deployments take turns where a quota has room for one more pod', async () => {
      const { namespace, run, surge, pods, outages } = await site();
      const [api, web] = await Promise.all(['api', 'web'].map((name) => run(name, { manual: true })));
      await limitPods(namespace, 3, 2);
      const replacement = await surge(api.pod);
      expect((await cluster.evict(web.pod)).status).toBe(429);
      expect((await event(web.workload, 'SurgeWaiting')).message).toContain('exceeded quota');
      await cluster.markPodsReady(replacement);
      await eventually(async () => expect(await pods('web')).toHaveLength(2), { timeoutMs: 45_000 });
      await cluster.markPodsReady(await pods('web'));
      await goes(web.pod);
      expect(outages()).toEqual([]);
    });

    it('keep the surge of a pod that tolerates the cordon, whose replacement may stay on the node', async () => {
      const { first, spare, run, hold, pods, outages } = await site();
      await cluster.api.delete({ kind: 'Node', name: spare });
      const { pod, workload } = await run('web', { podSpec: { tolerations: [{ operator: 'Exists' }] } });
      expect((await explain(workload)).surge.state).toBe('on');
      expect((await verdictOn(first)).reasons).toEqual(expect.arrayContaining(['Surge', 'ToleratesCordon']));
      await hold(pod);
      await goes(pod);
      expect((await pods('web')).map(({ spec }) => spec.nodeName)).toEqual([first]);
      expect(outages()).toEqual([]);
    });
  });

  describe.concurrent('in the middle of a surge', () => {
    it.each<[string, (rule: Json, workload: Json) => Promise<unknown>]>([
      ['the policy goes', (rule) => cluster.api.delete(rule)],
      ['the policy stops matching', (rule) => cluster.api.patch(rule, { spec: { match: { names: ['other'] } } })],
      [
        'the workload opts out',
        (_, workload) => cluster.api.patch(workload, { metadata: { annotations: { 'chaperone.dev/surge': 'off' } } }),
      ],
    ])('the pod is handed back as it was when %s', async (_, change) => {
      const { rule, run, surge } = await site();
      const { pod, workload } = await run('web', { manual: true });
      const replacement = await surge(pod);
      await change(rule, workload);
      await goes(replacement);
      const { ownerReferences, annotations } = (await cluster.api.get(pod)).metadata;
      expect({ ownerReferences, annotations }).toEqual({
        ownerReferences: pod.metadata.ownerReferences,
        annotations: pod.metadata.annotations,
      });
      await event(workload, 'SurgeCancelled');
    });

    it('a scale to zero leaves no pod behind', async () => {
      const { run, surge, pods } = await site();
      const { pod, workload } = await run('web', { manual: true });
      await surge(pod);
      await cluster.api.patch(workload, { spec: { replicas: 0 } }, { subresource: 'scale' });
      await eventually(async () => expect(await pods('web')).toEqual([]));
    });

    it('a rollout that deletes the ReplicaSet replaces the pod', async () => {
      const { namespace, run, surge, outages } = await site();
      const { pod, workload } = await run('web', { manual: true, spec: { revisionHistoryLimit: 0 } });
      await surge(pod);
      await cluster.api.patch(workload, { spec: { template: { metadata: { annotations: null } } } });
      await goes(pod);
      await eventually(async () => expect(await cluster.api.list('ReplicaSet', { namespace })).toHaveLength(1));
      expect(outages()).toEqual([]);
    });

    it.each([
      ['a pause', { paused: true }, 1],
      ["an autoscaler's change", { replicas: 3 }, 3],
    ])('%s does not stop it', async (_, spec, count) => {
      const { run, surge, pods, outages } = await site();
      const { pod, workload } = await run('web', { manual: true });
      await surge(pod);
      await cluster.api.patch(workload, { spec });
      await cluster.markPodsReady(await cluster.podsOf(workload, count + 1));
      await goes(pod);
      await eventually(async () => expect(await pods('web')).toHaveLength(count));
      expect(outages()).toEqual([]);
    });

    it('the note stays on a released pod', async () => {
      const { run, surge } = await site();
      const { pod } = await run('web', { manual: true });
      await surge(pod);
      expect(noteOf(await cluster.api.patch(pod, { metadata: { annotations: { [NOTE]: null } } }))).toBeDefined();
    });

    it('a pod that is stripped of its owner and its note by hand is adopted again, as it was', async () => {
      const { run, surge } = await site();
      const { pod } = await run('web', { manual: true });
      await surge(pod);
      await cluster.api.patch(pod, { metadata: { ownerReferences: null, annotations: { [NOTE]: null } } });
      await isHandedBack(pod);
      await eventually(async () =>
        expect((await cluster.api.get(pod)).metadata.annotations).toEqual(pod.metadata.annotations),
      );
    });

    it('a paused policy goes on holding the eviction, and finishes', async () => {
      const { rule, run, surge, outages } = await site();
      const { pod } = await run('web', { manual: true });
      const replacement = await surge(pod);
      await cluster.waitReady(await cluster.api.patch(rule, { spec: { mode: 'Paused' } }));
      const until = Date.now() + 1000;
      await eventually(async () => (await cluster.evict(pod)).status !== 429 || Date.now() > until);
      await cluster.markPodsReady(replacement);
      await goes(pod);
      expect(outages()).toEqual([]);
    });

    it('a stranger with the same labels does not count as the replacement', async () => {
      const { namespace, run, surge } = await site();
      const { pod } = await run('web', { manual: true });
      await surge(pod);
      const stranger = await cluster.api.create(barePod(namespace, 'stranger', { labels: { app: 'web' } }));
      await cluster.markPodsReady(stranger);
      const until = Date.now() + 1000;
      await eventually(async () => (await cluster.evict(pod)).status !== 429 || Date.now() > until);
      expect((await cluster.api.get(pod)).metadata.deletionTimestamp).toBeUndefined();
    });
  });

  it('lets nobody who may only patch a pod write its note, by any route', async () => {
    const { namespace, run, surge } = await site();
    const { pod } = await run('web', { manual: true });
    outputOf(
      await cluster.kubectl([
        'create',
        'role',
        'patcher',
        '-n',
        namespace,
        '--verb=get,patch,update,create',
        '--resource=pods,pods/status,pods/binding',
      ]),
    );
    outputOf(
      await cluster.kubectl(['create', 'rolebinding', 'patcher', '-n', namespace, '--role=patcher', '--user=mallory']),
    );
    const mallory = cluster.as('mallory');
    await eventually(() => mallory.get(pod));
    const forged = { metadata: { annotations: { [NOTE]: '{}' } } };
    const binding = { metadata: { name: pod.metadata.name, ...forged.metadata }, target: { name: 'any' } };
    for (const answer of [
      await mallory.raw.patch(pod, forged),
      await mallory.raw.patch(pod, forged, { subresource: 'status' }),
      await mallory.raw.post(pod, 'binding', binding),
    ]) {
      expect([answer.status, answer.body.message]).toEqual([403, expect.stringContaining(NOTE)]);
    }

    await surge(pod);
    const { metadata } = await mallory.patch(pod, { metadata: { annotations: { [NOTE]: null } } });
    // A note is bound to one pod, so a copy that is made at creation has no effect.
    const copy = await cluster.api.create(
      barePod(namespace, 'copy', { annotations: { [NOTE]: metadata.annotations[NOTE] } }),
    );
    expect(noteOf(copy)).toBeUndefined();
    expect(noteOf({ ...pod, metadata })).toBeDefined();
  });

  it.each<[string, (whileAway: () => Promise<void>) => Promise<void>]>([
    [
      'the API server restarts',
      async (whileAway) => {
        await whileAway();
        await cluster.plane.restartApiServer();
        await cluster.chaperone.waitForWebhook();
      },
    ],
    [
      'the leader is killed',
      async (whileAway) => {
        const leader = await eventually(async () => {
          for (const each of cluster.chaperone.replicas) if (await each.metric('chaperone_leader')) return each;
          return false;
        });
        await leader.kill();
        await cluster.chaperone.waitForWebhook();
        await whileAway();
      },
    ],
  ])(
    'goes on from each step when %s',
    async (_, fault) => {
      const { run, surge, pods, outages } = await site();
      const [noted, released, replaced] = await Promise.all(
        ['noted', 'released', 'replaced'].map((name) => run(name, { manual: true })),
      );
      const waiting = await surge(released.pod);
      const ready = await surge(replaced.pod);
      await fault(async () => {
        expect((await cluster.evict(noted.pod)).status).toBe(429);
        await cluster.markPodsReady(ready);
      });
      await goes(replaced.pod);
      const late = await eventually(async () => (await pods('noted')).find((pod) => !isReady(pod)) ?? false, {
        timeoutMs: 60_000,
      });
      expect(controllerKind(await cluster.api.get(released.pod))).toBe('Deployment');
      await cluster.markPodsReady([waiting, late]);
      await Promise.all([goes(noted.pod), goes(released.pod)]);
      expect(outages()).toEqual([]);
    },
    150_000,
  );

  it('lets evictions pass while Chaperone is down, and undo hands a released pod back', async () => {
    const { run, surge } = await site();
    const [held, other] = await Promise.all([run('held', { manual: true }), run('other')]);
    const replacement = await surge(held.pod);
    await cluster.chaperone.kill();
    expect((await cluster.evict(other.pod)).status).toBe(201);

    const plan = outputOf(await chaperone('undo', '--dry-run'));
    expect(plan).toContain(`${held.pod.metadata.name}: hand the pod back to its ReplicaSet`);
    outputOf(await chaperone('undo', '--yes', '--backup', join(cluster.plane.dir, 'backup.yaml')));
    await goes(replacement);
    const { metadata } = await cluster.api.get(held.pod);
    expect([metadata.ownerReferences, metadata.annotations]).toEqual([
      held.pod.metadata.ownerReferences,
      { manual: 'true' },
    ]);
  });
});
