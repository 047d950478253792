/** The keys that a PersistentVolumeClaim must not inherit. */
import { conflict, skip, type Finding } from '../../engine/contract/findings.js';
import { describeSlot } from '../../engine/ledger/slot.js';
import { CLAIM_KIND, selectorLabelsOf } from '../../model/claims.js';
import type { Fault } from '../../model/faults.js';
import { own } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { builtInResource, kindFault, parseKind } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { inDomain } from '../../model/syntax.js';
import { heirKindsOf, type InheritanceSpec } from './policy.js';

/**
 * Kubernetes uses annotations in these domains to bind, provision and resize volumes. For example, a new claim that
 * inherited `pv.kubernetes.io/bind-completed` would be `Lost` for good.
 */
const STORAGE_DOMAINS = [
  'pv.kubernetes.io',
  'volume.kubernetes.io',
  'volume.beta.kubernetes.io',
  'volume.alpha.kubernetes.io',
];

export function claimFaults(spec: InheritanceSpec): Fault[] {
  if (!heirKindsOf(spec).includes(CLAIM_KIND)) return [];
  const message = "cannot be inherited by claims, because Kubernetes' storage controllers act on it";
  return (spec.annotations ?? []).flatMap(({ key }, index) =>
    STORAGE_DOMAINS.some((domain) => inDomain(key, domain))
      ? [{ path: ['spec', 'annotations', index, 'key'], message }]
      : [],
  );
}

export function claimWarnings(spec: InheritanceSpec): string[] {
  // Any custom kind may be an operator's, and control a StatefulSet.
  const mayHaveClaims = (text: string): boolean =>
    kindFault(text) !== undefined ||
    parseKind(text) === 'StatefulSet' ||
    builtInResource(parseKind(text)) === undefined;
  if (!heirKindsOf(spec).includes(CLAIM_KIND) || spec.parentLabel !== undefined) return [];
  return spec.match.kinds.some(mayHaveClaims)
    ? []
    : ["spec.to: only a StatefulSet's claims inherit; add StatefulSet to spec.match.kinds"];
}

/**
 * Operators and people find and delete a StatefulSet's claims by its selector labels. A claim with another value for
 * one would look like another workload's, so that edit is skipped, even if the claim lacks the label now.
 */
export function sparingSelector(finding: Finding, set: KubeObject): Finding {
  if (finding.type !== 'want' || finding.slot.at !== 'label') return finding;
  const { slot, value, source } = finding;
  const selected = own(selectorLabelsOf(set), slot.key);
  if (selected === undefined || selected === value) return finding;
  const message = `${describeSlot(slot)} is left alone, because ${nameOf(set)} selects on it`;
  return skip(source.id, { ...conflict('SelectedLabel', message), slot });
}
