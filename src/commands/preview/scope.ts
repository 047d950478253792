/** The live objects that a preview plans. It starts with those that the files' policies reach, and grows. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Policy, StoredPolicy } from '../../engine/contract/policy.js';
import { scopeOf } from '../../engine/policies/match.js';
import { needsOnlyMetadata } from '../../engine/policies/registry.js';
import { valueAt } from '../../model/json.js';
import { keyOfObject, namespaceOf, type ObjectKey } from '../../model/keys.js';
import { DEFAULT_KINDS, kindOf, parseKind, type KindId } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { ClusterReader, unreadMessage } from '../../views/cluster-reader.js';
import type { Session } from '../session.js';

/** Undefined stands for every namespace. */
type Place = readonly [kind: KindId, namespace: string | undefined];

/** Beyond this many namespaces, one list of the whole cluster is quicker than a list of each. */
const MAX_SEPARATE_LISTS = 20;

export class Scope {
  private readonly byKey = new Map<ObjectKey, KubeObject>();
  /** `Kind/namespace`, or `Kind/` for a list of every namespace. */
  private readonly listed = new Set<string>();

  /** With `brief`, only metadata is fetched where a plan needs no more. */
  constructor(
    private readonly session: Session,
    private readonly view: ClusterView,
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
      for (const namespace of namespaces.has(undefined) ? [undefined] : namespaces) {
        if (!(await this.list(kind, namespace)))
          throw new Error(unreadMessage(this.session.reader.unread.values(), 'there is no preview of these policies'));
      }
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
      // One cluster-wide list is quicker. It has its own reader, so that a 403 here does not mark the kind as unread.
      if (namespaces.size > MAX_SEPARATE_LISTS)
        await this.list(kind, undefined, new ClusterReader(this.session.client));
      if (namespaces.has(undefined)) await this.list(kind, undefined);
      for (const namespace of namespaces) if (namespace !== undefined) await this.list(kind, namespace);
    }
    return this.byKey.size > size;
  }

  /** False if the user may not list the kind there. */
  private async list(kind: KindId, inNamespace: string | undefined, reader = this.session.reader): Promise<boolean> {
    const resource = this.view.kind(kind);
    const namespace = resource?.namespaced ? inNamespace : undefined;
    const id = `${kind}/${namespace ?? ''}`;
    if (!resource?.managed || this.listed.has(id) || this.listed.has(`${kind}/`)) return true;
    const metadataOnly = kind === 'Secret' || (this.brief && needsOnlyMetadata(this.view.policies.behaviours, kind));
    const objects = await reader.list({ resource, namespace }, { metadataOnly });
    if (objects === undefined) return false;
    for (const object of objects) this.byKey.set(keyOfObject(object), object);
    this.listed.add(id);
    return true;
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
