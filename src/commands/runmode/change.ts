/** Writing a parent's run mode and its expiry. */
import { EXPIRES_ANNOTATION, expiriesOf, formatExpiries } from '../../behaviours/inheritance/expiry.js';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { readSlot } from '../../engine/ledger/slot.js';
import type { KubeClient } from '../../kube/client.js';
import type { Target } from '../../kube/target.js';
import { FIELD_MANAGER } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';

export const RUNMODE: Slot = { at: 'annotation', key: 'runmode' };

/** The value is the user's. Under Chaperone's own field manager, the webhook and `undo` would take it for ours. */
const MANAGER = `${FIELD_MANAGER}-runmode`;

/** An undefined value is removed. Fails with a conflict if the object has changed, since other keys' expiries may have. */
export function writeRunmode(
  client: KubeClient,
  target: Target,
  parent: KubeObject,
  { value, forMs, dryRun }: { value: string | undefined; forMs: number | undefined; dryRun?: boolean },
): Promise<KubeObject> {
  const expiries = expiriesOf(parent);
  if (forMs === undefined) expiries.delete(RUNMODE.key);
  else {
    // The webhook drops an expiry that stays the same while the value changes, so a new value needs a new time.
    const at = timeIn(forMs);
    const isStale = at === expiries.get(RUNMODE.key) && value !== readSlot(parent, RUNMODE);
    expiries.set(RUNMODE.key, isStale ? timeIn(forMs + 1000) : at);
  }
  const annotations = { [RUNMODE.key]: value ?? null, [EXPIRES_ANNOTATION]: formatExpiries(expiries) ?? null };
  const { uid, resourceVersion } = parent.metadata;
  const patch = { metadata: { uid, resourceVersion, annotations } };
  return client.patch(target, 'merge', patch, { query: { fieldManager: MANAGER, ...(dryRun && { dryRun: 'All' }) } });
}

function timeIn(ms: number): string {
  return new Date(Math.ceil((Date.now() + ms) / 1000) * 1000).toISOString().replace('.000Z', 'Z');
}
