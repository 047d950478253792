import { GROUP } from './names.js';
import { groupOf, type ApiResource } from './objects.js';
import { isDnsSubdomain, quote } from './syntax.js';

/** A kind as policies spell it: `Deployment` for a built-in, `Widget.example.com` for any other. */
export type KindId = string;

function builtIn(apiVersion: string, namespaced: string[], clusterScoped: string[] = []): ApiResource[] {
  const group = groupOf(apiVersion);
  const version = apiVersion.slice(apiVersion.indexOf('/') + 1);
  return [...namespaced, ...clusterScoped].map((kind) => ({
    group,
    version,
    kind,
    plural: pluralOf(kind),
    namespaced: namespaced.includes(kind),
  }));
}

/** Kubernetes' own guess at a resource name, which is right for every built-in kind. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (name === 'endpoints') return name;
  if (name.endsWith('s')) return `${name}es`;
  return /[^aeiou]y$/.test(name) ? `${name.slice(0, -1)}ies` : `${name}s`;
}

// prettier-ignore
export const BUILT_IN_RESOURCES: readonly ApiResource[] = [
  ...builtIn('v1',
    ['Pod', 'Service', 'ConfigMap', 'Secret', 'PersistentVolumeClaim', 'ServiceAccount', 'Endpoints', 'LimitRange',
      'ResourceQuota', 'ReplicationController', 'PodTemplate'],
    ['Namespace', 'Node', 'PersistentVolume']),
  ...builtIn('apps/v1', ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ControllerRevision']),
  ...builtIn('batch/v1', ['Job', 'CronJob']),
  ...builtIn('autoscaling/v2', ['HorizontalPodAutoscaler']),
  ...builtIn('policy/v1', ['PodDisruptionBudget']),
  ...builtIn('networking.k8s.io/v1', ['Ingress', 'NetworkPolicy'], ['IngressClass']),
  ...builtIn('discovery.k8s.io/v1', ['EndpointSlice']),
  ...builtIn('coordination.k8s.io/v1', ['Lease']),
  ...builtIn('rbac.authorization.k8s.io/v1', ['Role', 'RoleBinding'], ['ClusterRole', 'ClusterRoleBinding']),
  ...builtIn('storage.k8s.io/v1', [], ['StorageClass', 'CSIDriver']),
  ...builtIn('scheduling.k8s.io/v1', [], ['PriorityClass']),
  ...builtIn('node.k8s.io/v1', [], ['RuntimeClass']),
  ...builtIn('apiextensions.k8s.io/v1', [], ['CustomResourceDefinition']),
];

const BUILT_IN_BY_KIND = new Map(BUILT_IN_RESOURCES.map((resource) => [resource.kind, resource]));

/** The kinds that Chaperone manages by default. Others are opt-in, with `--resource`. */
// prettier-ignore
export const DEFAULT_KINDS: readonly KindId[] = [
  'Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'ControllerRevision', 'Job', 'CronJob', 'Service',
  'ConfigMap', 'PersistentVolumeClaim', 'Namespace', 'Node',
];

/**
 * The default kinds that `--exclude-resource` can take away. Any policy can select on namespaces, and a pod's labels
 * are safe to change only when every workload that could adopt or release the pod is known, so the others must stay.
 */
export const EXCLUDABLE_KINDS: readonly KindId[] = ['Service', 'ConfigMap', 'PersistentVolumeClaim', 'Node'];

export function builtInResource(kind: KindId): ApiResource | undefined {
  return BUILT_IN_BY_KIND.get(kind);
}

/** For kinds that the code itself names. */
export function resourceOf(kind: KindId): ApiResource {
  const resource = builtInResource(kind);
  if (resource === undefined) throw new Error(`${kind} is not a built-in kind`);
  return resource;
}

export function kindId(group: string, kind: string): KindId {
  return group === '' || BUILT_IN_BY_KIND.get(kind)?.group === group ? kind : `${kind}.${group}`;
}

/** The kind of an object or of an owner reference. */
export function kindOf(typed: { readonly apiVersion: string; readonly kind: string }): KindId {
  return kindId(groupOf(typed.apiVersion), typed.kind);
}

export function splitKind(text: string): { kind: string; group: string } {
  const dot = text.indexOf('.');
  return dot < 0 ? { kind: text, group: '' } : { kind: text.slice(0, dot), group: text.slice(dot + 1) };
}

/** `Deployment.apps` and `Deployment` are one kind. */
export function parseKind(text: string): KindId {
  const { group, kind } = splitKind(text);
  return kindId(group, kind);
}

export function kindFault(text: string): string | undefined {
  const { kind, group } = splitKind(text);
  const lowerCase = kind.toLowerCase();
  const meant = BUILT_IN_RESOURCES.find((known) => [known.kind.toLowerCase(), known.plural].includes(lowerCase));
  if (meant !== undefined && meant.kind !== kind && (group === '' || group === meant.group)) {
    return `${quote(text)} is not a kind; did you mean ${meant.kind}?`;
  }
  if (!/^[A-Z][A-Za-z0-9]{0,62}$/.test(kind) || (text.includes('.') && !isDnsSubdomain(group))) {
    return `${quote(text)} is not of the form Kind or Kind.group, such as Deployment or Widget.example.com`;
  }
  if (group.includes('.') || BUILT_IN_BY_KIND.has(parseKind(text))) return undefined;
  return `${quote(text)} is not a built-in kind; a custom kind needs its group, such as ${kind}.example.com`;
}

/** A resource as `--resource` spells it: `secrets` or `widgets.example.com`. */
export function resourceName(resource: Pick<ApiResource, 'group' | 'plural'>): string {
  return resource.group === '' ? resource.plural : `${resource.plural}.${resource.group}`;
}

export interface KindInfo extends ApiResource {
  /** Whether Chaperone watches and edits this kind. */
  readonly managed: boolean;
  /** For a custom kind that is managed: what its CRD says. */
  readonly definition?: KindDefinition;
}

export interface KindDefinition {
  readonly scale?: { readonly replicasPath: readonly string[]; readonly selectorPath?: readonly string[] };
  /** The OpenAPI schema of each version. */
  readonly schemas: ReadonlyMap<string, unknown>;
}

/** Those of these kinds that Chaperone is given, and that are neither Kubernetes' own nor policies. */
export function customKindsAmong(kinds: Iterable<KindInfo | undefined>): KindId[] {
  return [...kinds]
    .flatMap((info) => (info?.managed && info.group !== GROUP ? kindId(info.group, info.kind) : []))
    .filter((kind) => builtInResource(kind) === undefined);
}
