/** The scheduler's NodeAffinity filter: a pod's `nodeSelector`, and its required node affinity. */
import type { V1NodeSelector, V1NodeSelectorRequirement } from '@kubernetes/client-node';
import { own } from '../../model/json.js';
import type { Raw } from '../../model/objects.js';
import { selects } from '../../model/selector.js';
import type { Constraints } from '../constraints.js';
import type { Node } from '../members.js';

export function hasNodeAffinityFor({ nodeSelector, nodeAffinity }: Constraints, node: Node): boolean {
  return selects({ matchLabels: nodeSelector }, node.labels) && (!nodeAffinity || selectsNode(nodeAffinity, node));
}

/**
 * A node matches if any term does, and an empty term matches none. If no `name` is given, `matchFields` are ignored.
 */
export function selectsNode(
  { nodeSelectorTerms = [] }: Raw<V1NodeSelector>,
  { name, labels }: Pick<Node, 'labels'> & { name?: string },
): boolean {
  return nodeSelectorTerms.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => holds(requirement, own(labels, requirement.key ?? ''))) &&
      (name === undefined || matchFields.every((requirement) => holds(requirement, name))),
  );
}

function holds({ operator, values = [] }: Raw<V1NodeSelectorRequirement>, value: string | undefined): boolean {
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'In' || operator === 'NotIn') return values.includes(value) === (operator === 'In');
  if (operator !== 'Gt' && operator !== 'Lt') return operator === 'Exists';
  const difference = /^[+-]?\d+$/.test(value) ? Number(value) - Number(values[0]) : NaN;
  return operator === 'Gt' ? difference > 0 : difference < 0;
}
