import { InputError } from '../model/errors.js';
import { apiVersionOf, type ApiResource, type KubeObject } from '../model/objects.js';

/** An object or, without a name, a collection. The namespace is ignored for a cluster-scoped resource. */
export interface Target {
  readonly resource: ApiResource;
  readonly namespace?: string;
  readonly name?: string;
  readonly subresource?: string;
}

export function targetOf({ metadata }: KubeObject, resource: ApiResource): Target {
  return { resource, namespace: metadata.namespace, name: metadata.name };
}

export function groupVersionPath(group: string, version: string): string {
  const root = group === '' ? '/api' : `/apis/${segment('API group', group)}`;
  return `${root}/${segment('API version', version)}`;
}

/** Across all namespaces when the target names none. */
export function collectionPath({ resource, namespace }: Target): string {
  const scope = resource.namespaced && namespace !== undefined ? `/namespaces/${segment('namespace', namespace)}` : '';
  return `${groupVersionPath(resource.group, resource.version)}${scope}/${segment('resource', resource.plural)}`;
}

/** A DELETE on a collection's path deletes all of its objects, so this throws if the target has no name. */
export function objectPath(target: Target): string {
  const { resource, namespace = '', name = '', subresource } = target;
  const path = `${collectionPath({ resource, namespace })}/${segment(`${resource.kind} name`, name)}`;
  return subresource === undefined ? path : `${path}/${segment('subresource', subresource)}`;
}

export function describeResource(resource: ApiResource): string {
  return `${apiVersionOf(resource)}/${resource.plural}`;
}

/** The server decodes a path before it routes it, so escaping would not keep a slash inside its segment. */
function segment(what: string, value: string): string {
  if (value === '' || value === '.' || value === '..' || /[/%\p{Surrogate}]/u.test(value)) {
    throw new InputError(`${JSON.stringify(value)} is not a valid ${what}`);
  }
  return encodeURIComponent(value);
}
