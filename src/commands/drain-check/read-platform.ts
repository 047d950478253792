/** Reads the objects of Karpenter, cluster-autoscaler and Longhorn, each only from a cluster that shows signs of it. */
import { AUTOSCALER_STATUS } from '../../drain/autoscaler-status.js';
import { budgetSelectorOf, PDB_KIND } from '../../drain/budget.js';
import { trimForDrain } from '../../drain/facts.js';
import { isInstanceManager } from '../../drain/instance-manager.js';
import { LONGHORN_REPLICA, LONGHORN_SETTING } from '../../drain/longhorn.js';
import { NODE_CLAIM, NODE_POOL, platformOf } from '../../drain/platforms.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, ignoring, isNotFound } from '../../kube/errors.js';
import { pluralOf, resourceOf, splitKind, type KindId } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';

function customResource(id: KindId, version: string, namespaced: boolean): ApiResource {
  const { kind, group } = splitKind(id);
  return { group, version, kind, plural: pluralOf(kind), namespaced };
}

const OF_KARPENTER = [NODE_POOL, NODE_CLAIM].map((kind) => customResource(kind, 'v1', false));
const OF_LONGHORN = [LONGHORN_REPLICA, LONGHORN_SETTING].map((kind) => customResource(kind, 'v1beta2', true));

export const PLATFORM_RESOURCES: readonly ApiResource[] = [...OF_KARPENTER, ...OF_LONGHORN];

/** The custom resources to read, judging by the nodes and budgets among `objects`. */
export function customResourcesFor(objects: readonly KubeObject[]): ApiResource[] {
  const hasKarpenter = objects.some((object) => object.kind === 'Node' && platformOf(object) === 'karpenter');
  const hasLonghorn = objects.some(
    (object) => object.kind === PDB_KIND && isInstanceManager(budgetSelectorOf(object)?.matchLabels),
  );
  return [...(hasKarpenter ? OF_KARPENTER : []), ...(hasLonghorn ? OF_LONGHORN : [])];
}

/** Without the status, no node group is assumed to grow. That cannot make a check pass, so a 403 is ignored. */
export async function readAutoscalerStatus(client: KubeClient): Promise<KubeObject[]> {
  const { kind, namespace, name } = AUTOSCALER_STATUS;
  const status = await client
    .get({ resource: resourceOf(kind), namespace, name })
    .catch(ignoring((error) => isNotFound(error) || hasStatus(error, 403)));
  return status === undefined ? [] : [trimForDrain(status)];
}
