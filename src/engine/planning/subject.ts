import { own } from '../../model/json.js';
import { namespaceOf } from '../../model/keys.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { MIRROR_POD_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { isManagedRevision } from '../../model/workloads.js';
import type { ClusterView } from '../contract/behaviour.js';
import { declaredIn, type Declared } from '../ledger/declared.js';
import { isIntact, ledgerText, readLedger, undoEdits, type Ledger } from '../ledger/ledger.js';
import type { Edit } from '../ledger/slot-kind.js';
import { firstAnswer } from '../policies/registry.js';

/** Why the object is never edited or refused, if that is so. */
export function exemptionOf(object: KubeObject, kind: KindId, settings: Settings): string | undefined {
  const { annotations, deletionTimestamp } = object.metadata;
  if (settings.excludedNamespaces.has(namespaceOf(object) ?? '')) return 'its namespace is excluded';
  if (deletionTimestamp) return 'it is being deleted';
  if (kind === 'Pod' && own(annotations, MIRROR_POD_ANNOTATION) !== undefined) return 'it is a mirror pod';
  return isManagedRevision(object, kind) ? 'it is a revision that a built-in controller manages' : undefined;
}

/** The ledger's entries that are still ours: intact, not taken over by the user's manifest, and safe to act on. */
export function standingEdits(object: KubeObject, ledger: Ledger, declared: Declared, view: ClusterView): Edit[] {
  const kind = kindOf(object);
  return ledger.edits.filter(
    (edit) => isIntact(object, edit) && !declared(edit, edit.set) && whyDistrusted(edit, kind, view) === undefined,
  );
}

export function whyDistrusted(edit: Edit, kind: KindId, { policies, settings }: ClusterView): string | undefined {
  return firstAnswer(policies.behaviours, (behaviour) => behaviour.distrusts?.(edit, kind, settings));
}

const writtenForms = new WeakMap<KubeObject, KubeObject>();

/** Another object as its users wrote it. Every pod of a workload asks about the same parent, so the answer is kept. */
export function asWritten(object: KubeObject, view: ClusterView): KubeObject {
  if (ledgerText(object) === undefined) return object;
  let written = writtenForms.get(object);
  if (written === undefined) {
    written = undoEdits(object, standingEdits(object, readLedger(object), declaredIn(object), view));
    writtenForms.set(object, written);
  }
  return written;
}
