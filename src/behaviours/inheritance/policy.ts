import { z } from 'zod';
import {
  clusterMatch,
  commonFields,
  labelKey,
  nonEmptyList,
  onConflict,
  writableAnnotationKey,
} from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';

const inheritedAnnotation = z.strictObject({
  key: writableAnnotationKey.describe('The annotation key, such as runmode.'),
  default: z.string().optional().describe('The value for pods whose parent does not set the key.'),
  allowed: nonEmptyList(z.string()).optional().describe('The only values that a parent may be given.'),
});

const spec = z.strictObject({
  ...commonFields,
  match: clusterMatch.describe('The parents. All parts must hold.'),
  annotations: nonEmptyList(inheritedAnnotation).describe('The annotations that pods inherit.'),
  parentLabel: labelKey
    .optional()
    .describe("Find a pod's parent by this label, whose value is the parent's name, in place of ownership."),
  onConflict: onConflict('Overwrite'),
});

export type InheritanceSpec = z.output<typeof spec>;
export type InheritedAnnotation = z.output<typeof inheritedAnnotation>;

export const CLUSTER_INHERITANCE_POLICY = definePolicyKind<InheritanceSpec>({
  kind: 'ClusterInheritancePolicy',
  shortName: 'cinp',
  namespaced: false,
  description: "Keeps a parent's annotations, such as runmode, on its live pods without restarting them.",
  spec,
});
