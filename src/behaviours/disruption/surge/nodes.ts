/**
 * Picks a few representative nodes on which to judge a pod's anti-affinity and spread. The caches hold only a node's
 * metadata, so its taints cost a live read.
 */
import type { Constraints } from '../../../drain/constraints.js';
import { HOSTNAME_LABEL } from '../../../drain/node.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { own } from '../../../model/json.js';
import { byName } from '../../../model/keys.js';
import { append } from '../../../model/lists.js';
import { addTo } from '../../../model/multimap.js';
import type { KubeObject } from '../../../model/objects.js';

/**
 * A group this small may be all tainted, as a control plane is, so its nodes are read. A larger one is assumed open.
 */
const SMALL_GROUP = 3;
const MAX_WHOLE_NODES = 20;

/**
 * `hosts` are the nodes of the Deployment's pods. Undefined if no constraint depends on nodes, or they cannot be read.
 */
export function nodesFor(
  constraints: Constraints,
  hosts: ReadonlySet<string>,
  view: ClusterView,
): KubeObject[] | undefined {
  const { spread, antiAffinity } = constraints;
  const decides = spread.length > 0 || antiAffinity.some(({ topologyKey }) => topologyKey !== HOSTNAME_LABEL);
  if (!decides || !view.kind('Node')?.managed) return undefined;
  const groupOf = groupingFor(constraints);
  const watched = { groups: new Set<string>(), names: new Set<string | undefined>() };
  const all = view.find({ kind: 'Node', namespace: '', where: decidingNodes(watched, groupOf), listIfUncached: true });
  if (all.state === 'unknown') return undefined;

  const groups = new Map<string, KubeObject[]>();
  for (const node of all.objects) addTo(groups, groupOf(node), node);
  const isHost = ({ metadata }: KubeObject): boolean => hosts.has(metadata.name ?? '');
  const nodes: KubeObject[] = [];
  let [reads, isComplete] = [0, true];
  for (const [key, group] of [...groups].sort(([a], [b]) => (a < b ? -1 : 1))) {
    watched.groups.add(key);
    if (group.length > SMALL_GROUP || reads + group.length > MAX_WHOLE_NODES) {
      const others = group.filter((node) => !isHost(node)).sort(byName);
      append(nodes, [...group.filter(isHost), ...others.slice(0, 1)]);
      continue;
    }
    reads += group.length;
    for (const { metadata } of group) {
      const whole = view.find({ kind: 'Node', namespace: '', name: metadata.name ?? '', live: true });
      if (whole.state === 'found') append(nodes, whole.objects);
      else isComplete = false;
    }
  }
  for (const { metadata } of nodes) watched.names.add(metadata.name);
  return isComplete ? nodes : undefined;
}

/**
 * The query's `where`, which also decides which changes to nodes cause a new plan. At first it passes every node. Once
 * `watched` is filled in, it passes only the chosen nodes and those of a new group, so that the Deployment is not
 * planned again for each node that an autoscaler adds.
 */
function decidingNodes(
  watched: { readonly groups: ReadonlySet<string>; readonly names: ReadonlySet<string | undefined> },
  groupOf: (node: KubeObject) => string,
): (node: KubeObject) => boolean {
  return (node) =>
    watched.groups.size === 0 || watched.names.has(node.metadata.name) || !watched.groups.has(groupOf(node));
}

/** Nodes are in one group if nothing but the hostname tells them apart for this pod. */
function groupingFor({
  nodeSelector,
  nodeAffinity,
  spread,
  affinity,
  antiAffinity,
}: Constraints): (node: KubeObject) => string {
  const terms = nodeAffinity?.nodeSelectorTerms ?? [];
  const named = new Set(terms.flatMap(({ matchFields = [] }) => matchFields.flatMap(({ values = [] }) => values)));
  const keys = [
    ...Object.keys(nodeSelector ?? {}),
    ...terms.flatMap(({ matchExpressions = [] }) => matchExpressions.map(({ key = '' }) => key)),
    ...[...spread, ...affinity, ...antiAffinity]
      .map(({ topologyKey }) => topologyKey)
      .filter((key) => key !== HOSTNAME_LABEL),
  ];
  return ({ metadata: { name = '', labels } }) =>
    JSON.stringify([named.has(name) && name, ...keys.map((key) => own(labels, key))]);
}
