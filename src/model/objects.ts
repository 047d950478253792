/** The parts of Kubernetes objects that Chaperone reads. Objects stay raw JSON, so unknown fields survive. */
import type { V1ManagedFieldsEntry, V1ObjectMeta, V1OwnerReference } from '@kubernetes/client-node';
import { NO_FIELDS, withKey, type JsonMap } from './json.js';

export type StringMap = Readonly<Record<string, string>>;

export type OwnerReference = Readonly<V1OwnerReference>;

export type ManagedFieldsEntry = Omit<Raw<V1ManagedFieldsEntry>, 'fieldsV1'> & { readonly fieldsV1?: unknown };

type Collections = 'labels' | 'annotations' | 'ownerReferences' | 'managedFields';

export interface ObjectMeta extends Omit<Raw<V1ObjectMeta>, Collections> {
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly ownerReferences?: readonly OwnerReference[];
  readonly managedFields?: readonly ManagedFieldsEntry[];
}

export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: ObjectMeta;
  readonly [field: string]: unknown;
}

/**
 * A cache keeps this instead of `creationTimestamp`, in seconds since the epoch, as a number is smaller than a string.
 */
export const CREATED_AT = Symbol('created at');
export type TrimmedMeta = ObjectMeta & { readonly [CREATED_AT]?: number | undefined };

/** When an object was created, in milliseconds since the epoch. NaN if that is not known. */
export function createdAt({ metadata }: { readonly metadata: TrimmedMeta }): number {
  return (metadata[CREATED_AT] ?? NaN) * 1000 || Date.parse(metadata.creationTimestamp ?? '');
}

/** One kind as an API server serves it. The core group is the empty string. */
export interface ApiResource {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
}

export function apiVersionOf(resource: Pick<ApiResource, 'group' | 'version'>): string {
  return resource.group === '' ? resource.version : `${resource.group}/${resource.version}`;
}

export function groupOf(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  return slash < 0 ? '' : apiVersion.slice(0, slash);
}

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find((reference) => reference.controller === true);
}

export function withMetadata(object: KubeObject, field: keyof KubeObject['metadata'], value: unknown): KubeObject {
  return { ...NO_FIELDS, ...object, metadata: withKey(object.metadata as JsonMap, field, value) };
}

export function withOwnerReferences(object: KubeObject, references: readonly OwnerReference[]): KubeObject {
  return withMetadata(object, 'ownerReferences', references.length > 0 ? references : undefined);
}

/** One of client-node's models as it arrives in JSON: times are text, and a cache may have dropped any field. */
export type Raw<Model> = Model extends Date
  ? string
  : Model extends (infer Item)[]
    ? readonly Raw<Item>[]
    : Model extends object
      ? { readonly [Field in keyof Model]?: Raw<Model[Field]> }
      : Model;

/** Types an object whose kind is known. The API server, or the manifest reader, has checked its fields. */
export function typed<Model>(object: KubeObject): Raw<Model> {
  return object as Raw<Model>;
}
