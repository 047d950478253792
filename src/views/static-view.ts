import type { Behaviour, ClusterView } from '../engine/contract/behaviour.js';
import { isPolicy, policyIdOf } from '../engine/contract/policy.js';
import { answers, found, type Listing, type Lookup, type Query } from '../engine/contract/view.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { PolicySet } from '../engine/policies/policy-set.js';
import { policyKindsOf } from '../engine/policies/registry.js';
import { kindDefinedBy } from '../model/custom-kinds.js';
import { refOf, type ObjectRef } from '../model/keys.js';
import { BUILT_IN_RESOURCES, kindId, kindOf, pluralOf, type KindId, type KindInfo } from '../model/kinds.js';
import { groupOf, type KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';

/** A cluster that consists of the given objects and policies. Every kind is managed, and every writer may do anything. */
export class StaticView implements ClusterView {
  readonly policies: PolicySet;
  now = Date.now();
  private readonly kinds: ReadonlyMap<KindId, KindInfo>;
  private readonly collections = new Map<string, Map<string, KubeObject>>();

  constructor(
    objects: readonly KubeObject[],
    behaviours: readonly Behaviour[],
    readonly settings: Settings,
  ) {
    this.kinds = kindsAmong(objects, behaviours);
    const policies = new Map(objects.filter(isPolicy).map((policy) => [policyIdOf(policy), policy]));
    this.policies = new PolicySet(
      behaviours,
      [...policies.values()].map((policy) => compilePolicy(policy, behaviours, settings)),
    );
    for (const object of objects) this.put(object);
  }

  put(object: KubeObject): void {
    this.collection(refOf(object)).set(object.metadata.name ?? '', object);
  }

  remove(object: KubeObject): void {
    this.collection(refOf(object)).delete(object.metadata.name ?? '');
  }

  kind(kind: KindId): KindInfo | undefined {
    return this.kinds.get(kind);
  }

  get(ref: ObjectRef): Lookup {
    return found(this.collection(ref).get(ref.name));
  }

  getLive(ref: ObjectRef): Lookup {
    return this.get(ref);
  }

  find(query: Query): Listing {
    return { state: 'found', objects: [...this.collection(query).values()].filter((object) => answers(query, object)) };
  }

  permits(): boolean {
    return true;
  }

  private collection({ kind, namespace = '' }: Omit<ObjectRef, 'name'>): Map<string, KubeObject> {
    const key = this.kinds.get(kind)?.namespaced === false ? kind : `${kind}/${namespace}`;
    const collection = this.collections.get(key) ?? new Map<string, KubeObject>();
    this.collections.set(key, collection);
    return collection;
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

/** As kubectl places it: in `namespace` unless it names one, and in none if its kind is cluster-scoped. */
export function placed(object: KubeObject, kinds: ReadonlyMap<KindId, KindInfo>, namespace: string): KubeObject {
  const { namespace: named, ...metadata } = object.metadata;
  const namespaced = kinds.get(kindOf(object))?.namespaced !== false;
  return { ...object, metadata: namespaced ? { ...metadata, namespace: named || namespace } : metadata };
}
