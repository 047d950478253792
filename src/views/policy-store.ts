import type { Logger } from 'pino';
import type { Behaviour } from '../engine/contract/behaviour.js';
import { policyIdOf, type PolicyId, type StoredPolicy } from '../engine/contract/policy.js';
import { compilePolicy } from '../engine/policies/compile.js';
import { PolicySet } from '../engine/policies/policy-set.js';
import { policyKindsOf } from '../engine/policies/registry.js';
import { dropBookkeeping, ObjectCache } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { parseKey } from '../model/keys.js';
import type { KubeObject } from '../model/objects.js';
import type { Settings } from '../model/settings.js';
import { Deletions } from './deletions.js';

export interface PolicyStoreOptions {
  readonly client: KubeClient;
  readonly behaviours: readonly Behaviour[];
  readonly settings: Settings;
  readonly log: Logger;
  readonly deletions: Deletions;
  /** A policy came, went or has a new spec. */
  readonly onChange: (id: PolicyId, before: StoredPolicy | undefined) => void;
  readonly onState: () => void;
}

/** The cluster's policies, each compiled once a generation. */
export class PolicyStore {
  readonly caches = new Map<string, ObjectCache>();
  private readonly compiled = new Map<PolicyId, StoredPolicy>();
  private snapshot: PolicySet | undefined;

  constructor(private readonly options: PolicyStoreOptions) {
    const { client, log, behaviours } = options;
    for (const resource of policyKindsOf(behaviours)) {
      const onChange = this.changed.bind(this);
      const onState = (): void => {
        this.snapshot = undefined;
        options.onState();
      };
      const cache = new ObjectCache({
        client,
        log,
        resource,
        metadataOnly: false,
        trim: trimPolicy,
        onChange,
        onState,
      });
      this.caches.set(resource.kind, cache);
    }
  }

  get current(): PolicySet {
    if (this.snapshot === undefined) {
      const unknownKinds = [...this.caches].filter(([, cache]) => !cache.synced || cache.error).map(([kind]) => kind);
      this.snapshot = new PolicySet(this.options.behaviours, [...this.compiled.values()], new Set(unknownKinds));
    }
    return this.snapshot;
  }

  get(id: PolicyId): StoredPolicy | undefined {
    return this.compiled.get(id);
  }

  /** With its latest status, which a compiled policy does not follow. */
  stored(id: PolicyId): KubeObject | undefined {
    const { kind, namespace, name } = parseKey(id);
    return this.caches.get(kind)?.get(namespace, name);
  }

  private changed(before: KubeObject | undefined, after: KubeObject | undefined): void {
    const object = after ?? before;
    if (object === undefined || (before && after && before.metadata.generation === after.metadata.generation)) return;
    const id = policyIdOf(object);
    const earlier = this.compiled.get(id);
    if (after === undefined) this.compiled.delete(id);
    else this.compiled.set(id, compilePolicy(after, this.options.behaviours, this.options.settings));
    this.options.deletions.policyChanged(object, after === undefined);
    this.snapshot = undefined;
    this.options.onChange(id, earlier);
  }
}

/** Keeps the time at which the status was written, which tells a new leader what the last one had seen. */
function trimPolicy(policy: KubeObject): KubeObject {
  const managedFields = policy.metadata.managedFields
    ?.filter(({ subresource }) => subresource === 'status')
    .map(({ subresource, time }) => ({ subresource, time }));
  return { ...policy, metadata: { ...dropBookkeeping(policy).metadata, managedFields } };
}
