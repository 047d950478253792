/**
 * Finds the quotas that may refuse a replacement. A quota's usage changes with every pod of the namespace, so these
 * queries cause a new plan only when a quota enters or leaves their results.
 */
import type { V1ResourceQuota } from '@kubernetes/client-node';
import { amountsIn } from '../../../drain/constraints.js';
import { Quotas } from '../../../drain/placement/quota.js';
import type { PodFacts } from '../../../drain/pod.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import type { Query } from '../../../engine/contract/view.js';
import { own } from '../../../model/json.js';
import { typed, type KubeObject } from '../../../model/objects.js';
import { inFull } from '../../../model/omitted.js';
import { isReleasedPod } from './marks.js';

const OF_PODS = /^(?:(?:count\/)?pods|cpu|memory|ephemeral-storage|hugepages-.+|(?:requests|limits)\.(?!storage$).+)$/;
/**
 * With more released pods than this in a namespace, they are not read. Their eviction is assumed to free enough quota.
 */
const MAX_RELEASED_PODS = 20;

function quotasWhere(namespace: string, where: (quota: KubeObject) => boolean): Query {
  return { kind: 'ResourceQuota', namespace, where, onlyMembership: true };
}

/**
 * Whether a quota may lack room for one more pod. The caches do not hold a pod's requests, but a quota's usage includes
 * `replicas` such pods, so one pod needs at most `used / replicas`.
 */
export function hasTightQuota(namespace: string, replicas: number, view: ClusterView): boolean {
  const tight = view.find(quotasWhere(namespace, isTightFor(replicas)));
  return tight.state === 'found' && tight.objects.length > 0;
}

function isTightFor(replicas: number): (quota: KubeObject) => boolean {
  return (quota) => {
    const { spec, status } = typed<V1ResourceQuota>(quota);
    const usage = amountsIn(status?.used);
    return Object.entries(amountsIn(spec?.hard)).some(([resource, most]) => {
      const used = OF_PODS.test(resource) ? (own(usage, resource) ?? 0) : 0;
      return used > 0 && used + (resource.endsWith('pods') ? 1 : used / replicas) > most;
    });
  };
}

/** The quotas with no room for another such pod, and the pods that other surges have released and will soon evict. */
export function quotasRefusing(pod: PodFacts, view: ClusterView): Record<'quotas' | 'released', readonly KubeObject[]> {
  const { namespace } = pod;
  const none = { quotas: [], released: [] };
  const full = view.find(quotasWhere(namespace, refuses(pod)));
  if (full.state === 'unknown' || full.objects.length === 0) return none;
  const released = view.find({ kind: 'Pod', namespace, where: isReleasedPod, listIfUncached: true });
  if (released.state === 'unknown' || released.objects.length > MAX_RELEASED_PODS) return none;
  const whole = released.objects.map(({ metadata: { name = '' } }) =>
    view.find({ kind: 'Pod', namespace, name, live: true }),
  );
  // If a released pod has just gone, the quota's status may still count it, so the quota is not trusted to be full.
  const pods = whole.flatMap((listing) => (listing.state === 'found' ? listing.objects : []));
  return pods.length < whole.length ? none : { quotas: inFull(full.objects), released: pods };
}

function refuses(pod: PodFacts): (quota: KubeObject) => boolean {
  return (quota) => {
    const quotas = new Quotas([quota]);
    quotas.useReportedUsage();
    return quotas.whyExceeded(pod) !== undefined;
  };
}
