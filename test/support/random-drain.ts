/** A random namespace on two nodes of its own, and what real evictions do to the first of them. */
import type { Random } from '../../dev/soak/random.js';
import { deployment, eventually, pod, statefulSet, type Cluster, type Json, type Kubelet } from './cluster.js';

const LONG_AGO = '2020-01-01T00:00:00Z';
const NOT_READY = [{ type: 'Ready', status: 'False', lastTransitionTime: LONG_AGO }];
const AMOUNTS = [
  ...[0, 1, 1, 1, 2, 2, 3, '50%', '100%'].map((minAvailable) => ({ minAvailable })),
  ...[0, 1, 1, 1, 2, '50%', '100%'].map((maxUnavailable) => ({ maxUnavailable })),
];

const isReady = (pod: Json) =>
  pod.status.conditions?.some((each: Json) => each.type === 'Ready' && each.status === 'True');
const ownerKind = (pod: Json): string | undefined => pod.metadata.ownerReferences?.[0].kind;
const isPinned = (pod: Json) => 'kubernetes.io/hostname' in (pod.spec.nodeSelector ?? {});

export class RandomDrain {
  readonly node: string;
  private readonly spare: string;
  private namespace = '';
  /** The pods that each app should have. */
  private readonly replicas = new Map<string, number>();
  /** The status that the test gave to some pods, by UID. */
  private readonly broken = new Map<string, string>();
  private readonly evicted = new Set<string>();
  private open: string | undefined;

  constructor(
    private readonly name: string,
    private readonly random: Random,
    private readonly cluster: Cluster,
    private readonly kubelet: Kubelet,
  ) {
    [this.node, this.spare] = [`${name}-drained`, `${name}-spare`];
  }

  async build(): Promise<void> {
    const { random, cluster, name } = this;
    this.namespace = await cluster.namespace();
    for (const node of [this.node, this.spare]) await this.kubelet.addNode(node, { case: name });

    // The scheduler has one node at a time, so the seed decides where each pod runs.
    await this.openOnly(this.node);
    const elsewhere = new Map<Json, number>();
    for (const app of ['a', 'b'].slice(0, random.between(1, 2))) {
      const workload = random.pick([deployment, deployment, statefulSet])(this.namespace, app, {
        replicas: random.between(1, 2),
      });
      const pinned = random.oneIn(6);
      workload.spec.template.spec.nodeSelector = pinned ? { 'kubernetes.io/hostname': this.node } : { case: name };
      await cluster.api.create(workload);
      this.replicas.set(app, workload.spec.replicas);
      elsewhere.set(workload, pinned ? 0 : random.between(0, 2));
    }
    if (random.oneIn(5)) {
      const { metadata, spec } = deployment(this.namespace, 'agent');
      spec.template.spec.nodeSelector = { case: name };
      await cluster.api.create({
        apiVersion: 'apps/v1',
        kind: 'DaemonSet',
        metadata,
        spec: { ...spec, replicas: undefined },
      });
      this.replicas.set('agent', 2);
    }
    await this.settle();
    await this.openOnly(this.spare);
    for (const [workload, more] of elsewhere) {
      await cluster.api.patch(workload, { spec: { replicas: workload.spec.replicas + more } });
      this.replicas.set(workload.metadata.name, workload.spec.replicas + more);
    }
    const bare: Json[] = [];
    for (let count = random.pick([0, 0, 1, 2]); count > 0; count--) {
      const each = pod(this.namespace, `bare-${count}`, { labels: { app: random.pick(['a', 'bare']) } });
      each.spec.nodeName = random.pick([this.node, this.node, this.spare]);
      bare.push(await cluster.api.create(each));
    }
    await eventually(() =>
      bare.every(({ metadata }) => this.pods().some((each) => each.metadata.uid === metadata.uid)),
    );
    await this.settle();
    await this.breakPods();
    await this.addBudgets();
    await this.settle();
  }

  /** Evicts in the worst order, first while no replacement can start, and then while they can. */
  async drain(): Promise<string> {
    const rank = (pod: Json) => (!isReady(pod) ? 2 : ownerKind(pod) === undefined || isPinned(pod) ? 0 : 1);
    const left = this.pods()
      .filter((pod) => pod.spec.nodeName === this.node && ownerKind(pod) !== 'DaemonSet')
      .sort((a, b) => rank(a) - rank(b));
    const evictOne = async (): Promise<boolean> => {
      await this.settle();
      for (const [index, pod] of left.entries()) {
        const { status } = await this.cluster.evict(pod);
        if (![201, 429, 500].includes(status)) throw new Error(`an eviction got ${status}`);
        if (status !== 201) continue;
        this.evicted.add(left.splice(index, 1)[0].metadata.uid);
        return true;
      }
      return false;
    };
    for (const [verdict, open] of [
      ['Drains', undefined],
      ['Waits', this.spare],
    ] as const) {
      await this.openOnly(open);
      while (left.length > 0 && (await evictOne()));
      if (left.length === 0) return verdict;
    }
    return 'Blocked';
  }

