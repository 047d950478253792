import type { PolicyId } from '../engine/contract/policy.js';
import { policyKindNamed } from '../engine/policies/registry.js';
import type { PolicyKind } from '../engine/schema/policy-kind.js';
import type { KubeClient } from '../kube/client.js';
import { parseKey } from '../model/keys.js';
import { resourceName } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { CRDS } from '../views/catalog.js';
import { READ_TIMEOUT_MS } from '../views/live-reader.js';
import { SharedReads } from '../views/shared-reads.js';
import { ClusterState } from '../views/state.js';

/** A policy's UID and generation, or `absent`. It is undefined when the API server could confirm neither. */
type Version = string | undefined;

/**
 * A stale cache can make a policy look deleted or changed, and its edits would then be taken back by mistake. This
 * compares the cached policy with the one on the API server first.
 */
export class PolicyVerifier {
  /** The creation time of each policy kind's CRD, as last read. */
  private readonly installedAt = new Map<string, string | undefined>();
  private readonly reads = new SharedReads<Version>();

  constructor(
    private readonly client: KubeClient,
    private readonly state: ClusterState,
    private readonly signal: AbortSignal,
  ) {}

  /**
   * Reads the policies from the API server, sharing any read that began after `since`. Resolves with a function that is
   * true for a policy whose cached version is unconfirmed. It is a function because the cache can change before the
   * caller uses the answer.
   */
  async check(ids: Iterable<PolicyId>, since: number): Promise<(id: PolicyId) => boolean> {
    const isPolicyId = (id: string): boolean => this.kindOf(id) !== undefined;
    const read = async (id: PolicyId): Promise<[PolicyId, Version]> => [
      id,
      await this.reads.read(id, since, () => this.liveVersion(id)),
    ];
    const live = new Map(await Promise.all([...ids].filter(isPolicyId).map(read)));
    return (id) => isPolicyId(id) && live.get(id) !== this.cachedVersion(id);
  }

  /**
   * Whether the policy is absent and may be on its way, as in a restore: nobody was seen to delete it while the object
   * existed. A policy that is older than its CRD went with an earlier CRD, which is no deletion. Call `check` first.
   */
  mayBeRestored(id: PolicyId, object: KubeObject): boolean {
    const kind = this.kindOf(id)?.kind;
    if (kind === undefined || this.state.policies.get(id) !== undefined) return false;
    const createdAt = this.state.deletions.seenWith(id, object);
    return createdAt === undefined || createdAt < (this.installedAt.get(kind) ?? '');
  }

  private cachedVersion(id: PolicyId): string {
    const metadata = this.state.policies.stored(id)?.metadata;
    return metadata === undefined ? 'absent' : `${metadata.uid} ${metadata.generation}`;
  }

  private async liveVersion(id: PolicyId): Promise<Version> {
    const { namespace, name } = parseKey(id);
    const resource = this.kindOf(id);
    if (resource === undefined) return undefined;
    const options = { metadataOnly: true, timeoutMs: READ_TIMEOUT_MS, signal: this.signal };
    try {
      const policy = await this.client.get({ resource, namespace, name }, options);
      if (policy !== undefined) return `${policy.metadata.uid} ${policy.metadata.generation}`;
      // Deleting a CRD also deletes its policies, and an uninstall must not take edits back. So a missing policy counts
      // as deleted only while its CRD exists and is not being deleted.
      const crd = await this.client.get({ resource: CRDS, name: resourceName(resource) }, options);
      this.installedAt.set(resource.kind, crd?.metadata.creationTimestamp);
      return crd === undefined || crd.metadata.deletionTimestamp ? undefined : 'absent';
    } catch {
      return undefined;
    }
  }

  /** Anyone can edit a ledger, so it can name anything. Returns undefined unless the ID could be that of a policy. */
  private kindOf(id: string): PolicyKind | undefined {
    const { kind, namespace, name } = parseKey(id);
    const resource = policyKindNamed(this.state.behaviours, kind);
    const isWellFormed = [namespace ?? name, name].every((part) => /^\w/.test(part));
    return isWellFormed && resource?.namespaced === (namespace !== undefined) ? resource : undefined;
  }
}
