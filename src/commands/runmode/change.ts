/** Writing a parent's run mode and its expiry. */
import {
  EXPIRES_ANNOTATION,
  EXPIRES_SLOT,
  expiriesOf,
  formatExpiries,
  RETURNS_ANNOTATION,
  returnValuesOf,
} from '../../behaviours/inheritance/expiry-annotations.js';
import { returnValuesAfter } from '../../behaviours/inheritance/temporary.js';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { manages } from '../../engine/ledger/managed-fields.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot, writeSlot } from '../../engine/ledger/slot.js';
import { withEarlierManagers } from '../../engine/updates/stand-ins.js';
import type { KubeClient } from '../../kube/client.js';
import type { Target } from '../../kube/target.js';
import { FIELD_MANAGER } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';

export const RUNMODE: Slot = { at: 'annotation', key: 'runmode' };

/** The value is the user's. Under Chaperone's own field manager, the webhook and `undo` would take it for ours. */
const MANAGER = `${FIELD_MANAGER}-runmode`;

/** What to write. Null removes an annotation. */
export type Annotations = Readonly<Record<string, string | null>>;

/** An undefined value is removed. */
export function annotationsFor(
  parent: KubeObject,
  { value, forMs }: { value: string | undefined; forMs: number | undefined },
  view: ClusterView,
): Annotations {
  const expiries = expiriesOf(parent);
  if (forMs === undefined) expiries.delete(RUNMODE.key);
  else {
    // The webhook drops an expiry that stays the same while the value changes, so a new value needs a new time.
    const at = timeIn(forMs);
    const isStale = at === expiries.get(RUNMODE.key) && value !== readSlot(parent, RUNMODE);
    expiries.set(RUNMODE.key, isStale ? timeIn(forMs + 1000) : at);
  }
  const expires = formatExpiries(expiries);
  const changed = writeSlot(writeSlot(parent, RUNMODE, value), EXPIRES_SLOT, expires);
  return {
    [RUNMODE.key]: value ?? null,
    [EXPIRES_ANNOTATION]: expires ?? null,
    // The webhook normally writes this annotation, but it fails open, so the command sends the value too.
    [RETURNS_ANNOTATION]: returnValuesAfter(parent, changed, view) ?? null,
  };
}

/** Fails with a conflict if the object has changed, since other keys' expiries may have. */
export function writeAnnotations(
  client: KubeClient,
  target: Target,
  parent: KubeObject,
  annotations: Annotations,
  { dryRun }: { dryRun?: boolean } = {},
): Promise<KubeObject> {
  const { uid, resourceVersion } = parent.metadata;
  const patch = { metadata: { uid, resourceVersion, annotations } };
  return client.patch(target, 'merge', patch, { query: { fieldManager: MANAGER, ...(dryRun && { dryRun: 'All' }) } });
}

/**
 * A temporary run mode stays with the field managers that held it `before`, so that their next apply does not conflict.
 * The webhook normally sees to that during the write, so this sends a patch only if the webhook was not called.
 */
export async function handBack(
  client: KubeClient,
  target: Target,
  parent: KubeObject,
  before: KubeObject,
): Promise<void> {
  const holdsIt = parent.metadata.managedFields?.some((entry) => entry.manager === MANAGER && manages(entry, RUNMODE));
  if (!holdsIt) return;
  const { uid, resourceVersion, managedFields } = withEarlierManagers(parent, before, [RUNMODE]).metadata;
  await client.patch(
    target,
    'merge',
    { metadata: { uid, resourceVersion, managedFields } },
    { query: { fieldManager: MANAGER } },
  );
}

/** The run mode that the parent had before its temporary one. */
export function earlierRunmode(parent: KubeObject): string | undefined {
  return expiriesOf(parent).has(RUNMODE.key) ? returnValuesOf(parent).get(RUNMODE.key) : undefined;
}

function timeIn(ms: number): string {
  return new Date(Math.ceil((Date.now() + ms) / 1000) * 1000).toISOString().replace('.000Z', 'Z');
}
