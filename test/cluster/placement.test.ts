/**
 * Builds random clusters, each with 60 pods that have no node. For each pod it compares the nodes that pass the
 * filters, and the victims of a preemption, with the real kube-scheduler's. An extender on loopback records those and
 * lets no pod through. A dry run of the pod's CREATE judges the quotas.
 */
import { afterEach, beforeAll, expect, it } from 'vitest';
import { Cluster } from '../../src/drain/cluster.js';
import { factsOf } from '../../src/drain/facts.js';
import type { Pod } from '../../src/drain/members.js';
import { preemptionsFor } from '../../src/drain/placement/preemption.js';
import { bodyOf, configMap, describeCluster, eventually, type Json } from '../support/cluster.js';
import { CLASSES, IS_OLDER_SCHEDULER, RandomPlacement } from '../support/random-placement.js';
import { judgeWaitingPods } from '../support/real-scheduler.js';

const SEED = Number(process.env.PLACEMENT_SEED ?? 1);
const CLUSTERS = Number(process.env.PLACEMENT_CLUSTERS ?? 12);
/** The numbers of the only clusters to build, such as `3,17`. */
const ONLY = process.env.PLACEMENT_ONLY?.split(',').map(Number);
const WAITING_PODS = 60;
const KINDS = ['Namespace', 'Node', 'CSINode', 'Pod', 'PersistentVolume', 'PersistentVolumeClaim', 'ResourceQuota'];
const options = {
  chaperone: false,
  audit: false,
  apiServerFlags: ['--disable-admission-plugins=TaintNodesByCondition,ServiceAccount'],
};

