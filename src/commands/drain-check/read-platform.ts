/** Reads the objects of Karpenter, cluster-autoscaler, Longhorn and CSI drivers, where a cluster shows signs of them. */
import { AUTOSCALER_STATUS } from '../../drain/autoscaler-status.js';
import { budgetSelectorOf, PDB_KIND } from '../../drain/budget.js';
import { CSI_NODE, driverOf } from '../../drain/csi.js';
import { trimForDrain } from '../../drain/facts.js';
import { isInstanceManager } from '../../drain/instance-manager.js';
import { LONGHORN_REPLICA, LONGHORN_SETTING } from '../../drain/longhorn.js';
import { NODE_CLAIM, NODE_POOL, platformOf } from '../../drain/platforms.js';
import type { KubeClient } from '../../kube/client.js';
import { hasStatus, ignoring, isNotFound } from '../../kube/errors.js';
import { pluralOf, resourceOf, splitKind, type KindId } from '../../model/kinds.js';
import type { ApiResource, KubeObject } from '../../model/objects.js';
import type { PodNeeds } from './needs.js';

function resourceAt(id: KindId, version: string, namespaced: boolean): ApiResource {
  const { kind, group } = splitKind(id);
  return { group, version, kind, plural: pluralOf(kind), namespaced };
}

const OF_KARPENTER = [NODE_POOL, NODE_CLAIM].map((kind) => resourceAt(kind, 'v1', false));
const OF_LONGHORN = [LONGHORN_REPLICA, LONGHORN_SETTING].map((kind) => resourceAt(kind, 'v1beta2', true));
const OF_CSI = [resourceAt(CSI_NODE, 'v1', false)];

export const PLATFORM_RESOURCES: readonly ApiResource[] = [...OF_KARPENTER, ...OF_LONGHORN, ...OF_CSI];

/** The further resources to read, judging by the pods and by the nodes, budgets and volumes among `objects`. */
export function platformResourcesFor(objects: readonly KubeObject[], needs: PodNeeds): ApiResource[] {
  const hasKarpenter = objects.some((object) => object.kind === 'Node' && platformOf(object) === 'karpenter');
  const hasLonghorn = objects.some(
    (object) => object.kind === PDB_KIND && isInstanceManager(budgetSelectorOf(object)?.matchLabels),
  );
  const hasCsi =
    needs.hasInlineDisks ||
    (needs.hasClaims && objects.some((object) => object.kind === 'PersistentVolume' && driverOf(object) !== undefined));
  return [...(hasKarpenter ? OF_KARPENTER : []), ...(hasLonghorn ? OF_LONGHORN : []), ...(hasCsi ? OF_CSI : [])];
}

/** Without the status, no node group is assumed to grow. That cannot make a check pass, so a 403 is ignored. */
export async function readAutoscalerStatus(client: KubeClient): Promise<KubeObject[]> {
  const { kind, namespace, name } = AUTOSCALER_STATUS;
  const status = await client
    .get({ resource: resourceOf(kind), namespace, name })
    .catch(ignoring((error) => isNotFound(error) || hasStatus(error, 403)));
  return status === undefined ? [] : [trimForDrain(status)];
}
