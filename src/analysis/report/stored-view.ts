import type { Behaviour } from '../../engine/contract/behaviour.js';
import { isPolicy } from '../../engine/contract/policy.js';
import { unknown, unlisted, type Listing, type Lookup, type Query } from '../../engine/contract/view.js';
import type { ObjectRef } from '../../model/keys.js';
import { builtInResource, customKindsAmong, kindId, type KindId, type KindInfo } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { StaticView } from '../../views/static-view.js';

/** How much of a cluster a list of its objects holds. */
export interface Extent {
  /** The kinds that Chaperone manages there. */
  readonly managed: readonly KindInfo[];
  /** The kinds of which the list holds every object. */
  readonly listed: readonly KindId[];
  /** The kinds that the user may not list. */
  readonly unread: readonly KindId[];
}

/** A cluster's objects, read beforehand. An object of a kind that was not listed is unknown, and not absent. */
export class StoredView extends StaticView {
  private readonly managed: ReadonlyMap<KindId, KindInfo>;

  constructor(
    objects: readonly KubeObject[],
    behaviours: readonly Behaviour[],
    settings: Settings,
    private readonly extent: Extent,
  ) {
    super(objects.filter(isPolicy), behaviours, settings);
    this.managed = new Map(extent.managed.map((info) => [kindId(info.group, info.kind), info]));
    for (const object of objects) this.put(object);
  }

  override customKinds(): KindId[] {
    return customKindsAmong(this.managed.values());
  }

  override kind(kind: KindId): KindInfo | undefined {
    const managed = this.managed.get(kind);
    const builtIn = managed ? undefined : builtInResource(kind);
    return builtIn ? { ...builtIn, managed: false } : managed;
  }

  override get(ref: ObjectRef): Lookup {
    const lookup = super.get(this.kind(ref.kind)?.namespaced === false ? { ...ref, namespace: undefined } : ref);
    if (lookup.state === 'found' || this.extent.listed.includes(ref.kind)) return lookup;
    // An unmanaged kind is a lasting unknown, as it is for the server. One that the user may not list leaves a doubt.
    return unknown(`${ref.kind} objects were not read`, !this.extent.unread.includes(ref.kind));
  }

  override find(query: Query): Listing {
    return this.extent.unread.includes(query.kind) ? unlisted(query.kind) : super.find(query);
  }
}
