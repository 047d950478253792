import type { Skip } from '../../engine/contract/findings.js';
import { keyOfObject, type ObjectKey } from '../../model/keys.js';
import type { Effect } from './report.js';

export interface ListedSkip extends Skip {
  readonly object: ObjectKey;
  /** The kind of the object's new child, if the skip is that child's. */
  readonly child?: string | undefined;
}

/** Every skip as data. What an audited or paused policy would do is a note with the reason `WouldChange`. */
export function listSkips(effects: readonly Effect[]): ListedSkip[] {
  return effects.flatMap((effect) => {
    const subject = effect.after ?? effect.before;
    if (subject === undefined) return [];
    return [effect, ...(effect.children ?? [])].flatMap((each) => {
      const where = { object: keyOfObject(subject), child: each === effect ? undefined : each.after?.kind };
      const audited = each.audits.flatMap(({ by, wouldChange }) =>
        wouldChange.map((step): Skip => ({ by, severity: 'note', reason: 'WouldChange', message: `would ${step}` })),
      );
      return [...each.skips, ...audited].map(({ by, severity, reason, message }) => ({
        ...where,
        by,
        severity,
        reason,
        message,
      }));
    });
  });
}
