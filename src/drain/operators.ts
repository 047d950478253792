/**
 * Some operators keep a budget that allows no eviction on purpose, and lift it once they have made a pod safe to evict.
 * Each entry of `OPERATORS` follows that operator's source code, with its default labels and settings.
 */
import { own } from '../model/json.js';
import { nameOf } from '../model/keys.js';
import { kindOf } from '../model/kinds.js';
import type { KubeObject, StringMap } from '../model/objects.js';
import { budgetSelectorOf } from './budget.js';
import type { Cluster } from './cluster.js';
import { isInstanceManager } from './instance-manager.js';
import { longhornRuling } from './longhorn.js';
import type { Budget, Pod } from './members.js';
import { CORDON_TAINT, tolerates } from './node.js';
import { isLive } from './pod.js';
import { blocks, lifts, NEEDS_CORDON, notKnown, type Ruling } from './ruling.js';
import type { Share } from './shares.js';
import { hasDrainCleaner } from './webhooks.js';

/** What an operator does for one pod of a drain. */
export interface PodRuling extends Ruling {
  /** The pod that takes over this one's role, and with it its labels and budgets. */
  readonly successor?: Pod | undefined;
  /** Another pod that the operator deletes first. */
  readonly deletes?: Pod | undefined;
}

interface Operator {
  readonly name: string;
  /** Recognises the operator's budget by the labels that it selects or by its owners' kinds. Not all have an owner. */
  keeps(selected: StringMap, owners: readonly string[]): boolean;
  /** What the operator does when every pod is Ready. `hasReplica` is true if the workload has more than one pod. */
  atFullHealth(hasReplica: boolean): Ruling;
  inDrain(pod: Pod, budget: Budget, cluster: Cluster): PodRuling | undefined;
}

const SWITCHES_OVER = 'switches over to a replica once the node is cordoned';
const ONE_INSTANCE = blocks(
  'has no replica to switch over to',
  "raise the Cluster's instances, or accept the outage and set enablePDB: false in it",
);
const NO_READY_REPLICA = blocks(
  'has no Ready replica to switch over to on a node that is not cordoned',
  'get a replica Ready on a node that is not being drained',
);
const RESTARTS_ONLY_POD = lifts('deletes the only pod once the node is cordoned');
const CRITICAL_OPERATION = blocks(
  'holds the pods during a bootstrap or a major version upgrade',
  'wait until the pods have lost the label critical-operation',
);
const NOT_GREEN = blocks(
  'allows no eviction while Elasticsearch is not green, or has only one master, data or ingest node',
  'get the Elasticsearch cluster green, with more than one node in each role',
);
const CEPH_RECOVERS = 'holds the OSDs of other failure domains until Ceph has recovered from the last drain';

/** Only a rehearsal reads the webhooks and volumes that decide for some operators, so other callers say what is left open. */
function liftsOnlyIf(action: string, condition: string): Ruling {
  return lifts(`${action} only if ${condition}; that was not checked: run chaperone drain-check`);
}

