/** The smallest objects that the API server takes. Each builder only returns JSON. */

import { API_VERSION } from '../../src/model/names.js';
import type { StringMap } from '../../src/model/objects.js';
import type { Json } from './connection.js';

export interface Meta {
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly [field: string]: unknown;
}

export interface WorkloadOptions extends Meta {
  readonly replicas?: number;
  /** Added to the template's `app: <name>`, which is the selector. */
  readonly podLabels?: StringMap;
}

export function podSpec(): Json {
  return { containers: [{ name: 'app', image: 'registry.k8s.io/pause:3.10' }], terminationGracePeriodSeconds: 0 };
}

export function pod(namespace: string, name: string, meta: Meta = {}): Json {
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace, ...meta }, spec: podSpec() };
}

export function configMap(namespace: string, name: string, meta: Meta = {}): Json {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace, ...meta }, data: { key: 'value' } };
}

export function node(name: string, meta: Meta = {}): Json {
  return { apiVersion: 'v1', kind: 'Node', metadata: { name, ...meta } };
}

export function deployment(namespace: string, name: string, options: WorkloadOptions = {}): Json {
  const { replicas = 1, podLabels, ...meta } = options;
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name, namespace, ...meta },
    spec: {
      replicas,
      selector: { matchLabels: { app: name } },
      template: { metadata: { labels: { app: name, ...podLabels } }, spec: podSpec() },
    },
  };
}

export function statefulSet(namespace: string, name: string, options: WorkloadOptions = {}): Json {
  const base = deployment(namespace, name, options);
  // Parallel, since no kubelet makes the first pod ready.
  return { ...base, kind: 'StatefulSet', spec: { ...base.spec, serviceName: name, podManagementPolicy: 'Parallel' } };
}

/** A policy of any kind. Give the namespace for a MetadataPolicy or an OwnershipClaim. */
export function policy(kind: string, name: string, spec: unknown, namespace?: string): Json {
  return { apiVersion: API_VERSION, kind, metadata: { name, ...(namespace && { namespace }) }, spec };
}

/** A CRD that takes any fields. With `scale`, it has that subresource over `spec.replicas` and `status.selector`. */
export function customResourceDefinition(
  kind: string,
  { group = 'example.com', scope = 'Namespaced', scale = false } = {},
): Json {
  const plural = `${kind.toLowerCase()}s`;
  const scalePaths = {
    specReplicasPath: '.spec.replicas',
    statusReplicasPath: '.status.replicas',
    labelSelectorPath: '.status.selector',
  };
  const version = {
    name: 'v1',
    served: true,
    storage: true,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    subresources: { status: {}, ...(scale && { scale: scalePaths }) },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope, names: { kind, plural }, versions: [version] },
  };
}
