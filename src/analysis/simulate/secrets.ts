import { formatLedger, readLedger } from '../../engine/ledger/ledger.js';
import { describeSlot, slotKind } from '../../engine/ledger/slot.js';
import { describeChange } from '../../engine/planning/audit.js';
import { kindOf } from '../../model/kinds.js';
import { LEDGER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import type { Effect } from './report.js';

const HIDDEN = '(hidden)';
const HIDE_VALUES_THEMSELVES = ['MissingRequired', 'Forbidden', 'Exempted'];

/** A stored Secret's data is never fetched, but kubectl, kapp and others keep copies of it in annotations. */
export function withoutSecretData(effect: Effect): Effect {
  const { before, after } = effect;
  if (before === undefined || after === undefined || kindOf(after) !== 'Secret') return effect;
  const skips = effect.skips.map((skip) =>
    skip.slot && slotKind(skip.slot).isFreeText && !HIDE_VALUES_THEMSELVES.includes(skip.reason)
      ? { ...skip, message: `an annotation is skipped (${skip.reason})` }
      : skip,
  );
  const audits = effect.audits.map((audit) => ({
    ...audit,
    wouldChange: audit.changes.map((change) =>
      slotKind(change).isFreeText && change.to !== undefined ? `set ${describeSlot(change)}` : describeChange(change),
    ),
  }));
  return { ...effect, before: masked(before), after: masked(after), skips, audits };
}

function masked(secret: KubeObject): KubeObject {
  const edits = readLedger(secret).edits.map((edit) =>
    slotKind(edit).isFreeText && edit.was !== undefined ? { ...edit, was: HIDDEN } : edit,
  );
  const shown = (key: string, value: string): string => {
    if (key === LEDGER_ANNOTATION) return formatLedger('Secret', edits) ?? HIDDEN;
    return edits.some((edit) => edit.key === key && edit.set === value) ? value : HIDDEN;
  };
  const { annotations } = secret.metadata;
  const entries = Object.entries(annotations ?? {}).map(([key, value]) => [key, shown(key, value)] as const);
  // Applying output with no `data` would empty the Secret. A string there makes the API server refuse it instead.
  return {
    ...secret,
    metadata: { ...secret.metadata, annotations: annotations && Object.fromEntries(entries) },
    data: HIDDEN,
  };
}