const OPERATORS: readonly Operator[] = [
  {
    name: 'CloudNativePG',
    keeps: (selected) => cloudNativePgRole(selected) === 'primary',
    atFullHealth: (hasReplica) => (hasReplica ? lifts(SWITCHES_OVER) : ONE_INSTANCE),
    inDrain(pod, budget, cluster) {
      const replicas = replicasBeside(pod, budget);
      if (replicas.length === 0) return ONE_INSTANCE;
      const late = replicas.find(({ state, node }) => state !== 'Ready' || node === pod.node);
      if (late === undefined) return switchOver(replicas, cluster);
      const why = `switches over only once every replica is Ready on another node, and ${late.name} ${late.stuck ?? 'is not'}`;
      return blocks(why, 'get every instance Ready on a node that is not being drained');
    },
  },
  {
    name: "Zalando's Postgres operator",
    keeps: (selected) => ['master', 'primary'].includes(own(selected, 'spilo-role') ?? ''),
    atFullHealth: (hasReplica) => (hasReplica ? lifts(SWITCHES_OVER) : RESTARTS_ONLY_POD),
    inDrain(pod, budget, cluster) {
      if (cluster.nodeOf(pod)?.closedBy !== CORDON_TAINT) return NEEDS_CORDON;
      const replicas = replicasBeside(pod, budget);
      if (replicas.length === 0) return RESTARTS_ONLY_POD;
      const ruling = switchOver(replicas, cluster);
      // If the replica's node is cordoned too, the operator moves the replica first.
      const deletes = replicas.find(
        ({ state, traits }) => state === 'Ready' && !tolerates(traits.constraints.tolerations, CORDON_TAINT),
      );
      return ruling.state === 'blocks' && deletes ? { ...lifts(SWITCHES_OVER), deletes } : ruling;
    },
  },
  {
    name: "Zalando's Postgres operator",
    keeps: (selected) => own(selected, 'application') === 'spilo' && own(selected, 'critical-operation') === 'true',
    atFullHealth: () => lifts(CRITICAL_OPERATION.why),
    inDrain: () => CRITICAL_OPERATION,
  },
  {
    name: 'Strimzi',
    keeps: isKafka,
    atFullHealth: () => liftsOnlyIf('rolls the pod in a drain', 'its Drain Cleaner is installed'),
    inDrain(pod, budget, cluster) {
      // Strimzi restarts no broker while that would leave a partition short of replicas. If a broker is already down,
      // that broker is the cause to report.
      if (budget.stuck.size > 0) return undefined;
      return hasDrainCleaner(pod, cluster)
        ? lifts('rolls the pod when its Drain Cleaner asks')
        : blocks(
            'rolls a pod only when its Drain Cleaner asks, which is not installed for this namespace',
            "install Strimzi's Drain Cleaner, or set maxUnavailable: 1 in the Kafka's podDisruptionBudget template",
          );
    },
  },
  {
    name: 'ECK',
    keeps: (_, owners) => owners.includes('Elasticsearch.elasticsearch.k8s.elastic.co'),
    atFullHealth: () => NOT_GREEN,
    inDrain: (_, budget) => (budget.stuck.size > 0 ? undefined : NOT_GREEN),
  },
  {
    name: 'Longhorn',
    keeps: isInstanceManager,
    atFullHealth: () =>
      liftsOnlyIf('deletes it in a drain', "the node's volumes can be detached and have healthy replicas elsewhere"),
    inDrain: (pod, _, cluster) => longhornRuling(pod, cluster),
  },
  {
    name: 'Rook',
    keeps: (selected, owners) =>
      owners.includes(CEPH_CLUSTER) && Object.keys(selected).some((key) => key.startsWith('topology-location-')),
    atFullHealth: () => lifts(CEPH_RECOVERS),
    inDrain: () => blocks(CEPH_RECOVERS, 'bring back the OSDs that are down, and wait until Ceph is clean'),
  },
  {
    name: 'Rook',
    keeps: (_, owners) => owners.includes(CEPH_CLUSTER),
    atFullHealth: () => blocks('allows no eviction with so few pods', 'raise their count in the CephCluster'),
    inDrain(pod, budget) {
      if (own(pod.traits.labels, 'app') !== 'rook-ceph-osd') return undefined;
      // Rook frees one failure domain at a time. That is normally a node or more, so a node's OSDs are in the same one.
      return [...budget.stuck].every(({ node, movesFrom }) => (node ?? movesFrom) === pod.node)
        ? lifts("frees the other OSDs of the node's failure domain once the first is down")
        : blocks(
            'frees one failure domain at a time, and an OSD of another node is down',
            'bring that OSD back, and drain one node at a time',
          );
    },
  },
];

const CEPH_CLUSTER = 'CephCluster.ceph.rook.io';

function cloudNativePgRole(selected: StringMap): string | undefined {
  return own(selected, 'cnpg.io/cluster') && (own(selected, 'cnpg.io/instanceRole') ?? own(selected, 'role'));
}

