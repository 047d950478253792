import { z } from 'zod';
import { adoptExisting, commonFields, labelValue, onConflict, writableLabels } from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';

const spec = z.strictObject({
  ...commonFields,
  pool: labelValue
    .refine((pool) => pool !== '', 'must not be empty')
    .optional()
    .describe("The pool's name, where it is not a valid object name. The default is metadata.name."),
  labels: writableLabels.describe('Labels for every node of the pool.'),
  onConflict: onConflict('Overwrite'),
  adoptExisting,
});

export type NodePoolLabelSetSpec = z.input<typeof spec>;
export type NodePoolSpec = z.output<typeof spec>;

export const NODE_POOL_LABEL_SET = definePolicyKind<NodePoolSpec>({
  kind: 'NodePoolLabelSet',
  shortName: 'npls',
  namespaced: false,
  description: 'Sets labels on every node of a pool.',
  spec,
});
