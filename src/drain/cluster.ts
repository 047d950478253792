/**
 * The model of a cluster, which links each pod to its node, its workload and its budgets. A rehearsal changes the model
 * inside `tryOut`, which undoes every change afterwards, so one `Cluster` serves any number of rehearsals.
 */
import { byName, keyOf, keyOfObject, type ObjectRef } from '../model/keys.js';
import { kindOf, type KindId } from '../model/kinds.js';
import { memoized } from '../model/multimap.js';
import type { KubeObject, OwnerReference } from '../model/objects.js';
import { PodSelectors } from '../model/selector-index.js';
import { budgetSelectorOf, PDB_KIND, type BudgetSpec } from './budget.js';
import { CSI_NODE, volumeLimitsIn, type VolumeCounts } from './csi.js';
import type { DrainFacts } from './facts.js';
import { isInstanceManager } from './instance-manager.js';
import { Budget, Node, podOf, Workload, type Links, type Pod } from './members.js';
import { nodeLike, poolKeysAmong, type Taint } from './node.js';
import { Scheduler } from './placement/scheduler.js';
import { isLive, type PodFacts } from './pod.js';
import { declaredReplicas, isReplica, NO_CUSTOM_KINDS, ownershipOf, type Owner, type Scale } from './workload.js';

const LISTED_CONTROLLERS: readonly KindId[] = ['ReplicaSet', 'Deployment', 'StatefulSet', 'DaemonSet'];

type Changes = Partial<Pick<Pod, 'node' | 'state' | 'stuck' | 'note' | 'traits' | 'budgets'>>;

export class Cluster {
  readonly nodes = new Map<string, Node>();
  readonly workloads = new Map<string, Workload>();
  readonly scheduler: Scheduler;
  readonly lowestPriority: number;
  /** The namespaces that have a LimitRange, which may give pods default requests and limits. */
  readonly limitedNamespaces: ReadonlySet<string | undefined>;
  /** False if nodes or pods could not be read, so that nothing can be said of where a pod fits. */
  readonly knowsRoom: boolean;
  readonly pods = new Set<Pod>();
  private readonly poolKeysOf: ReturnType<typeof poolKeysAmong>;
  private readonly objects = new Map<string, KubeObject>();
  private readonly controllers = new Map<string, Pick<Pod, 'workload' | 'scale'>>();
  private readonly scales = new Map<string, Scale>();
  /** The functions that undo the changes made in the current `tryOut`. */
  private journal: (() => void)[] | undefined;

  constructor(readonly facts: DrainFacts) {
    for (const object of facts.objects) this.objects.set(keyOfObject(object), object);
    const ofKind = (kind: KindId): KubeObject[] =>
      [...this.objects.values()].filter((object) => kindOf(object) === kind);
    this.scheduler = new Scheduler(facts, (ref) => this.get(ref));
    this.lowestPriority = facts.pods.reduce(
      (least, { traits }) => Math.min(least, traits.constraints.priority),
      Infinity,
    );
    this.limitedNamespaces = new Set(ofKind('LimitRange').map(({ metadata }) => metadata.namespace));
    this.knowsRoom = !facts.unread.has('Node') && !facts.unread.has('Pod');
    this.poolKeysOf = poolKeysAmong(ofKind('Node'));
    for (const object of ofKind('Node').sort(byName))
      this.addNode(object, volumeLimitsIn(this.get({ kind: CSI_NODE, name: object.metadata.name ?? '' })));

    const budgets = ofKind(PDB_KIND).map((object) => new Budget(object));
    const index = new PodSelectors(
      budgets.flatMap((item) => {
        const selector = budgetSelectorOf(item.object);
        return selector ? [{ item, namespace: item.object.metadata.namespace ?? '', selector }] : [];
      }),
    );
    // The pods of a workload share one `traits` object, so their controller and budgets are looked up only once.
    const joined = new Map<PodFacts['traits'], Links>();
    for (const pod of facts.pods) {
      const { namespace, traits } = pod;
      const join = (): Links => ({ ...this.controllerOf(pod), budgets: index.selecting(namespace, traits.labels) });
      this.link(podOf(pod, memoized(joined, traits, join)));
    }
    for (const budget of budgets) budget.noteUnexplainedFailure();
    for (const node of this.nodes.values())
      node.daemons = [...node.pods].filter((pod) => isLive(pod) && this.staysOnNode(pod));
  }

  get(ref: ObjectRef): KubeObject | undefined {
    return this.objects.get(keyOf(ref));
  }

  has(pod: Pod): boolean {
    return this.pods.has(pod);
  }

  nodeOf({ node }: Pod): Node | undefined {
    return node === undefined ? undefined : this.nodes.get(node);
  }

  /**
   * Whether a drain leaves the pod where it is, as it does a mirror pod or a DaemonSet's. kubectl takes any controller
   * of the kind `DaemonSet` for an apps/v1 one, and with `--force` evicts the pod if it finds none of that name.
   */
  staysOnNode({ traits: { controller, isMirror, labels }, namespace, state }: Pod): boolean {
    if (isInstanceManager(labels)) return true;
    if (controller?.kind !== 'DaemonSet' || state === 'Finished') return isMirror;
    return !!this.get({ kind: 'DaemonSet', namespace, name: controller.name }) || this.facts.unread.has('DaemonSet');
  }

  tryOut<T>(question: () => T): T {
    const outer = this.journal;
    const journal: (() => void)[] = (this.journal = []);
    try {
      return question();
    } finally {
      for (const undo of journal.reverse()) undo();
      this.journal = outer;
    }
  }

