/** Which node an autoscaler would add for a pod that fits nowhere. A pool grows only if the facts show that it may. */
import type { V1Node } from '@kubernetes/client-node';
import { isMap, own, valueAt } from '../model/json.js';
import { memoized } from '../model/multimap.js';
import { typed, type KubeObject } from '../model/objects.js';
import { poolOf } from '../model/pools.js';
import { amountOf } from '../model/quantity.js';
import { settingsFrom } from '../model/settings.js';
import { AUTOSCALER_STATUS, isInGroup, nodeGroupsIn, type NodeGroup } from './autoscaler-status.js';
import type { Cluster } from './cluster.js';
import type { Node } from './members.js';
import { ZONE_LABEL } from './node.js';
import { KARPENTER_TAINT, NODE_POOL_LABEL, nodePoolOf } from './platforms.js';

const INSTANCE_TYPE_LABEL = 'node.kubernetes.io/instance-type';
const DEFAULT_SETTINGS = settingsFrom();

/** A NodePool of Karpenter's, or a node group of cluster-autoscaler's. */
interface Pool {
  readonly by: 'Karpenter' | 'cluster-autoscaler';
  /** By resource. The number of nodes is the resource `nodes`. */
  readonly limits: Map<string, number>;
  readonly models: Model[];
}

/** An existing node that serves as the pattern for new nodes of its pool, zone and size. */
interface Model {
  readonly pool: Pool;
  readonly node: Node;
  /** What one such node takes of each of the pool's limited resources. */
  readonly takes: ReadonlyMap<string, number>;
}

const autoscalers = new WeakMap<Cluster, Autoscalers>();

/** A drain is rehearsed for each node of the cluster, so the pools are worked out once and shared by all rehearsals. */
export function autoscalersOf(cluster: Cluster): Autoscalers {
  const known = autoscalers.get(cluster) ?? new Autoscalers(cluster);
  autoscalers.set(cluster, known);
  return known;
}

class Autoscalers {
  private readonly pools = new Map<KubeObject | NodeGroup, Pool>();
  private readonly models = new Map<string, Model>();
  private readonly modelsOfNodes = new WeakMap<Node, Model | undefined>();

  constructor(private readonly cluster: Cluster) {
    const groups = nodeGroupsIn(cluster.get(AUTOSCALER_STATUS), readAt(cluster));
    // Only real nodes are used as patterns. `cluster.get` does not find a node that a rehearsal has added.
    const nodes = [...cluster.nodes.values()].filter(({ name }) => cluster.get({ kind: 'Node', name }));
    for (const node of nodes) {
      const pool = this.poolOf(node, groups);
      if (pool === undefined) continue;
      const model = memoized(this.models, shapeOf(node), () => modelOf(node, pool));
      if (model.node === node) pool.models.push(model);
      this.modelsOfNodes.set(node, model);
      // The status says how many more nodes the group may get. Adding the existing nodes gives its total limit.
      if (pool.by === 'cluster-autoscaler') pool.limits.set('nodes', (pool.limits.get('nodes') ?? 0) + 1);
    }
  }

  /** Returns an existing node that an autoscaler would add a copy of now. `fits` tests the pod against such a copy. */
  siblingOfNewNode(fits: (sibling: Node) => boolean): Node | undefined {
    for (const pool of this.pools.values()) {
      const hasRoom = this.roomIn(pool);
      // Karpenter picks a zone and size that suit the pod, so one fitting model is enough. In cluster-autoscaler's node
      // groups the cloud picks, so the pod must fit every model.
      if (pool.by === 'Karpenter') {
        const model = pool.models.find((each) => hasRoom(each) && fits(each.node));
        if (model !== undefined) return model.node;
      } else if (pool.models[0] && pool.models.every((each) => hasRoom(each) && fits(each.node))) {
        return pool.models[0].node;
      }
    }
    return undefined;
  }

  isUnderClusterAutoscaler(node: Node): boolean {
    return this.modelsOfNodes.get(node)?.pool.by === 'cluster-autoscaler';
  }

  private poolOf(node: Node, groups: readonly NodeGroup[]): Pool | undefined {
    if (own(node.labels, NODE_POOL_LABEL) !== undefined) {
      const nodePool = nodePoolOf(node, this.cluster);
      if (nodePool === undefined || !isInUse(nodePool)) return undefined;
      return memoized(this.pools, nodePool, (): Pool => ({ by: 'Karpenter', limits: limitsOf(nodePool), models: [] }));
    }
    const group = groups.find((each) => isInGroup(node.object, each));
    const limits = new Map([['nodes', group?.room ?? 0]]);
    return group && memoized(this.pools, group, (): Pool => ({ by: 'cluster-autoscaler', limits, models: [] }));
  }

  private roomIn(pool: Pool): (model: Model) => boolean {
    const left = new Map(pool.limits);
    for (const node of left.size > 0 ? this.cluster.nodes.values() : []) {
      if (!this.modelsOfNodes.has(node)) this.modelsOfNodes.set(node, this.models.get(shapeOf(node)));
      const model = this.modelsOfNodes.get(node);
      // Karpenter does not count a node that it is replacing.
      if (model?.pool !== pool || node.isGone || node.closedBy === KARPENTER_TAINT) continue;
      for (const [resource, amount] of model.takes) left.set(resource, (left.get(resource) ?? 0) - amount);
    }
    return ({ takes }) => [...takes].every(([resource, amount]) => amount <= (left.get(resource) ?? 0));
  }
}

function shapeOf({ object, labels }: Node): string {
  const keys = [NODE_POOL_LABEL, ZONE_LABEL, INSTANCE_TYPE_LABEL];
  return [poolOf(object, DEFAULT_SETTINGS), ...keys.map((key) => own(labels, key))].join();
}

function modelOf(node: Node, pool: Pool): Model {
  const { capacity, allocatable } = typed<V1Node>(node.object).status ?? {};
  const amount = (resource: string): number =>
    resource === 'nodes' ? 1 : amountOf(resource, own(capacity ?? allocatable, resource) ?? 0);
  return { pool, node, takes: new Map([...pool.limits.keys()].map((resource) => [resource, amount(resource)])) };
}

/** Karpenter starts no node from a NodePool that is not Ready, as when its node class is broken. */
function isInUse(nodePool: KubeObject): boolean {
  const ready = typed<V1Node>(nodePool).status?.conditions?.find(({ type }) => type === 'Ready');
  return !nodePool.metadata.deletionTimestamp && (ready === undefined || ready.status === 'True');
}

/** A NodePool that sets `replicas` has a fixed number of nodes, so that number is its limit. */
function limitsOf(nodePool: KubeObject): Map<string, number> {
  const [limits, replicas] = [valueAt(nodePool, ['spec', 'limits']), valueAt(nodePool, ['spec', 'replicas'])];
  const all = { ...(isMap(limits) && limits), ...(typeof replicas === 'number' && { nodes: replicas }) };
  return new Map(Object.entries(all).map(([resource, quantity]) => [resource, amountOf(resource, quantity)]));
}

/** When the facts were read. They may come from an old file, so this is the time of the latest kubelet heartbeat. */
function readAt({ nodes, facts }: Cluster): number {
  const latest = [...nodes.values()]
    .flatMap(({ object }) => typed<V1Node>(object).status?.conditions ?? [])
    .reduce((time, { lastHeartbeatTime = '' }) => Math.max(time, Date.parse(lastHeartbeatTime) || 0), 0);
  return latest || facts.now;
}
