/** What a pod asks of the scheduler and of quotas. */
import type {
  V1Container,
  V1ContainerStatus,
  V1NodeSelector,
  V1Pod,
  V1PodAffinity,
  V1PodAffinityTerm,
  V1PodSpec,
} from '@kubernetes/client-node';
import { own } from '../model/json.js';
import { controllerOf, typed, type KubeObject, type Raw, type StringMap } from '../model/objects.js';
import { amountOf } from '../model/quantity.js';
import { readSelector, type LabelSelector, type Requirement } from '../model/selector.js';
import type { Toleration } from './node.js';

/** Amounts by the name of the resource. cpu is in millicores. */
export type Amounts = Readonly<Record<string, number>>;

export interface HostPort {
  readonly port: number;
  readonly protocol: string;
  readonly address: string;
}

export interface AffinityTerm {
  readonly topologyKey: string;
  /** A term with no selector matches no pod. */
  readonly selector: LabelSelector | undefined;
  readonly namespaces: readonly string[] | undefined;
  readonly namespaceSelector: LabelSelector | undefined;
}

/** A topology spread constraint with `DoNotSchedule`. The others only change scores. */
export interface HardSpread {
  readonly topologyKey: string;
  readonly selector: LabelSelector | undefined;
  readonly maxSkew: number;
  readonly minDomains: number;
  readonly honorsNodeAffinity: boolean;
  readonly honorsTaints: boolean;
}

export interface Constraints {
  readonly nodeSelector: StringMap | undefined;
  readonly nodeAffinity: Raw<V1NodeSelector> | undefined;
  readonly tolerations: readonly Toleration[];
  readonly requests: Amounts;
  readonly limits: Amounts;
  /** Which of the cpu and memory requests and limits some container does not set, such as `limits.memory`. */
  readonly unset: readonly string[];
  readonly hostPorts: readonly HostPort[];
  readonly affinity: readonly AffinityTerm[];
  readonly antiAffinity: readonly AffinityTerm[];
  readonly spread: readonly HardSpread[];
  readonly priority: number;
  readonly priorityClassName: string | undefined;
  readonly mayPreempt: boolean;
  readonly hasDeadline: boolean;
  readonly isBestEffort: boolean;
  /** Some term of its pod affinity or anti-affinity, even a preferred one, looks into other namespaces. */
  readonly crossesNamespaces: boolean;
  /** Why the pod's placement cannot be predicted, such as a custom scheduler. */
  readonly notJudged: string | undefined;
}

type Spec = Raw<V1PodSpec>;
type Statuses = readonly Raw<V1ContainerStatus>[];
type Side = 'requests' | 'limits';

