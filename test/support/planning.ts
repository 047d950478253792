/** Small objects and policies, and the pure engine over them. */
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import type { WriteRequest } from '../../src/engine/contract/subject.js';
import { planObject, type Plan } from '../../src/engine/planning/plan.js';
import { policyKindNamed } from '../../src/engine/policies/registry.js';
import { builtInResource } from '../../src/model/kinds.js';
import { API_VERSION } from '../../src/model/names.js';
import { apiVersionOf, type KubeObject, type ObjectMeta, type OwnerReference } from '../../src/model/objects.js';
import { settingsFrom } from '../../src/model/settings.js';
import { StaticView } from '../../src/views/static-view.js';

export const ALICE: WriteRequest = { username: 'alice', groups: [] };

/** In the namespace `shop`, unless it is cluster-scoped. A kind that is not built in is of the group `example.com`. */
export function stored(kind: string, name: string, metadata: ObjectMeta = {}, spec?: object): KubeObject {
  const resource = builtInResource(kind);
  const namespace = resource?.namespaced === false ? {} : { namespace: 'shop' };
  return {
    apiVersion: resource ? apiVersionOf(resource) : 'example.com/v1',
    kind,
    metadata: { name, uid: `uid-${kind}-${name}`, ...namespace, ...metadata },
    ...(spec && { spec }),
  };
}

export function workload(kind: string, name: string, metadata: ObjectMeta = {}, replicas = 3): KubeObject {
  const labels = { app: name };
  return stored(kind, name, metadata, {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels } },
  });
}

export function policy(kind: string, name: string, spec: object): KubeObject {
  const namespace = policyKindNamed(BEHAVIOURS, kind)?.namespaced ? { namespace: 'shop' } : {};
  return { apiVersion: API_VERSION, kind, metadata: { name, ...namespace }, spec };
}

export function referenceTo({ apiVersion, kind, metadata }: KubeObject): OwnerReference {
  return { apiVersion, kind, name: metadata.name ?? '', uid: metadata.uid ?? '' };
}

export function controlledBy(owner: KubeObject): ObjectMeta {
  return { ownerReferences: [{ ...referenceTo(owner), controller: true }] };
}

export function viewOf(...objects: KubeObject[]): StaticView {
  return new StaticView(objects, BEHAVIOURS, settingsFrom());
}

export function planAmong(object: KubeObject, ...others: KubeObject[]): Plan {
  return planObject(object, viewOf(...others));
}

export function reasonsOf({ skips }: Plan): string[] {
  return skips.map(({ reason }) => reason);
}
