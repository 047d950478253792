import type { BaselineResult } from '../../analysis/check/baseline.js';
import type { CheckReport, Finding, Identity } from '../../analysis/check/finding.js';

/** What the formats print. With a baseline, `findings` are only those that it does not list. */
export interface Outcome extends CheckReport {
  readonly baseline?: BaselineResult;
  readonly baselineFile?: { readonly path: string; readonly isWritten: boolean };
}

export function fails({ severity }: Finding, strict = false): boolean {
  return strict || severity === 'error';
}

/** As in `MissingRequired: label team on each Pod (ClusterMetadataPolicy/billing)`. */
export function titleOf({ by, reason, key, at, on }: Identity): string {
  return `${reason}${key ? `: ${at ?? 'key'} ${key}` : ''}${on ? ` on each ${on}` : ''} (${by})`;
}
