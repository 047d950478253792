import { beforeAll, expect, it } from 'vitest';
import { runChaperone } from '../../dev/control-plane/replica.js';
import {
  deployment,
  describeCluster,
  eventually,
  KUBERNETES_MINOR,
  node,
  policy,
  statefulSet,
  type Json,
} from '../support/cluster.js';
import { SECOND_PATCH, TWICE, useSecondWebhook } from '../support/second-webhook.js';

const image = 'registry.k8s.io/pause:3.10';
const SLEEP = { preStop: { sleep: { seconds: 5 } } };
const OWN = { preStop: { exec: { command: ['stop'] } } };

function delayIn(namespace: string, spec: Json = {}): Json {
  const match = { kinds: ['Deployment', 'StatefulSet'], namespaces: [namespace] };
  return policy('ClusterDisruptionPolicy', namespace, { match, shutdownDelay: '5s', ...spec });
}

/** With the default grace period, unless `spec` has another. */
function withPodSpec(workload: Json, spec: Json = {}): Json {
  workload.spec.template.spec = { containers: [{ name: 'app', image }], ...spec };
  return workload;
}

describeCluster('the shutdown delay', {}, (cluster) => {
  useSecondWebhook(cluster);
  const chaperone = (...args: string[]) => runChaperone([...args, '--kubeconfig', cluster.plane.kubeconfig]);
  const firstPodOf = async (workload: Json) => (await cluster.podsOf(await cluster.api.create(workload)))[0];
  let namespace: string;
  let serial = 0;
  beforeAll(async () => {
    namespace = await cluster.namespace();
    await cluster.waitReady(await cluster.api.create(delayIn(namespace)));
  });

  it.each([
    [undefined, 35],
    [0, 5],
    [2, 7],
  ])('adds its length to a grace period of %s', async (terminationGracePeriodSeconds, expected) => {
    const web = withPodSpec(deployment(namespace, `web-${serial++}`), { terminationGracePeriodSeconds });
    const { spec } = await firstPodOf(web);
    expect([spec.containers[0].lifecycle, spec.terminationGracePeriodSeconds]).toEqual([SLEEP, expected]);
    const { template } = (await cluster.api.get(web)).spec;
    expect(template.spec.containers[0].lifecycle).toBeUndefined();
  });

  it("leaves a container's own preStop, its postStart and init containers alone", async () => {
    const postStart = { exec: { command: ['start'] } };
    const { spec } = await firstPodOf(
      withPodSpec(statefulSet(namespace, 'db'), {
        initContainers: [
          { name: 'setup', image },
          { name: 'sidecar', image, restartPolicy: 'Always' },
        ],
        containers: [
          { name: 'own', image, lifecycle: OWN },
          { name: 'app', image, lifecycle: { postStart } },
        ],
      }),
    );
    const lifecycles = [...spec.initContainers, ...spec.containers].map(({ lifecycle }: Json) => lifecycle);
    expect(lifecycles).toEqual([undefined, undefined, OWN, { postStart, ...SLEEP }]);
  });

  const grace = (value: number) => ({ op: 'add', path: '/spec/terminationGracePeriodSeconds', value });
  it.each<[string, Json, Json[], number]>([
    [
      'adds a container',
      { op: 'add', path: '/spec/containers/0', value: { name: 'proxy', image } },
      [SLEEP, SLEEP],
      35,
    ],
    [
      'adds a handler',
      { op: 'add', path: '/spec/containers/0/lifecycle/preStop/exec', value: OWN.preStop.exec },
      [OWN],
      30,
    ],
    ['lowers the grace period', grace(1), [undefined], 1],
    ['raises the grace period', grace(60), [SLEEP], 60],
  ])('keeps the pod valid when a later webhook %s', async (_, operation, lifecycles, gracePeriod) => {
    const web = withPodSpec(deployment(namespace, `web-${serial++}`, { podLabels: TWICE }));
    web.spec.template.metadata.annotations = { [SECOND_PATCH]: JSON.stringify([operation]) };
    const { spec } = await firstPodOf(web);
    expect(spec.containers.map(({ lifecycle }: Json) => lifecycle)).toEqual(lifecycles);
    expect(spec.terminationGracePeriodSeconds).toBe(gracePeriod);
  });

  it('keeps the pod valid when a later webhook copies a container to make an init container', async () => {
    const web = withPodSpec(deployment(namespace, 'copied', { podLabels: TWICE }));
    const operations = [
      { op: 'add', path: '/spec/initContainers', value: [] },
      { op: 'copy', from: '/spec/containers/0', path: '/spec/initContainers/0' },
      { op: 'replace', path: '/spec/initContainers/0/name', value: 'copy' },
    ];
    web.spec.template.metadata.annotations = { [SECOND_PATCH]: JSON.stringify(operations) };
    const { spec } = await firstPodOf(web);
    expect([spec.initContainers[0].lifecycle, spec.containers[0].lifecycle]).toEqual([undefined, SLEEP]);
  });

  it('reports the workload whose grace period the later webhook lowered', async () => {
    await eventually(async () =>
      expect((await cluster.api.get(delayIn(namespace))).status).toMatchObject({
        podsWithoutShutdownDelay: 1,
        problems: [{ reason: 'ShutdownDelayDropped', message: expect.stringContaining('lowers') }],
      }),
    );
  });

  it('costs a pod no call to the validating webhook', async () => {
    const web = await cluster.api.create(withPodSpec(deployment(namespace, 'counted')));
    await cluster.podsOf(web);
    // The controller's own annotation on the Deployment is validated too, so it has to be there before the count.
    await eventually(
      async () => (await cluster.api.get(web)).metadata.annotations['deployment.kubernetes.io/revision'],
    );
    const calls = () =>
      cluster.chaperone.replicas[0]!.metric('chaperone_admission_duration_seconds_count', { webhook: 'validate' });
    const before = await calls();
    expect(before).toBeGreaterThan(0);
    await cluster.api.patch(web, { spec: { replicas: 4 } }, { subresource: 'scale' });
    await cluster.podsOf(web, 4);
    expect(await calls()).toBe(before);
  });

  it('counts the running pods that lack it, alike in status and in each command', async () => {
    const namespace = await cluster.namespace();
    const web = await cluster.api.create(withPodSpec(deployment(namespace, 'web', { replicas: 3 })));
    const hooked = withPodSpec(deployment(namespace, 'hooked'), {
      containers: [{ name: 'app', image, lifecycle: OWN }],
    });
    await cluster.api.create(node('only'));
    await cluster.markPodsReady(await cluster.api.create(hooked), { node: 'only' });
    const [first, second] = await cluster.markPodsReady(web, { node: 'only' });

    // Its template has a preStop that its running pod lacks.
    const db = await cluster.api.create(withPodSpec(statefulSet(namespace, 'db')));
    await cluster.markPodsReady(db, { node: 'only' });
    await cluster.api.patch(db, {
      spec: {
        updateStrategy: { type: 'OnDelete', rollingUpdate: null },
        template: { spec: hooked.spec.template.spec },
      },
    });

    const stdin = JSON.stringify(delayIn(namespace));
    const preview = await runChaperone(['preview', '--cluster', '-f', '-', '--kubeconfig', cluster.plane.kubeconfig], {
      stdin,
    });
    expect(preview.stdout).toContain('each new pod gets a shutdown delay of 5s; 3 running pods do not have it yet');

    const rule = await cluster.api.create(delayIn(namespace, { mode: 'Audit' }));
    const expectLacking = (count: number) =>
      eventually(async () => expect((await cluster.api.get(rule)).status?.podsWithoutShutdownDelay).toBe(count));
    await expectLacking(4);
    await cluster.waitReady(await cluster.api.patch(rule, { spec: { mode: 'Enforce' } }));
    await expectLacking(4);

    // A pod that its kubelet has evicted stays beside its replacement, and is not running.
    await cluster.api.patch(first, { status: { phase: 'Failed' } }, { subresource: 'status' });
    await expectLacking(3);
    const explained = await chaperone('explain', 'deployment/web', '-n', namespace, '-o', 'json');
    expect(JSON.parse(explained.stdout).shutdownDelay).toMatchObject({ state: 'on', seconds: 5, podsWithout: 2 });
    const old = await chaperone('explain', `pod/${second.metadata.name}`, '-n', namespace);
    expect(old.stdout).toContain("it has none; a pod's spec cannot change, and its replacement gets 5s");
    const { findings } = JSON.parse((await chaperone('upgrade-check', '-o', 'json')).stdout);
    expect(findings.filter(({ reason }: Json) => reason === 'NoShutdownDelay')).toMatchObject([
      {
        workload: `Deployment/${namespace}/web`,
        severity: 'warns',
        message: expect.stringContaining('2 running pods'),
      },
      { workload: `StatefulSet/${namespace}/db`, message: expect.stringContaining('1 running pod') },
    ]);

    await cluster.kubectl(['delete', 'pods', '-n', namespace, '-l', 'app in (web,db)', '--force']);
    await expectLacking(0);
    expect((await cluster.api.get(rule)).status.problems).toEqual([]);
    const undo = await chaperone('undo', '--dry-run');
    expect(undo.stdout).toMatch(/Running pods that keep their shutdown delay until they are replaced.*\n {2}Pod: \d+/);
  });
});

// The gate is locked from 1.34 on, so a newer API server has to act as 1.33.
const apiServerFlags = [
  '--feature-gates=PodLifecycleSleepAction=false',
  ...(KUBERNETES_MINOR >= 34 ? ['--emulated-version=1.33'] : []),
];

describeCluster('the shutdown delay where the sleep action is off', { apiServerFlags }, (cluster) => {
  it('lets pods be created, and says that they have no delay', async () => {
    const namespace = await cluster.namespace();
    const rule = await cluster.api.create(delayIn(namespace));
    await cluster.waitReady(rule);
    const pods = await cluster.podsOf(
      await cluster.api.create(withPodSpec(deployment(namespace, 'web', { replicas: 2 }))),
    );
    expect(pods.map(({ spec }) => spec.containers[0].lifecycle)).toEqual([undefined, undefined]);
    await eventually(async () =>
      expect((await cluster.api.get(rule)).status).toMatchObject({
        podsWithoutShutdownDelay: 2,
        problems: [{ reason: 'ShutdownDelayDropped' }],
      }),
    );
  });
});
