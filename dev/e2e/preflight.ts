/** Reads the cluster, and refuses one that the suite could harm or cannot test. It changes nothing. */

import type { V1Namespace, V1Node } from '@kubernetes/client-node';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import type { Cluster } from './cluster.js';
import { CHAPERONE_LABELS, NAMESPACE, RELEASE, selectorOf, SYSTEM_NAMESPACE } from './names.js';
import { listNodes, namesInService } from './nodes.js';
import type { Options } from './options.js';

/** The cluster as it was before the run. */
export interface Site {
  readonly server: string;
  /** The nodes to drain. */
  readonly nodes: readonly string[];
  readonly namespaces: readonly string[];
}

const CLUSTER_SCOPED = [
  'customresourcedefinitions',
  'mutatingwebhookconfigurations',
  'validatingwebhookconfigurations',
  'validatingadmissionpolicies',
  'validatingadmissionpolicybindings',
  'clusterroles',
  'clusterrolebindings',
];

export async function preflight(cluster: Cluster, { nodeSelector }: Options): Promise<Site> {
  const server = await cluster.kubectl(['config', 'view', '--minify', '--output=jsonpath={..cluster.server}']);
  const namespaces = (await cluster.list<V1Namespace>('namespaces')).map(({ metadata }) => metadata?.name ?? '');

  const leftOver = namespaces.filter((name) => name === NAMESPACE || name === SYSTEM_NAMESPACE);
  if (leftOver.length > 0) {
    throw new Error(
      `Another run is under way, or was killed. If it was, uncordon its node, and run:\n` +
        `  helm uninstall ${RELEASE} --namespace ${SYSTEM_NAMESPACE}\n  kubectl delete namespace ${leftOver.join(' ')}`,
    );
  }
  const found = await tracesOfChaperone(cluster);
  if (found.length > 0) {
    const listed = found.slice(0, 5).join('\n  ');
    throw new Error(`The suite needs a cluster without Chaperone, since it installs its own. This has:\n  ${listed}`);
  }

  const selected = await listNodes(cluster, nodeSelector);
  const nodes = namesInService(selected);
  if (nodes.length < 2) {
    throw new Error(
      `A drain needs two nodes that are Ready, and not cordoned or tainted. ` +
        `Nodes with ${selectorOf(nodeSelector)}: ${selected.length}. Usable among those: ${nodes.length}.`,
    );
  }
  return { server, nodes, namespaces };
}

async function tracesOfChaperone(cluster: Cluster): Promise<string[]> {
  const names = async (...args: string[]): Promise<string[]> =>
    (await cluster.kubectl(['get', ...args, '--output=name'])).split('\n').filter((line) => line !== '');
  const [clusterScoped, servers, releases, nodes] = await Promise.all([
    names(CLUSTER_SCOPED.join(',')),
    names('deployments', '--all-namespaces', `--selector=${selectorOf(CHAPERONE_LABELS)}`),
    names('secrets', '--all-namespaces', `--selector=owner=helm,name=${RELEASE}`),
    cluster.list<V1Node>('nodes'),
  ]);
  // A new installation takes back the edits of an earlier one. Namespaces can be excluded from that, but nodes cannot.
  const edited = nodes.filter(({ metadata }) => metadata?.annotations?.[LEDGER_ANNOTATION] !== undefined);
  return [
    ...releases,
    ...servers,
    ...clusterScoped.filter((name) => /\/chaperone(-owner|-view|-edit|-admin)?$|\.chaperone\.dev$/.test(name)),
    ...edited.map(({ metadata }) => `node/${metadata?.name}, with edits of an earlier installation`),
  ];
}
