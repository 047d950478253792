import type { z } from 'zod';
import { pluralOf } from '../../model/kinds.js';
import { GROUP, VERSION } from '../../model/names.js';
import type { ApiResource } from '../../model/objects.js';
import type { CommonSpec } from './fields.js';

/** One custom resource of ours. Its type, its validation and its CRD all come from `spec`. */
export interface PolicyKind<Spec extends CommonSpec = CommonSpec> extends ApiResource {
  readonly shortName: string;
  readonly description: string;
  /** For a namespaced kind: what a policy's author must be allowed to do to the kinds in its reach. */
  readonly authorVerbs?: readonly string[];
  readonly spec: z.ZodType<Spec>;
}

export function definePolicyKind<Spec extends CommonSpec>(
  kind: Omit<PolicyKind<Spec>, 'group' | 'version' | 'plural'>,
): PolicyKind<Spec> {
  return { ...kind, group: GROUP, version: VERSION, plural: pluralOf(kind.kind) };
}
