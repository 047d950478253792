import { kindsToRead, POLICY_KINDS, requiredKinds } from '../../analysis/report/requirements.js';
import type { Extent } from '../../analysis/report/stored-view.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { kindId } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import { unreadMessage } from '../../views/cluster-reader.js';
import { CLUSTER_POLICIES_REMEDY } from '../policy-source.js';

/**
 * Names the kinds that the requirements need but that were not read. `withRemedies` adds advice on command-line flags.
 */
export function unreadGaps(
  { managed, listed, unread }: Extent,
  view: ClusterView,
  namespace: string | undefined,
  withRemedies = false,
): string[] {
  const judged = requiredKinds(view.policies, namespace).filter(
    (kind) => namespace === undefined || kind === 'Namespace' || view.kind(kind)?.namespaced,
  );
  const managedKinds = managed.map(({ group, kind }) => kindId(group, kind));
  const missing = kindsToRead(judged, view.policies, managedKinds).filter((kind) => !listed.includes(kind));
  const refused = [
    ...POLICY_KINDS.filter(({ group, kind }) => unread.includes(kindId(group, kind))),
    ...missing.filter((kind) => unread.includes(kind)).flatMap((kind) => view.kind(kind) ?? []),
  ];
  const unasked = missing.filter((kind) => !unread.includes(kind));
  const lacksClusterPolicies = refused.some(({ group, namespaced }) => group === GROUP && !namespaced);
  const remedies = [
    ...(namespace === undefined ? ['to report on one namespace, pass -n'] : []),
    ...(lacksClusterPolicies ? [CLUSTER_POLICIES_REMEDY] : []),
  ];
  const consequence = ['objects may be missing', ...(withRemedies ? remedies : [])].join('; ');
  return [
    ...(refused.length > 0 ? [unreadMessage(refused, consequence)] : []),
    ...(unasked.length > 0 ? [`no stored policy required anything of ${unasked.join(', ')}, so none was read`] : []),
  ];
}
