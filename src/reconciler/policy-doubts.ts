import { parsePolicyId, policyKindNamed, type PolicyId } from '../engine/policies/registry.js';
import type { KubeClient } from '../kube/client.js';
import { resourceName } from '../model/kinds.js';
import { CRDS } from '../views/catalog.js';
import { READ_TIMEOUT_MS } from '../views/live-reader.js';
import type { PolicyStore } from '../views/policy-store.js';
import { SharedReads } from '../views/shared-reads.js';

/** A policy's UID and generation, `absent`, or undefined when the API server cannot vouch for either. */
type Version = string | undefined;

/** Before an edit is taken back, checks that the cache is right about the policy that made it. */
export class PolicyDoubts {
  private readonly reads = new SharedReads<Version>();

  constructor(
    private readonly client: KubeClient,
    private readonly policies: PolicyStore,
    private readonly signal: AbortSignal,
  ) {}

  /** Resolves with a test, since the cache may catch up or move on. `since` is as `SharedReads` takes it. */
  async check(ids: Iterable<PolicyId>, since: number): Promise<(id: PolicyId) => boolean> {
    const read = async (id: PolicyId): Promise<[PolicyId, Version]> => [
      id,
      await this.reads.read(id, since, () => this.liveVersion(id)),
    ];
    const live = new Map(await Promise.all([...ids].filter(namesPolicy).map(read)));
    return (id) => namesPolicy(id) && live.get(id) !== this.cachedVersion(id);
  }

  private cachedVersion(id: PolicyId): string {
    const metadata = this.policies.stored(id)?.metadata;
    return metadata === undefined ? 'absent' : `${metadata.uid} ${metadata.generation}`;
  }

  private async liveVersion(id: PolicyId): Promise<Version> {
    const { kind, namespace, name } = parsePolicyId(id);
    const resource = policyKindNamed(kind);
    if (resource === undefined) return undefined;
    const options = { metadataOnly: true, timeoutMs: READ_TIMEOUT_MS, signal: this.signal };
    try {
      const policy = await this.client.get({ resource, namespace, name }, options);
      if (policy !== undefined) return `${policy.metadata.uid} ${policy.metadata.generation}`;
      // Deleting a CRD deletes its objects in the ordinary way, and an uninstall must strip nothing.
      const crd = await this.client.get({ resource: CRDS, name: resourceName(resource) }, options);
      return crd === undefined || crd.metadata.deletionTimestamp ? undefined : 'absent';
    } catch {
      return undefined;
    }
  }
}

/** A ledger can name anything. Only what could be a policy can be doubted. */
function namesPolicy(id: string): boolean {
  const { kind, namespace, name } = parsePolicyId(id);
  const parts = namespace === undefined ? [name] : [namespace, name];
  return policyKindNamed(kind)?.namespaced === (namespace !== undefined) && parts.every((part) => /^\w/.test(part));
}