  add(pod: Pod): void {
    this.link(pod);
    this.journal?.push(() => this.unlink(pod));
  }

  remove(pod: Pod): void {
    this.unlink(pod);
    this.journal?.push(() => this.link(pod));
  }

  update(pod: Pod, changes: Changes): void {
    const { node, state, stuck, note, traits, budgets } = pod;
    const assign = (values: Changes): void => {
      this.unlink(pod);
      this.link(Object.assign(pod, values));
    };
    assign(changes);
    this.journal?.push(() => assign({ node, state, stuck, note, traits, budgets }));
  }

  /** Models a database's switchover. The pods really swap a role label, which is assumed to matter only to budgets. */
  swapRoles(a: Pod, b: Pod): void {
    const { budgets } = a;
    this.update(a, { budgets: b.budgets });
    this.update(b, { budgets });
  }

  /** Adds a copy of the node, with a new hostname and the same DaemonSet pods and volume limits. */
  addNodeLike(sibling: Node): Node {
    const object = nodeLike(sibling.object, `new-node-${this.nodes.size}`, this.poolKeysOf(sibling.object));
    const node = this.addNode(object, sibling.volumeLimits);
    node.daemons = sibling.daemons;
    for (const pod of sibling.daemons) this.add(podOf({ ...pod, node: node.name }, pod));
    return node;
  }

  /** The caller must have removed the node's pods first. */
  removeNode(node: Node): void {
    const setGone = (isGone: boolean): void => {
      node.isGone = isGone;
      this.scheduler.countNode(node, isGone ? -1 : 1);
    };
    setGone(true);
    this.journal?.push(() => setGone(false));
  }

  /** Cordons or taints the node. With no taint, it opens the node again. */
  close(node: Node, taint: Taint | undefined): void {
    const before = node.closedBy;
    const assign = (closedBy: Taint | undefined): void => {
      for (const pod of node.pods) this.scheduler.countPod(pod, node, -1);
      this.scheduler.countNode(node, -1);
      node.closedBy = closedBy;
      this.scheduler.countNode(node, 1);
      for (const pod of node.pods) this.scheduler.countPod(pod, node, 1);
    };
    if (taint === before) return;
    assign(taint);
    this.journal?.push(() => assign(before));
  }

  /** An undefined spec deletes the budget. */
  changeBudget(budget: Budget, spec: BudgetSpec | undefined): void {
    const before = budget.spec;
    budget.spec = spec;
    this.journal?.push(() => (budget.spec = before));
  }

  private addNode(object: KubeObject, volumeLimits: VolumeCounts | undefined): Node {
    const node = new Node(object, volumeLimits);
    this.nodes.set(node.name, node);
    this.scheduler.candidates.push(node);
    this.scheduler.countNode(node, 1);
    this.journal?.push(() => {
      this.scheduler.countNode(node, -1);
      this.scheduler.candidates.pop();
      this.nodes.delete(node.name);
    });
    return node;
  }

  private link(pod: Pod): void {
    this.count(pod, 'add');
  }

  private unlink(pod: Pod): void {
    this.count(pod, 'delete');
  }

  private count(pod: Pod, change: 'add' | 'delete'): void {
    const [node, step] = [this.nodeOf(pod), change === 'add' ? 1 : -1];
    this.pods[change](pod);
    node?.pods[change](pod);
    pod.workload?.[change](pod);
    for (const budget of pod.budgets) budget[change](pod);
    if (node !== undefined) this.scheduler.countPod(pod, node, step);
    if (!pod.isForeseen || pod.state !== 'Pending') this.scheduler.quotas.countPod(pod, step);
  }

  private controllerOf({ namespace, traits: { controller, labels } }: PodFacts): Pick<Pod, 'workload' | 'scale'> {
    if (controller === undefined) return { workload: undefined, scale: undefined };
    const hasReplicas = isReplica(controller, labels);
    const id = `${namespace} ${controller.uid} ${hasReplicas}`;
    const known = this.controllers.get(id);
    if (known !== undefined) return known;

    const ownerOf = (reference: OwnerReference): Owner => this.ownerOf(reference, namespace);
    const ownership = ownershipOf(controller, { ...NO_CUSTOM_KINDS, ownerOf });
    const { reference, workload: owner } = ownership;
    const kind = kindOf(reference);
    const workload = memoized(this.workloads, `${namespace} ${reference.uid} ${hasReplicas}`, () => {
      const object = owner.state === 'found' && hasReplicas ? owner.object : undefined;
      const isGone = owner.state === 'absent' || (owner.state === 'found' && !!owner.object.metadata.deletionTimestamp);
      const replicas = object && declaredReplicas(object, NO_CUSTOM_KINDS);
      const key = keyOf({ kind, namespace, name: reference.name });
      return new Workload({ key, kind, object, isGone, replicas, hasReplicas });
    });
    // A budget counts a Deployment's replicas once, however many ReplicaSets its pods are in.
    const scale = memoized(this.scales, (kind === 'Deployment' ? reference : controller).uid, () => ownership.scale);
    return memoized(this.controllers, id, () => ({ workload, scale }));
  }

  private ownerOf(reference: OwnerReference, namespace: string): Owner {
    const kind = kindOf(reference);
    const object = this.get({ kind, namespace, name: reference.name });
    if (object !== undefined && object.metadata.uid === reference.uid) return { state: 'found', object };
    return { state: LISTED_CONTROLLERS.includes(kind) && !this.facts.unread.has(kind) ? 'absent' : 'unknown' };
  }
}
