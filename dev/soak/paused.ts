/**
 * What a paused policy keeps depends on the past. Policies are paused only while the cluster is known to be right, so
 * they hold what the record of that moment wanted. Where timing decides whether an edit survived, both results pass.
 */
import type { StringMap } from '../../src/model/objects.js';
import type { Json } from '../control-plane/index.js';
import * as expected from './expected.js';
import { idOf, lookUp, POOL_LABEL, type UserRecord } from './record.js';

/** The record as it was at the pause, if this policy is still paused and the object with this UID existed then. */
function heldBy(record: UserRecord, policy: string, uid: string): UserRecord | undefined {
  const isHeld = record.policies.get(policy)?.spec.mode === 'Paused' && record.pause?.uids.has(uid);
  return isHeld ? record.pause?.before : undefined;
}

function manifestIn(record: UserRecord, manifest: Json): Json {
  return record.objects.get(idOf(manifest))?.manifest ?? manifest;
}

function touched({ pause }: UserRecord, manifest: Json, ...parts: string[]): boolean {
  return parts.some((part) => pause?.touched.has(`${idOf(manifest)} ${part}`));
}

/** Each set of labels that the object may have. */
export function allowedLabels(record: UserRecord, manifest: Json, uid: string): StringMap[] {
  let allowed = [expected.expectedLabels(record, manifest)];
  if (record.pause === undefined) return allowed;
  const { before, rewritten } = record.pause;
  for (const [key, { value, by }] of expected.labelEdits(before, manifestIn(before, manifest))) {
    if (!heldBy(record, by, uid)) continue;
    // Only `tier` has rivals. One that outranks the paused policy, however briefly, ends its edit.
    const rivals = expected.labelPolicies(manifest).filter((id) => id !== by);
    const hadRival = rivals.some((id) => rewritten.has(id)) || touched(record, manifest, 'group', POOL_LABEL);
    const mayBeLost = touched(record, manifest, key) || (key === 'tier' && hadRival);
    allowed = allowed.flatMap((labels) => [{ ...labels, [key]: value }, ...(mayBeLost ? [labels] : [])]);
  }
  return allowed;
}

export function templateLabels(record: UserRecord, workload: Json, uid: string): StringMap {
  return expected.expectedTemplateLabels(heldBy(record, 'ClusterMetadataPolicy/mesh', uid) ?? record, workload);
}

export function runMode(record: UserRecord, workload: Json, podUid: string): string | undefined {
  const source = heldBy(record, 'ClusterInheritancePolicy/runmode', podUid) ?? record;
  return expected.expectedRunMode(source, manifestIn(source, workload));
}

export function annotations(record: UserRecord, manifest: Json, uid: string): StringMap {
  return expected.expectedAnnotations(heldBy(record, 'ClusterDisruptionPolicy/budget', uid) ?? record, manifest);
}

export function owners(record: UserRecord, manifest: Json, uid: string): Json[] {
  const source = heldBy(record, `OwnershipClaim/${manifest.metadata.namespace}/claim`, uid) ?? record;
  return [...expected.usersOwners(record, manifest), ...expected.claimedOwners(source, manifestIn(source, manifest))];
}

/** Each budget that the workload's companion may have. Undefined stands for no companion. */
export function allowedBudgets(record: UserRecord, workload: Json, uid: string): Json[] {
  const before = heldBy(record, 'ClusterDisruptionPolicy/budget', uid);
  if (before === undefined) return [expected.expectedBudget(record, workload)];
  const held = expected.expectedBudget(before, manifestIn(before, workload));
  const { name, namespace } = workload.metadata;
  if (held === undefined || lookUp(record, 'PodDisruptionBudget', name, namespace)) return [undefined];
  const { replicas } = workload.spec;
  return [
    ...(replicas === 0 || expected.allowsEviction(held, replicas) ? [held] : []),
    ...(touched(record, workload, 'replicas') ? [expected.LOOSENED] : []),
    // The user's own budget came and went.
    ...(touched(record, { ...workload, kind: 'PodDisruptionBudget' }, 'existence') ? [undefined] : []),
  ];
}
