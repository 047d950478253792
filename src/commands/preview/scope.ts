/** The live objects that a preview plans. It starts with those that the files' policies reach, and grows. */
import type { Policy, StoredPolicy } from '../../engine/contract/policy.js';
import { scopeOf } from '../../engine/policies/match.js';
import { needsOnlyMetadata } from '../../engine/policies/registry.js';
import { Interner } from '../../kube/interner.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, namespaceOf, type ObjectKey } from '../../model/keys.js';
import { DEFAULT_KINDS, kindOf, parseKind, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { unreadMessage, type ClusterReader } from '../../views/cluster-reader.js';
import { compact } from '../../views/compact.js';
import type { RemoteView } from '../../views/remote-view.js';

/** Undefined stands for every namespace. */
type Place = readonly [kind: KindId, namespace: string | undefined];

export class Scope {
  private readonly byKey = new Map<ObjectKey, KubeObject>();
  /** `Kind/namespace`, or `Kind/` for a list of every namespace. */
  private readonly listed = new Set<string>();
  private readonly interner = new Interner();

  /** With `brief`, an object is fetched and held only as far as a plan needs it. */
  constructor(
    private readonly reader: ClusterReader,
    private readonly view: RemoteView,
    private readonly brief: boolean,
  ) {}

  get objects(): KubeObject[] {
    return [...this.byKey.values()];
  }

  /**
   * Pass the stored versions of the policies too, since their edits may be taken back from objects that they matched.
   */
  async addReachedBy(policies: readonly StoredPolicy[]): Promise<void> {
    const places = policies.flatMap((policy) => {
      // An invalid policy keeps its edits but no longer says where they are, so every default kind is searched.
      const { kinds, namespaces = [undefined] } = policy.valid
        ? scopeOf(policy.reach)
        : { kinds: DEFAULT_KINDS, namespaces: [policy.object.metadata.namespace] };
      return placesOf(kinds, namespaces);
    });
    for (const [kind, namespaces] of byKind(places)) {
      if (!(await this.listIn(kind, namespaces.has(undefined) ? [undefined] : [...namespaces])))
        throw new Error(unreadMessage(this.reader.unread.values(), 'there is no preview of these policies'));
    }
  }

  /**
   * A plan reads other objects, such as its Namespace and its parents, so a change to one can make any policy act on
   * another. Adds the objects that might be affected by the changed ones, and returns whether any of them is new.
   */
  async addAffectedBy(changed: readonly KubeObject[], policies: readonly StoredPolicy[]): Promise<boolean> {
    const { size } = this.byKey;
    const changedIn = new Set(changed.flatMap((object) => namespaceOf(object) ?? []));
    const clusterKinds = new Set(changed.filter((object) => namespaceOf(object) === undefined).map(kindOf));
    const places = policies
      .filter((policy) => policy.valid)
      .flatMap((policy) => {
        const { kinds, namespaces } = scopeOf(policy.reach);
        // A cluster-scoped parent can have children in any namespace.
        const affected = parentKindsOf(policy).some((kind) => clusterKinds.has(kind))
          ? (namespaces ?? [undefined])
          : (namespaces?.filter((namespace) => changedIn.has(namespace)) ?? [...changedIn]);
        return placesOf(
          kinds.filter((kind) => this.view.kind(kind)?.namespaced),
          affected,
        );
      });
    for (const [kind, namespaces] of byKind(places)) {
      if (namespaces.has(undefined)) await this.listIn(kind, [undefined]);
      await this.listIn(
        kind,
        [...namespaces].filter((namespace) => namespace !== undefined),
      );
    }
    return this.byKey.size > size;
  }

  /** False if the user may not list the kind in one of the namespaces. */
  private async listIn(kind: KindId, namespaces: readonly (string | undefined)[]): Promise<boolean> {
    const resource = this.view.kind(kind);
    if (!resource?.managed || this.listed.has(`${kind}/`)) return true;
    const idOf = (namespace: string | undefined): string => `${kind}/${namespace ?? ''}`;
    const places = resource.namespaced ? namespaces : [undefined];
    const missing = places.filter((namespace) => !this.listed.has(idOf(namespace)));
    const metadataOnly = kind === 'Secret' || (this.brief && needsOnlyMetadata(this.view.policies.behaviours, kind));
    const keep = (object: KubeObject): KubeObject => (this.brief ? compact(object, this.interner) : object);
    const add = (where: readonly (string | undefined)[], objects: readonly KubeObject[] | undefined): boolean => {
      if (objects === undefined) return false;
      for (const object of objects) this.byKey.set(keyOfObject(object), object);
      for (const namespace of where) this.listed.add(idOf(namespace));
      this.view.addListed(kind, where, objects);
      return true;
    };

    const named = missing.filter((namespace) => namespace !== undefined);
    if (add(named, await this.reader.tryTogether(resource, named, keep, { metadataOnly }))) return true;
    let isComplete = true;
    for (const namespace of missing)
      if (!add([namespace], await this.reader.collect({ resource, namespace }, keep, { metadataOnly })))
        isComplete = false;
    return isComplete;
  }
}

function placesOf(kinds: readonly KindId[], namespaces: readonly (string | undefined)[]): Place[] {
  return kinds.flatMap((kind) => namespaces.map((namespace): Place => [kind, namespace]));
}

function byKind(places: readonly Place[]): Map<KindId, Set<string | undefined>> {
  const result = new Map<KindId, Set<string | undefined>>();
  for (const [kind, namespace] of places)
    result.set(kind, (result.get(kind) ?? new Set<string | undefined>()).add(namespace));
  return result;
}

/** The kinds that a policy matches and does not edit, as an inheritance policy does with the parents of pods. */
function parentKindsOf({ spec, reach }: Policy): KindId[] {
  const kinds = valueAt(spec, ['match', 'kinds']);
  return (Array.isArray(kinds) ? kinds : [])
    .map((kind) => parseKind(String(kind)))
    .filter((kind) => !reach.kinds.includes(kind));
}
