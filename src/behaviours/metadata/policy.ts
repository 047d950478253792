import { z } from 'zod';
import {
  adoptExisting,
  checkedText,
  clusterMatch,
  commonFields,
  labelKey,
  labelValue,
  namespacedMatch,
  onConflict,
  writableAnnotationKey,
  writableAnnotations,
  writableLabelKey,
  writableLabels,
} from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';
import { labelsPathFault } from '../../model/syntax.js';
import { requireField } from '../requirements/schema.js';

const MATCH_DESCRIPTION = 'The objects to edit. All parts must hold.';

const labelFrom = z.strictObject({
  key: writableLabelKey.describe('The label to set.'),
  namespaceLabel: labelKey.describe(
    "The namespace's label that has the value. kubernetes.io/metadata.name gives the namespace's name.",
  ),
  default: labelValue.optional().describe('The value where the namespace lacks that label.'),
});

const clusterSpec = z.strictObject({
  ...commonFields,
  match: clusterMatch.describe(MATCH_DESCRIPTION),
  labels: writableLabels.optional().describe('Labels to set.'),
  annotations: writableAnnotations.optional().describe('Annotations to set.'),
  labelsFromNamespace: z
    .array(writableLabelKey)
    .optional()
    .describe("Label keys to copy from the object's namespace. The copies follow the namespace."),
  labelsFrom: z
    .array(labelFrom)
    .optional()
    .describe("Labels whose values come from the object's namespace, under any key. They follow the namespace."),
  require: requireField
    .optional()
    .describe(
      "Keys that the object must have after Chaperone's edits. For Pods, a workload is judged by the pods that it would get.",
    ),
  adoptExisting,
  removeAnnotations: z
    .array(writableAnnotationKey)
    .optional()
    .describe('Annotation keys to remove. They are not restored when the policy goes.'),
  onConflict: onConflict('KeepExisting'),
  target: z
    .enum(['Object', 'PodTemplate'])
    .default('Object')
    .describe("Where the labels go. PodTemplate puts them on the workload's pod template, which restarts its pods."),
  labelsPath: checkedText(labelsPathFault)
    .optional()
    .describe(
      'With target PodTemplate, where a custom kind keeps its pod labels. The default is spec.template.metadata.labels.',
    ),
});

const namespacedSpec = clusterSpec.extend({ match: namespacedMatch.describe(MATCH_DESCRIPTION) });

export type MetadataPolicySpec = z.input<typeof namespacedSpec>;
export type ClusterMetadataPolicySpec = z.input<typeof clusterSpec>;
export type MetadataSpec = z.output<typeof clusterSpec>;

export const METADATA_POLICY = definePolicyKind<MetadataSpec>({
  kind: 'MetadataPolicy',
  shortName: 'mdp',
  namespaced: true,
  authorVerbs: ['patch'],
  description: 'Sets labels and annotations on objects of its own namespace.',
  spec: namespacedSpec,
});

export const CLUSTER_METADATA_POLICY = definePolicyKind<MetadataSpec>({
  kind: 'ClusterMetadataPolicy',
  shortName: 'cmdp',
  namespaced: false,
  description: 'Sets labels and annotations on objects across namespaces, and on cluster-scoped objects.',
  spec: clusterSpec,
});