describeCluster('placement', options, (cluster) => {
  const createAll = (objects: Json[]): Promise<Json[]> => Promise.all(objects.map((each) => cluster.api.create(each)));
  const listAll = async (): Promise<Json[]> => (await Promise.all(KINDS.map((kind) => cluster.api.list(kind)))).flat();
  let drawn: RandomPlacement;

  beforeAll(() => createAll(CLASSES));
  afterEach(async () => {
    for (const path of [...drawn.namespaces.map((name) => `namespaces/${name}/pods`), 'nodes'])
      bodyOf(await cluster.api.raw.send('DELETE', `/api/v1/${path}`, { gracePeriodSeconds: 0 }));
    bodyOf(await cluster.api.raw.send('DELETE', '/apis/storage.k8s.io/v1/csinodes'));
  });

  async function build(): Promise<void> {
    const { api } = cluster;
    const { random, namespaces, nodes } = drawn;
    await createAll(namespaces.map((name) => drawn.namespace(name)));
    await createAll([...nodes.map((name) => drawn.node(name)), ...namespaces.flatMap((name) => drawn.storage(name))]);
    await createAll(nodes.filter(() => !random.oneIn(6)).map((name) => drawn.csiNode(name)));
    const length = nodes.length * random.between(1, 4);
    const placed = await createAll(Array.from({ length }, (_, index) => drawn.pod(`old-${index}`, random.pick(nodes))));
    await Promise.all(
      placed.map(async (pod, index) => {
        const phase = random.oneIn(8) ? random.pick(['Succeeded', 'Failed']) : 'Running';
        // The model does not know when a terminating pod started, so it could not choose between two of them as victims.
        const isFirstOnNode = placed.find(({ spec }) => spec.nodeName === pod.spec.nodeName) === pod;
        const [isTerminating, isShrinking] = [isFirstOnNode && random.oneIn(2), random.oneIn(8) && !IS_OLDER_SCHEDULER];
        // Until the kubelet has resized a container, it holds the larger amount. 1.30 does not resize by default.
        const resources = { requests: { cpu: '1500m' } };
        const containerStatuses = isShrinking ? [{ name: 'app-0', image: 'app', resources }] : undefined;
        const startTime = new Date(Date.UTC(2025, 0, 1) - index * 1000).toISOString();
        const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: startTime }];
        await api.patch(
          pod,
          { status: { phase, startTime, conditions, containerStatuses } },
          { subresource: 'status' },
        );
        if (isTerminating) await api.delete(pod, { gracePeriodSeconds: 3600 });
      }),
    );
    await createAll(Array.from({ length: WAITING_PODS }, (_, index) => drawn.pod(`new-${index}`)));
  }

  function modelOf(objects: Json[]): { model: Cluster; podOf: (pod: Json) => Pod } {
    const model = new Cluster(factsOf(objects, Date.now()));
    const pods = [...model.pods];
    return { model, podOf: ({ metadata }) => pods.find(({ name }) => name === metadata.name) as Pod };
  }

  async function compareWithScheduler(): Promise<void> {
    const objects = await listAll();
    const { model, podOf } = modelOf(objects);
    const judgementOf = await judgeWaitingPods(cluster.plane);
    const nameOf = (uid: string): string => objects.find(({ metadata }) => metadata.uid === uid).metadata.name;
    for (const object of objects.filter(({ kind, spec }) => kind === 'Pod' && !spec.nodeName)) {
      const [pod, real] = [podOf(object), judgementOf(object)];
      const about = JSON.stringify([pod.name, pod.traits]);
      const feasible = model.scheduler.feasibleNodes(pod).map(({ name }) => name);
      expect.soft(feasible.sort(), about).toEqual(real.feasible);
      if (feasible.length > 0) continue;
      const ours = [...preemptionsFor(pod, model)].map(({ node, victims }) => [
        node.name,
        victims.map(({ name }) => name).sort(),
      ]);
      const theirs = Object.entries(real.victims).map(([node, uids]) => [node, uids.map(nameOf).sort()]);
      // The scheduler's dry run subtracts a terminating victim from a spread that never counted it. The room that it
      // then sees is not there once the victim has gone, so the model does not copy that.
      const isMisjudged = (name: unknown): boolean =>
        pod.traits.constraints.spread.length > 0 &&
        [...model.pods].some(({ node, state }) => node === name && state === 'Terminating');
      const [found, expected] = [ours, theirs].map((each) =>
        Object.fromEntries(each.filter(([name]) => !isMisjudged(name))),
      );
      expect.soft(found, `victims of ${about}`).toEqual(expected);
    }
  }

  /** The API server learns of quotas in order, so once it enforces a last one it knows the usage of all the others. */
  async function addQuotas(): Promise<void> {
    const { api } = cluster;
    const quotas = await createAll(
      drawn.namespaces.flatMap((namespace) => ['one', 'two'].map((name) => drawn.quota(namespace, name))),
    );
    for (const quota of quotas) await eventually(async () => (await api.get(quota)).status.hard !== undefined);
    const [namespace = ''] = drawn.namespaces;
    await api.create({
      ...quotas[0],
      metadata: { namespace, name: 'last' },
      spec: { hard: { configmaps: '0' } },
      status: {},
    });
    await eventually(async () => (await api.raw.create(configMap(namespace, 'any'), { dryRun: true })).status === 403);
  }

  /** Asks whether one more pod like each waiting pod could be created. */
  async function compareWithQuotas(): Promise<void> {
    await addQuotas();
    const objects = await listAll();
    const { model, podOf } = modelOf(objects);
    const { quotas } = model.scheduler;
    for (const object of objects.filter(({ kind, spec }) => kind === 'Pod' && !spec.nodeName)) {
      const { namespace, labels } = object.metadata;
      const copy = { ...object, metadata: { namespace, labels, name: 'copy' }, spec: drawnSpecOf(object) };
      const { status, body } = await cluster.api.raw.create(copy, { dryRun: true });
      const pod = podOf(object);
      const why = quotas.whyUnstated(pod) ?? quotas.whyExceeded(pod);
      const scoped = objects.filter(
        ({ kind, metadata }) => kind === 'ResourceQuota' && metadata.namespace === namespace,
      );
      const about = JSON.stringify([
        why,
        body.message,
        scoped.map(({ spec, status }) => [spec, status.used]),
        pod.traits,
      ]);
      expect.soft(why === undefined ? 201 : 403, about).toBe(status);
    }
  }

  it.each(ONLY ?? [...Array(CLUSTERS).keys()])(
    'agrees with the scheduler and with quotas in random cluster %i',
    async (index) => {
      drawn = new RandomPlacement(SEED, index);
      await build();
      await compareWithScheduler();
      await compareWithQuotas();
    },
  );
});

/** The API server has merged `matchLabelKeys` into the selectors of a stored pod, and refuses a new pod that has both. */
function drawnSpecOf({ spec }: Json): Json {
  return JSON.parse(JSON.stringify(spec, (key, value) => (/^(mis)?matchLabelKeys$/.test(key) ? undefined : value)));
}