export function constraintsOf(pod: KubeObject): Constraints {
  const { spec = {}, status } = typed<V1Pod>(pod);
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity ?? {};
  // Each pod of a DaemonSet has a node affinity for its own node. Such pods never move, so the affinity is dropped,
  // which lets them all share one `Constraints` object.
  const isDaemon = controllerOf(pod)?.kind === 'DaemonSet';
  return {
    nodeSelector: spec.nodeSelector as StringMap | undefined,
    nodeAffinity: isDaemon ? undefined : nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    tolerations: spec.tolerations ?? [],
    requests: { ...totalOf(spec, statuses, 'requests'), pods: 1 },
    limits: totalOf(spec, statuses, 'limits'),
    unset: unsetIn(spec),
    hostPorts: hostPortsOf(spec),
    affinity: (podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map(termOf),
    antiAffinity: (podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map(termOf),
    spread: spreadOf(spec, pod.metadata.labels),
    priority: spec.priority ?? 0,
    priorityClassName: spec.priorityClassName,
    mayPreempt: spec.preemptionPolicy !== 'Never',
    hasDeadline: spec.activeDeadlineSeconds !== undefined,
    isBestEffort: isBestEffort(spec),
    crossesNamespaces: crossesNamespaces(podAffinity) || crossesNamespaces(podAntiAffinity),
    notJudged: whatIsNotJudged(spec),
  };
}

function isSidecar({ restartPolicy }: Raw<V1Container>): boolean {
  return restartPolicy === 'Always';
}

export function amountsIn(quantities: Readonly<Record<string, unknown>> | undefined): Amounts {
  return Object.fromEntries(Object.entries(quantities ?? {}).map(([name, text]) => [name, amountOf(name, text)]));
}

function combine(a: Amounts, b: Amounts, how: (x: number, y: number) => number = (x, y) => x + y): Amounts {
  const result = { ...a };
  for (const [name, amount] of Object.entries(b)) result[name] = how(own(a, name) ?? 0, amount);
  return result;
}

/** During an in-place resize, a container counts with the larger of its current and its desired resources. */
function amountsOf(container: Raw<V1Container>, statuses: Statuses, side: Side): Amounts {
  const wanted = amountsIn(container.resources?.[side]);
  const held = statuses.find(({ name }) => name === container.name)?.resources?.[side];
  return held ? combine(wanted, amountsIn(held), Math.max) : wanted;
}

/** Containers and sidecars run together. Each other init container runs alone, beside the sidecars that precede it. */
function totalOf(
  { containers = [], initContainers = [], resources, overhead }: Spec,
  statuses: Statuses,
  side: Side,
): Amounts {
  let [sidecars, peak]: [Amounts, Amounts] = [{}, {}];
  for (const container of initContainers) {
    const running = combine(sidecars, amountsOf(container, statuses, side));
    if (isSidecar(container)) sidecars = running;
    peak = combine(peak, running, Math.max);
  }
  const steady = containers.reduce((sum, each) => combine(sum, amountsOf(each, statuses, side)), sidecars);
  const total = { ...combine(steady, peak, Math.max), ...amountsIn(resources?.[side]) };
  // Kubernetes adds the pod's overhead to every request, but only to those limits that are set.
  const extra = Object.entries(amountsIn(overhead)).filter(([name]) => side === 'requests' || name in total);
  return combine(total, Object.fromEntries(extra));
}

/** The QoS class depends on the requests and limits of the pod and its containers, and not on its overhead. */
function isBestEffort({ containers = [], initContainers = [], resources }: Spec): boolean {
  return ![{ resources }, ...containers, ...initContainers]
    .flatMap((each) => [each.resources?.requests, each.resources?.limits])
    .some((stated) => stated && ['cpu', 'memory'].some((name) => amountOf(name, stated[name]) > 0));
}

function unsetIn({ containers = [], initContainers = [], resources }: Spec): string[] {
  const all = resources ? [] : [...containers, ...initContainers];
  return (['requests', 'limits'] as const).flatMap((side) =>
    ['cpu', 'memory']
      .filter((name) => all.some((container) => container.resources?.[side]?.[name] === undefined))
      .map((name) => `${side}.${name}`),
  );
}

function hostPortsOf({ containers = [], initContainers = [] }: Spec): HostPort[] {
  return [...containers, ...initContainers.filter(isSidecar)]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, protocol, hostIP }) =>
      hostPort ? { port: hostPort, protocol: protocol || 'TCP', address: hostIP || '0.0.0.0' } : [],
    );
}

/** The API server has merged a term's `matchLabelKeys` into its selector already. */
function termOf({
  topologyKey = '',
  labelSelector,
  namespaces,
  namespaceSelector,
}: Raw<V1PodAffinityTerm>): AffinityTerm {
  return {
    topologyKey,
    selector: readSelector(labelSelector),
    namespaces,
    namespaceSelector: readSelector(namespaceSelector),
  };
}

function crossesNamespaces(affinity: Raw<V1PodAffinity> | undefined): boolean {
  const required = affinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const preferred = affinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  const terms = [...required, ...preferred.map(({ podAffinityTerm }) => podAffinityTerm)];
  return terms.some((term) => term?.namespaces?.length || term?.namespaceSelector);
}

function spreadOf({ topologySpreadConstraints = [] }: Spec, labels: StringMap | undefined): HardSpread[] {
  return topologySpreadConstraints
    .filter(({ whenUnsatisfiable }) => whenUnsatisfiable === 'DoNotSchedule')
    .map((constraint) => {
      const given = readSelector(constraint.labelSelector);
      const ownLabels = (constraint.matchLabelKeys ?? []).flatMap((key): Requirement[] => {
        const value = own(labels, key);
        return value === undefined ? [] : [{ key, operator: 'In', values: [value] }];
      });
      return {
        topologyKey: constraint.topologyKey ?? '',
        selector: given && { ...given, matchExpressions: [...(given.matchExpressions ?? []), ...ownLabels] },
        maxSkew: constraint.maxSkew ?? 1,
        minDomains: constraint.minDomains ?? 1,
        honorsNodeAffinity: constraint.nodeAffinityPolicy !== 'Ignore',
        honorsTaints: constraint.nodeTaintsPolicy === 'Honor',
      };
    });
}

/** GKE's scheduler is a profile of the default one. It has the same filters and differs only in scoring. */
const DEFAULT_SCHEDULERS = ['default-scheduler', 'gke.io/optimize-utilization-scheduler'];

function whatIsNotJudged({ schedulerName, resourceClaims, volumes = [] }: Spec): string | undefined {
  if (schedulerName && !DEFAULT_SCHEDULERS.includes(schedulerName)) return `the scheduler ${schedulerName} places it`;
  if (resourceClaims?.length) return 'it has a resource claim, whose devices are not modelled';
  const ephemeral = volumes.find((volume) => volume.ephemeral);
  return ephemeral && `its ephemeral volume ${ephemeral.name} is provisioned anew`;
}
