/** The names and labels of what the suite creates. */

/** Holds the applications and the load. */
export const NAMESPACE = 'chaperone-e2e';
/** Chaperone leaves its own namespace alone, so it needs another. */
export const SYSTEM_NAMESPACE = 'chaperone-e2e-system';
export const RELEASE = 'chaperone';
/** The commit of the last release. */
export const PREVIOUS_RELEASE = '4985eed';

/** Every pod of the suite has this label, Chaperone's included. The suite's own drains evict no other pod. */
export const SUITE_LABELS = { 'app.kubernetes.io/part-of': 'chaperone-e2e' };
export const CHAPERONE_LABELS = { 'app.kubernetes.io/name': 'chaperone' };
/** The policy selects workloads by this label, and the controls lack it. */
export const PROTECTED_LABELS = { protected: 'true' };

export type Labels = Readonly<Record<string, string>>;

export function selectorOf(labels: Labels): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');
}