  private pods(): Json[] {
    return this.kubelet.pods(this.namespace);
  }

  private async openOnly(open: string | undefined): Promise<void> {
    this.open = open;
    // The cordon comes first, so the scheduler never sees both nodes open.
    for (const name of [this.node, this.spare].sort((a, b) => Number(a === open) - Number(b === open)))
      await this.cluster.api.patch(
        { apiVersion: 'v1', kind: 'Node', metadata: { name } },
        { spec: { unschedulable: name !== open } },
      );
  }

  private async breakPods(): Promise<void> {
    const place = (pod: Json) =>
      `${pod.metadata.labels.app} ${ownerKind(pod)} ${pod.spec.nodeName} ${pod.metadata.name}`;
    for (const pod of this.pods().sort((a, b) => place(a).localeCompare(place(b)))) {
      if (!this.random.oneIn(5)) continue;
      const phase = this.random.pick(['Running', 'Running', 'Pending', ...(ownerKind(pod) ? [] : ['Succeeded'])]);
      this.broken.set(pod.metadata.uid, phase);
      await this.cluster.api.patch(pod, { status: { phase, conditions: NOT_READY } }, { subresource: 'status' });
    }
  }

  private async addBudgets(): Promise<void> {
    const { random, namespace } = this;
    const own = ['a', 'b', 'bare'].filter(() => !random.oneIn(4)).map((app) => ({ matchLabels: { app } }));
    const shared = random.pick([{}, { matchExpressions: [{ key: 'app', operator: 'In', values: ['a', 'b'] }] }]);
    const selectors = random.pick([own, own, own, own, [shared], [shared], [shared, undefined], [shared, ...own]]);
    for (const [index, selector] of selectors.entries()) {
      const unhealthyPodEvictionPolicy = random.oneIn(3) ? 'AlwaysAllow' : undefined;
      const spec = { ...random.pick(AMOUNTS), selector, unhealthyPodEvictionPolicy };
      await this.cluster.api.create({
        apiVersion: 'policy/v1',
        kind: 'PodDisruptionBudget',
        metadata: { namespace, name: `budget-${index}` },
        spec,
      });
    }
  }

  /** Waits until no controller, scheduler or kubelet has anything left to do. */
  private async settle(): Promise<void> {
    const isAtRest = (pod: Json): boolean => {
      const phase = this.broken.get(pod.metadata.uid);
      if (this.evicted.has(pod.metadata.uid)) return false;
      if (phase !== undefined) return pod.status.phase === phase && !isReady(pod);
      const hasNowhereToGo = this.open === undefined || (isPinned(pod) && this.open !== this.node);
      return isReady(pod) || (!pod.spec.nodeName && hasNowhereToGo);
    };
    await eventually(
      async () => {
        const pods = this.pods();
        const count = (app: string) => pods.filter((pod) => ownerKind(pod) && pod.metadata.labels.app === app).length;
        if (!pods.every(isAtRest) || [...this.replicas].some(([app, wanted]) => count(app) !== wanted)) return false;
        const budgets = await this.cluster.api.list('PodDisruptionBudget', { namespace: this.namespace });
        // A StatefulSet's new pod has the evicted one's name, and the controller can then count it as disrupted for
        // two minutes. The evicted pods are gone by now, so the test skips that wait.
        for (const budget of budgets.filter(({ status }) => status.disruptedPods))
          await this.cluster.api.patch(budget, { status: { disruptedPods: null } }, { subresource: 'status' });
        const behind = budgets.find((budget) => !isCounted(budget, pods));
        if (behind === undefined) return true;
        // When a pod has two budgets, a change to it has the controller count only one again. Any write prompts the other.
        await this.cluster.api.patch(behind, { metadata: { annotations: { prompted: String(Date.now()) } } });
        throw new Error(`a budget has not caught up: ${JSON.stringify([behind.spec, behind.status])}`);
      },
      { what: `${this.name} to settle`, timeoutMs: 40_000 },
    );
  }
}

function isCounted({ spec, status }: Json, pods: Json[]): boolean {
  const apps =
    spec.selector?.matchExpressions?.[0].values ?? (spec.selector?.matchLabels && [spec.selector.matchLabels.app]);
  const selected = pods.filter((pod) => spec.selector && (apps?.includes(pod.metadata.labels.app) ?? true));
  const expected = typeof spec.minAvailable === 'number' ? selected : selected.filter(ownerKind);
  if (status.conditions?.[0].reason === 'SyncFailed') return true;
  return (
    status.observedGeneration === 1 &&
    status.disruptedPods === undefined &&
    status.expectedPods === expected.length &&
    status.currentHealthy === selected.filter(isReady).length
  );
}
