import type { KindId } from '../../model/kinds.js';
import type { Behaviour } from '../contract/behaviour.js';
import { byPrecedence, type Policy, type StoredPolicy } from './compile.js';
import { PolicyIndex } from './policy-index.js';
import { parsePolicyId, type PolicyId } from './registry.js';

/** Every policy at one moment. It never changes: a change makes a new set. */
export class PolicySet {
  private readonly byId: ReadonlyMap<PolicyId, StoredPolicy>;
  private readonly indexes = new Map<KindId, PolicyIndex>();
  private readonly byBehaviour = new Map<Behaviour, readonly Policy[]>();

  constructor(
    readonly behaviours: readonly Behaviour[],
    readonly all: readonly StoredPolicy[],
    /** Policy kinds that could not be listed. Their policies are unknown, not absent. */
    private readonly unknownKinds: ReadonlySet<string> = new Set(),
  ) {
    this.byId = new Map(all.map((policy) => [policy.id, policy]));
    const valid = all.filter((policy) => policy.valid).sort(byPrecedence);
    for (const kind of new Set(valid.flatMap(({ reach }) => reach.kinds))) {
      this.indexes.set(kind, new PolicyIndex(valid.filter(({ reach }) => reach.kinds.includes(kind))));
    }
    for (const behaviour of behaviours) {
      this.byBehaviour.set(
        behaviour,
        valid.filter((policy) => policy.behaviour === behaviour),
      );
    }
  }

  get(id: PolicyId): StoredPolicy | undefined {
    return this.byId.get(id);
  }

  indexFor(kind: KindId): PolicyIndex | undefined {
    return this.indexes.get(kind);
  }

  /** The behaviour's valid policies in every mode, in order of precedence. */
  of(behaviour: Behaviour): readonly Policy[] {
    return this.byBehaviour.get(behaviour) ?? [];
  }

  /** Whether the policy's edits stay as they are: it is paused, invalid, or of a kind that could not be read. */
  isFrozen(id: PolicyId): boolean {
    const policy = this.byId.get(id);
    if (policy === undefined) return this.unknownKinds.size > 0 && this.unknownKinds.has(parsePolicyId(id).kind);
    return !policy.valid || policy.spec.mode === 'Paused';
  }
}