/** The pods that Strimzi's Drain Cleaner acts on. */
export function isKafka(labels: StringMap | undefined): boolean {
  return (
    own(labels, 'strimzi.io/kind') === 'Kafka' && /-(?:kafka|zookeeper)$/.test(own(labels, 'strimzi.io/name') ?? '')
  );
}

function replicasBeside({ workload }: Pod, budget: Budget): Pod[] {
  return [...(workload?.pods ?? [])].filter((other) => isLive(other) && !other.budgets.includes(budget));
}

function switchOver(replicas: readonly Pod[], cluster: Cluster): PodRuling {
  const successor = replicas.find((pod) => pod.state === 'Ready' && cluster.nodeOf(pod)?.closedBy === undefined);
  return successor ? { ...lifts(SWITCHES_OVER), successor } : NO_READY_REPLICA;
}

function selectedBy(budget: KubeObject): StringMap {
  return budgetSelectorOf(budget)?.matchLabels ?? {};
}

function knownOperatorOf(budget: KubeObject): Operator | undefined {
  const [selected, owners] = [selectedBy(budget), (budget.metadata.ownerReferences ?? []).map(kindOf)];
  return OPERATORS.find((operator) => operator.keeps(selected, owners));
}

/** Names who manages a budget that is not Chaperone's: its owner, or else an operator in `OPERATORS`. */
export function keeperOf(budget: KubeObject): string | undefined {
  const [owner] = budget.metadata.ownerReferences ?? [];
  return owner ? nameOf(owner) : knownOperatorOf(budget)?.name;
}

/**
 * An evicted CloudNativePG instance comes back as a replica. The replicas' budget therefore selects every replacement,
 * although it does not select the primary.
 */
export function selectsReturningPods(budget: KubeObject): boolean {
  return cloudNativePgRole(selectedBy(budget)) === 'replica';
}

function keptBy<Kind extends Ruling>({ name }: Operator, ruling: Kind): Kind {
  return { ...ruling, why: `is kept by ${name}, which ${ruling.why}` };
}

/**
 * `isOnRole` is true if the budget selects some of a workload's pods by a label that a new pod lacks, such as `role`.
 */
function unknownOperatorRuling(budget: KubeObject, isOnRole: boolean): Ruling | undefined {
  const keeper = keeperOf(budget);
  if (keeper !== undefined) return notKnown(`is kept by ${keeper}, whose operator may lift it`);
  return isOnRole
    ? notKnown('selects a label that only some of the pods have, which an operator may move to another')
    : undefined;
}

/** For a budget of a user's that allows nothing although every pod is Ready. Undefined if no operator keeps it. */
export function rulingAtFullHealth(budget: KubeObject, shares: readonly Share[]): Ruling | undefined {
  const operator = knownOperatorOf(budget);
  const hasReplica = shares.some(({ isPart, replicas }) => isPart || replicas > 1);
  if (operator !== undefined) return keptBy(operator, operator.atFullHealth(hasReplica));
  return unknownOperatorRuling(
    budget,
    shares.some(({ isOnRole }) => isOnRole),
  );
}

/**
 * What the budget's operator does for a pod whose eviction is otherwise refused for good. Undefined if no operator
 * manages the budget, or if the refusal has another cause, such as a pod that is down.
 */
export function operatorRuling(pod: Pod, budget: Budget, cluster: Cluster): PodRuling | undefined {
  if (budget.isCompanion || pod.state !== 'Ready') return undefined;
  const operator = knownOperatorOf(budget.object);
  if (operator !== undefined) {
    const ruling = operator.inDrain(pod, budget, cluster);
    return ruling && keptBy(operator, ruling);
  }
  if (budget.stuck.size > 0) return undefined;
  const isOnRole = budget.shares().some((share) => share.isOnRole);
  const ruling = unknownOperatorRuling(budget.object, isOnRole);
  // The role is assumed to move to another pod, so an upgrade meets the same budget again on that pod's node.
  const successor = isOnRole ? switchOver(replicasBeside(pod, budget), cluster).successor : undefined;
  return ruling && { ...ruling, successor };
}
