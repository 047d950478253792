/**
 * Recognises a rollback by the template that it writes. The field manager proves nothing, as a client can choose any.
 */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { findAll, selectorOf } from '../../engine/contract/lookups.js';
import { ledgerText, parseLedger } from '../../engine/ledger/ledger.js';
import { slotKind } from '../../engine/ledger/slot.js';
import { isMap, own, sameJson, valueAt, type JsonMap } from '../../model/json.js';
import { builtInResource, kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject } from '../../model/objects.js';
import { managersOf } from '../../model/workloads.js';

const TEMPLATE = ['spec', 'template'];
/** `kubectl rollout restart` sets this. It is in no manifest, so a rollback by Helm or Argo CD leaves it in place. */
const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

/** Whether the write returns the workload to the pod template of another revision that it still keeps. */
export function isRollback(object: KubeObject, oldObject: KubeObject, view: ClusterView): boolean {
  if (sameJson(valueAt(object, TEMPLATE), valueAt(oldObject, TEMPLATE))) return false;
  const kind = kindOf(object);
  const revisionKinds = ['ReplicaSet', 'ControllerRevision'].filter(
    (each) => builtInResource(kind) === undefined || managersOf(each).includes(kind),
  );
  // No cache holds a revision's whole template. Only a write that would otherwise be refused costs this read.
  const revisions = findAll(view, revisionKinds, {
    namespace: object.metadata.namespace ?? '',
    selector: selectorOf(oldObject, view),
    live: true,
    where: (revision) => controllerOf(revision)?.uid === oldObject.metadata.uid,
  });
  // A refused rollback prolongs an outage, so the write passes if the revisions cannot be read.
  if (revisions.state === 'unknown') return true;
  const returnsTo = (revision: KubeObject, ignored: readonly string[]): boolean =>
    hasTemplateOf(object, revision, ignored) && !hasTemplateOf(oldObject, revision, ignored);
  return revisions.objects.some((revision) => returnsTo(revision, []) || returnsTo(revision, [RESTARTED_AT]));
}

function hasTemplateOf(workload: KubeObject, revision: KubeObject, ignoredAnnotations: readonly string[]): boolean {
  const kind = kindOf(workload);
  const [sent, kept] = [valueAt(workload, TEMPLATE), valueAt(revision.data ?? revision, TEMPLATE)];
  // Our own template labels follow the current policies, so they are ignored. Each revision has a copy of its ledger.
  const ours = new Set(
    [workload, revision]
      .flatMap((each) => parseLedger(ledgerText(each) ?? '', kind).edits)
      .flatMap((edit) => (slotKind(edit).isInPodTemplate ? edit.key : [])),
  );
  const usersMetadata = (template: unknown): JsonMap[] => [
    without(valueAt(template, ['metadata', 'labels']), (key) => ours.has(key) || key.endsWith('pod-template-hash')),
    without(valueAt(template, ['metadata', 'annotations']), (key) => ignoredAnnotations.includes(key)),
  ];
  const sameSpec = builtInResource(kind) === undefined ? sameBeforeDefaults : sameJson;
  return (
    sameJson(usersMetadata(sent), usersMetadata(kept)) && sameSpec(valueAt(sent, ['spec']), valueAt(kept, ['spec']))
  );
}

function without(map: unknown, isIgnored: (key: string) => boolean): JsonMap {
  return Object.fromEntries(Object.entries(isMap(map) ? map : {}).filter(([key]) => !isIgnored(key)));
}

/**
 * A custom workload's template is stored as it was written. In its ReplicaSets, the API server has added defaults,
 * dropped empty values, and respelt the quantities under `resources`, such as 0.5 to "500m".
 */
function sameBeforeDefaults(written: unknown, stored: unknown): boolean {
  if (Array.isArray(written)) {
    const items: unknown[] = Array.isArray(stored) ? stored : [];
    return written.length === items.length && written.every((item, index) => sameBeforeDefaults(item, items[index]));
  }
  if (!isMap(written)) return written === stored || (!written && stored === undefined);
  return Object.entries(written).every(
    ([key, value]) => key === 'resources' || sameBeforeDefaults(value, isMap(stored) ? own(stored, key) : undefined),
  );
}
