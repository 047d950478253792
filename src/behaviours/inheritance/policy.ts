import { z } from 'zod';
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { byPrecedence, type Policy } from '../../engine/contract/policy.js';
import {
  clusterMatch,
  commonFields,
  labelKey,
  labelValue,
  nonEmptyList,
  onConflict,
  writableAnnotationKey,
  writableLabelKey,
} from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';
import { quote } from '../../model/syntax.js';

const inheritedAnnotation = z.strictObject({
  key: writableAnnotationKey.describe('The annotation key, such as runmode.'),
  default: z.string().optional().describe('The value for pods whose parent does not set the key.'),
  allowed: nonEmptyList(z.string()).optional().describe('The only values that a parent may be given.'),
});

const inheritedLabel = z.strictObject({
  key: writableLabelKey.describe('The label key, such as team.'),
  default: labelValue.optional().describe('The value for pods whose parent does not set the key.'),
  allowed: nonEmptyList(labelValue).optional().describe('The only values that a parent may be given.'),
});

const spec = z.strictObject({
  ...commonFields,
  match: clusterMatch.describe('The parents. All parts must hold.'),
  // The API server would store a default in every policy, and an older release would then reject them all as having an
  // unknown field. See `adoptExisting`.
  to: nonEmptyList(z.enum(['Pod', 'PersistentVolumeClaim']))
    .optional()
    .describe("What inherits: Pod, PersistentVolumeClaim (a StatefulSet's claims), or both. Only pods, unless set."),
  annotations: z
    .array(inheritedAnnotation)
    .optional()
    .describe('The annotations that are inherited. Give these, labels, or both.'),
  labels: z
    .array(inheritedLabel)
    .optional()
    .describe('The labels that are inherited. One that a controller selects on is never changed.'),
  parentLabel: labelKey
    .optional()
    .describe("Find a pod's parent by this label, whose value is the parent's name, in place of ownership."),
  onConflict: onConflict('Overwrite'),
});

export type ClusterInheritancePolicySpec = z.input<typeof spec>;
export type InheritanceSpec = z.output<typeof spec>;
export type InheritedKey = z.output<typeof inheritedAnnotation> & { readonly at: 'label' | 'annotation' };

export type HeirKind = NonNullable<InheritanceSpec['to']>[number];

/** The kinds that inherit under the policy. */
export function heirKindsOf({ to = ['Pod'] }: InheritanceSpec): HeirKind[] {
  return [...new Set(to)];
}

export function inheritedKeys({ labels = [], annotations = [] }: InheritanceSpec): InheritedKey[] {
  // This runs for every pod, and V8 is slow to add a field after a spread. So `at` comes first.
  return [
    ...labels.map((each) => ({ at: 'label' as const, ...each })),
    ...annotations.map((each) => ({ at: 'annotation' as const, ...each })),
  ];
}

export const CLUSTER_INHERITANCE_POLICY = definePolicyKind<InheritanceSpec>({
  kind: 'ClusterInheritancePolicy',
  shortName: 'cinp',
  namespaced: false,
  description:
    "Keeps a parent's labels and annotations, such as team and runmode, on its live pods and claims without restarting them.",
  spec,
});

export function isAllowed({ allowed }: Pick<InheritedKey, 'allowed'>, value: string | undefined): boolean {
  return value === undefined || allowed === undefined || allowed.includes(value);
}

export function choices({ allowed = [] }: InheritedKey): string {
  return allowed.map(quote).join(', ');
}

/** The valid inheritance policies in every mode, in order of precedence. */
export function inheritancePolicies({ policies }: ClusterView): Policy<InheritanceSpec>[] {
  return policies.all
    .filter((policy): policy is Policy<InheritanceSpec> => policy.valid && policy.kind === CLUSTER_INHERITANCE_POLICY)
    .sort(byPrecedence);
}
