/** ResourceQuota, which decides whether a replacement is created at all. Usage is added up from the pods themselves. */
import type { V1ResourceQuota, V1ScopedResourceSelectorRequirement } from '@kubernetes/client-node';
import { own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { addCount, addTo } from '../../model/multimap.js';
import { typed, type KubeObject, type Raw } from '../../model/objects.js';
import { amountsIn, type Constraints } from '../constraints.js';
import type { Pod } from '../members.js';
import type { PodFacts } from '../pod.js';
import { isLeaving } from '../surge.js';

type Scope = Raw<V1ScopedResourceSelectorRequirement>;

interface Quota {
  readonly object: KubeObject;
  readonly scopes: readonly Scope[];
  readonly hard: readonly (readonly [resource: string, amount: number])[];
  readonly used: Map<string, number>;
  /** The part of `used` that comes free when the surges that are under way end. */
  readonly leaving: Map<string, number>;
}

export class Quotas {
  private readonly byNamespace = new Map<string, Quota[]>();

  constructor(objects: readonly KubeObject[]) {
    for (const object of objects.filter(({ kind }) => kind === 'ResourceQuota')) {
      const { hard, scopes = [], scopeSelector } = typed<V1ResourceQuota>(object).spec ?? {};
      const all = [
        ...scopes.map((scopeName) => ({ scopeName, operator: 'Exists' })),
        ...(scopeSelector?.matchExpressions ?? []),
      ];
      const quota: Quota = {
        object,
        scopes: all,
        hard: Object.entries(amountsIn(hard)),
        used: new Map(),
        leaving: new Map(),
      };
      addTo(this.byNamespace, object.metadata.namespace ?? '', quota);
    }
  }

  countPod(pod: Pod, step: number): void {
    for (const { hard, used, leaving } of this.quotasOf(pod))
      for (const counts of isLeaving(pod) ? [used, leaving] : [used])
        for (const [resource] of hard) addCount(counts, resource, step * usageOf(pod, resource));
  }

  /** For a caller that has only some of a namespace's pods: takes the usage from each quota's status. */
  useReportedUsage(): void {
    for (const { object, used } of [...this.byNamespace.values()].flat()) {
      const reported = amountsIn(typed<V1ResourceQuota>(object).status?.used);
      for (const [resource, amount] of Object.entries(reported)) used.set(resource, amount);
    }
  }

  /** Why a quota would refuse to create the pod. The pod must not have been passed to `countPod` yet. */
  whyExceeded(pod: PodFacts, when: 'now' | 'after surges' = 'now'): string | undefined {
    for (const { object, hard, used, leaving } of this.quotasOf(pod)) {
      const taken = (name: string): number => (used.get(name) ?? 0) - (when === 'now' ? 0 : (leaving.get(name) ?? 0));
      const [resource] =
        hard.find(([name, most]) => usageOf(pod, name) > 0 && taken(name) + usageOf(pod, name) > most) ?? [];
      if (resource !== undefined) return `${nameOf(object)} has too little ${resource} left`;
    }
    return undefined;
  }

  /**
   * A quota on cpu or memory refuses a pod that sets no such request or limit. A running pod may predate the quota, so
   * its replacement can be refused.
   */
  whyUnstated(pod: Pod): string | undefined {
    const { unset } = pod.traits.constraints;
    for (const { object, hard } of this.quotasOf(pod)) {
      const [resource] = hard.find(([name]) => unset.includes(name) || unset.includes(`requests.${name}`)) ?? [];
      if (resource !== undefined) return `${nameOf(object)} requires each container to set ${resource}`;
    }
    return undefined;
  }

  private quotasOf({ namespace, traits }: PodFacts): readonly Quota[] {
    const quotas = this.byNamespace.get(namespace) ?? [];
    return quotas.filter(({ scopes }) => scopes.every((scope) => isInScope(scope, traits.constraints)));
  }
}

function usageOf({ state, stuck, traits }: PodFacts, resource: string): number {
  if (resource === 'count/pods') return 1;
  // A quota stops counting a pod that is still terminating after its grace period.
  if (state === 'Finished' || (state === 'Terminating' && stuck !== undefined)) return 0;
  const { requests, limits } = traits.constraints;
  const [, side, name = ''] = /^(?:(requests|limits)\.)?(.*)$/.exec(resource) ?? [];
  // An extended resource, whose name has a domain, is counted only under `requests.`.
  if (name.includes('/') && side !== 'requests') return 0;
  return own(side === 'limits' ? limits : requests, name) ?? 0;
}

function isInScope({ scopeName, operator, values = [] }: Scope, pod: Constraints): boolean {
  const { isBestEffort, priorityClassName: name } = pod;
  switch (scopeName) {
    case 'Terminating':
    case 'NotTerminating':
      return pod.hasDeadline === (scopeName === 'Terminating');
    case 'BestEffort':
    case 'NotBestEffort':
      return isBestEffort === (scopeName === 'BestEffort');
    case 'PriorityClass':
      if (operator === 'In' || operator === 'NotIn') return values.includes(name ?? '') === (operator === 'In');
      return Boolean(name) === (operator === 'Exists');
    case 'CrossNamespacePodAffinity':
      return pod.crossesNamespaces;
    default:
      return false;
  }
}
