/** A cluster as kubectl prints it, and a policy to try on it. A policy has every Deployment planned before the drain. */
import { policy, type Json } from '../../dev/control-plane/builders.js';
import { BUILT_IN_RESOURCES } from '../../src/model/kinds.js';
import { apiVersionOf } from '../../src/model/objects.js';
import { listingsOf } from '../drain-check/cluster.js';
import type { Shape } from '../drain-check/layout.js';

export function objectsOf(shape: Shape): Json[] {
  const listings = listingsOf(shape);
  const stored = BUILT_IN_RESOURCES.flatMap((resource) => {
    const [count, item] = listings.get(resource.plural) ?? [0, String];
    return Array.from({ length: count }, (_, index): Json => {
      const { metadata, ...body } = JSON.parse(item(index)) as Json;
      const printed = { uid: `${resource.plural}-${index}`, ...metadata, managedFields: undefined };
      return { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: printed, ...body };
    });
  });
  return [...stored, policy('ClusterDisruptionPolicy', 'budgets', { match: { kinds: ['Deployment'] } })];
}
