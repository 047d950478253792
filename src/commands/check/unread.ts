/** Findings for what the user may not read of a cluster. */
import { NOT_JUDGED, UNREADABLE, type Finding } from '../../analysis/check/finding.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { kindId, resourceName } from '../../model/kinds.js';
import { GROUP } from '../../model/names.js';
import type { ApiResource } from '../../model/objects.js';
import { unreadMessage } from '../../views/cluster-reader.js';
import { CLUSTER_POLICIES_REMEDY } from '../policy-source.js';

/** `isWholeCluster` is true if the kind was listed across all namespaces. */
export function unreadKind(resource: ApiResource, isWholeCluster: boolean): Finding {
  const isPolicy = resource.group === GROUP;
  const remedies = [
    ...(isWholeCluster ? ['to check one namespace, pass -n'] : []),
    ...(isPolicy && !resource.namespaced ? [CLUSTER_POLICIES_REMEDY] : []),
  ];
  return {
    object: isPolicy ? resource.kind : kindId(resource.group, resource.kind),
    by: 'chaperone',
    severity: 'error',
    reason: UNREADABLE,
    message: unreadMessage([resource], ['findings may be missing', ...remedies].join('; ')),
  };
}

/**
 * Findings for kinds that a policy names but that were not listed. Only Chaperone's Deployment shows which extra kinds
 * it is given, so this happens to a user who cannot read that Deployment.
 */
export function unlistedKinds(
  view: ClusterView,
  namespace: string | undefined,
  excluded: readonly string[],
): Finding[] {
  const kinds = new Set(view.policies.all.flatMap((policy) => (policy.valid ? policy.reach.kinds : [])));
  return [...kinds].flatMap((kind): Finding[] => {
    const info = view.kind(kind);
    if (info?.managed !== false || (namespace && !info.namespaced) || excluded.includes(resourceName(info))) return [];
    const message = `a policy names this kind, and its objects were not read; pass --resource ${resourceName(info)}`;
    return [{ object: kind, by: 'chaperone', severity: 'error', reason: NOT_JUDGED, message }];
  });
}
