import type { Behaviour, ClusterView } from '../engine/contract/behaviour.js';
import { isPolicy, policyIdOf } from '../engine/contract/policy.js';
import { answersIn, found, type Listing, type Lookup, type Query } from '../engine/contract/view.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { PolicySet } from '../engine/policies/policy-set.js';
import { policyKindsOf } from '../engine/policies/registry.js';
import { kindDefinedBy } from '../model/custom-kinds.js';
import type { ObjectRef } from '../model/keys.js';
import {
  BUILT_IN_RESOURCES,
  customKindsAmong,
  kindId,
  kindOf,
  pluralOf,
  type KindId,
  type KindInfo,
} from '../model/kinds.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { ObjectStore } from '../model/store.js';

/** A cluster that consists of the given objects and policies. Every kind is managed unless it is excluded, and every writer may do anything. */
export class StaticView implements ClusterView {
  readonly policies: PolicySet;
  now = Date.now();
  private readonly kinds: ReadonlyMap<KindId, KindInfo>;
  private readonly stores = new Map<KindId, ObjectStore>();

  constructor(
    objects: readonly KubeObject[],
    behaviours: readonly Behaviour[],
    readonly settings: Settings,
    excludedKinds: readonly KindId[] = [],
  ) {
    const kinds = kindsAmong(objects, behaviours);
    for (const [kind, info] of kinds) if (excludedKinds.includes(kind)) kinds.set(kind, { ...info, managed: false });
    this.kinds = kinds;
    const policies = new Map(objects.filter(isPolicy).map((policy) => [policyIdOf(policy), policy]));
    this.policies = new PolicySet(
      behaviours,
      [...policies.values()].map((policy) => compilePolicy(policy, behaviours, settings)),
    );
    for (const object of objects) this.put(object);
  }

  put(object: KubeObject): void {
    this.storeOf(kindOf(object)).set(object);
  }

  remove(object: KubeObject): void {
    this.storeOf(kindOf(object)).delete(object.metadata.namespace, object.metadata.name ?? '');
  }

  customKinds(): KindId[] {
    return customKindsAmong(this.kinds.values());
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.kinds.get(kind);
  }

  get(ref: ObjectRef): Lookup {
    return found(this.storeOf(ref.kind).get(this.scope(ref), ref.name));
  }

  getLive(ref: ObjectRef): Lookup {
    return this.get(ref);
  }

  find(query: Query): Listing {
    const scoped = { ...query, namespace: this.scope(query) };
    return { state: 'found', objects: answersIn(this.storeOf(query.kind), scoped) };
  }

  permits(): boolean {
    return true;
  }

  private storeOf(kind: KindId): ObjectStore {
    const store = this.stores.get(kind) ?? new ObjectStore();
    this.stores.set(kind, store);
    return store;
  }

  private scope({ kind, namespace = '' }: Omit<ObjectRef, 'name'>): string {
    return this.kinds.get(kind)?.namespaced === false ? '' : namespace;
  }
}

/** The built-in kinds, those that CRDs among the objects define, and a guess at any other kind that occurs. */
export function kindsAmong(objects: readonly KubeObject[], behaviours: readonly Behaviour[]): Map<KindId, KindInfo> {
  const guessed = objects.map(({ apiVersion, kind }) => ({
    group: groupOf(apiVersion),
    version: apiVersion.slice(apiVersion.indexOf('/') + 1),
    kind,
    plural: pluralOf(kind),
    namespaced: !/^Cluster[A-Z]|WebhookConfiguration$|AdmissionPolicy(?:Binding)?$|^APIService$/.test(kind),
  }));
  const defined = objects.flatMap((object) =>
    kindOf(object) === 'CustomResourceDefinition' ? (kindDefinedBy(object) ?? []) : [],
  );
  return new Map(
    [...guessed, ...defined, ...BUILT_IN_RESOURCES, ...policyKindsOf(behaviours)].map((resource) => [
      kindId(resource.group, resource.kind),
      { ...resource, managed: true },
    ]),
  );
}

/** Gives each object the namespace that kubectl would. */
export function placeManifests<M extends { readonly object: KubeObject }>(
  manifests: readonly M[],
  namespace: string,
  behaviours: readonly Behaviour[],
): M[] {
  const kinds = kindsAmong(
    manifests.map(({ object }) => object),
    behaviours,
  );
  return manifests.map((manifest) => ({ ...manifest, object: placed(manifest.object, kinds, namespace) }));
}

/** As kubectl places it: in `namespace` unless it names one, and in none if its kind is cluster-scoped. */
export function placed(object: KubeObject, kinds: ReadonlyMap<KindId, KindInfo>, namespace: string): KubeObject {
  const { namespace: named, ...metadata } = object.metadata;
  const namespaced = kinds.get(kindOf(object))?.namespaced !== false;
  return { ...object, metadata: namespaced ? { ...metadata, namespace: named || namespace } : metadata };
}
