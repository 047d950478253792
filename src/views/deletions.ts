import { policyIdOf, type PolicyId } from '../engine/contract/policy.js';
import { ledgerText } from '../engine/ledger/ledger.js';
import type { KubeObject } from '../model/objects.js';
import { bulkOf } from './bulk.js';

/** Forgetting a deletion only delays a reversal, so the record can be bounded. */
const MAX_REMEMBERED = 10_000;

/** Which policies this replica has seen deleted, and which workloads it has seen appear since. */
export class Deletions {
  private readonly policies = new Map<PolicyId, { readonly order: number; readonly createdAt: string }>();
  /** By UID. Objects of a cache's first list are not here, and count as older than every deletion. */
  private readonly appeared = new Map<string | undefined, number>();
  private count = 0;

  policyChanged(policy: KubeObject, isDeleted: boolean): void {
    this.policies.delete(policyIdOf(policy));
    if (!isDeleted) return;
    this.policies.set(policyIdOf(policy), { order: ++this.count, createdAt: policy.metadata.creationTimestamp ?? '' });
    if (this.policies.size > MAX_REMEMBERED) this.policies.delete(this.policies.keys().next().value ?? '');
  }

  objectChanged(before: KubeObject | undefined, after: KubeObject | undefined): void {
    if (after === undefined) this.appeared.delete(before?.metadata.uid);
    else if (before === undefined && mayHaveLedger(after)) this.appeared.set(after.metadata.uid, this.count);
  }

  /** The creation time of the policy, if it was seen deleted while this very object existed. */
  seenWith(id: PolicyId, { metadata }: KubeObject): string | undefined {
    const deletion = this.policies.get(id);
    return deletion && deletion.order > (this.appeared.get(metadata.uid) ?? 0) ? deletion.createdAt : undefined;
  }
}

function mayHaveLedger(object: KubeObject): boolean {
  return bulkOf(object) !== undefined || ledgerText(object) !== undefined;
}
