import { z } from 'zod';
import type { Slot } from '../../engine/ledger/slot-kind.js';
import { commonFields, kindName, labelSelector, nonEmptyList, objectName } from '../../engine/schema/fields.js';
import { definePolicyKind } from '../../engine/schema/policy-kind.js';
import { OWNER_ANNOTATION } from '../../model/names.js';

const spec = z.strictObject({
  ...commonFields,
  parent: z
    .strictObject({
      kind: kindName.describe('The kind of the parent, such as Deployment or Database.example.com.'),
      name: objectName.describe('The name of the parent.'),
    })
    .describe("The object that adopts the children. It is in the claim's namespace, or cluster-scoped."),
  children: z
    .strictObject({
      kinds: nonEmptyList(kindName).describe('The kinds to adopt.'),
      selector: labelSelector.describe('The labels of the objects to adopt. It must not be empty.'),
    })
    .describe("The objects to adopt, in the claim's namespace. They are deleted when the parent is."),
  blockOwnerDeletion: z
    .boolean()
    .default(true)
    .describe('Whether a foreground deletion of the parent waits for the children.'),
});

export type OwnershipClaimSpec = z.input<typeof spec>;
export type ClaimSpec = z.output<typeof spec>;

export const OWNERSHIP_CLAIM = definePolicyKind<ClaimSpec>({
  kind: 'OwnershipClaim',
  shortName: 'oclaim',
  namespaced: true,
  authorVerbs: ['patch', 'delete'],
  description: 'Lets a parent adopt and release children by selector, with controller references.',
  spec,
});

export const OWNER_SLOT: Slot = { at: 'annotation', key: OWNER_ANNOTATION };
