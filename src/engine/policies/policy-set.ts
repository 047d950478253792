import { parseKey } from '../../model/keys.js';
import type { KindId } from '../../model/kinds.js';
import type { KubeObject, StringMap } from '../../model/objects.js';
import type { Behaviour, Policies } from '../contract/behaviour.js';
import { byPrecedence, type Policy, type PolicyId, type StoredPolicy } from '../contract/policy.js';
import { PolicyIndex } from './policy-index.js';

/** A set never changes. A change to any policy makes a new one. */
export class PolicySet implements Policies {
  private readonly byId: ReadonlyMap<PolicyId, StoredPolicy>;
  private readonly indexes = new Map<KindId, PolicyIndex>();
  private readonly byBehaviour = new Map<Behaviour, readonly Policy[]>();

  constructor(
    readonly behaviours: readonly Behaviour[],
    readonly all: readonly StoredPolicy[],
    readonly unknownKinds: ReadonlySet<string> = new Set(),
  ) {
    this.byId = new Map(all.map((policy) => [policy.id, policy]));
    const valid = all.filter((policy) => policy.valid).sort(byPrecedence);
    for (const kind of new Set(valid.flatMap(({ reach }) => reach.kinds))) {
      this.indexes.set(kind, new PolicyIndex(valid.filter(({ reach }) => reach.kinds.includes(kind))));
    }
    for (const behaviour of behaviours) {
      const policies = valid.filter((policy) => behaviour.policyKinds.includes(policy.kind));
      this.byBehaviour.set(behaviour, policies);
    }
  }

  get(id: PolicyId): StoredPolicy | undefined {
    return this.byId.get(id);
  }

  candidates(kind: KindId, object: KubeObject, namespaceLabels: () => StringMap | undefined): readonly Policy[] {
    return this.indexes.get(kind)?.candidates(object, namespaceLabels) ?? [];
  }

  of(behaviour: Behaviour): readonly Policy[] {
    return this.byBehaviour.get(behaviour) ?? [];
  }

  isFrozen(id: PolicyId): boolean {
    const policy = this.byId.get(id);
    if (policy === undefined) return this.unknownKinds.size > 0 && this.unknownKinds.has(parseKey(id).kind);
    return !policy.valid || policy.spec.mode === 'Paused';
  }
}
