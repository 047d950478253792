/** Fields that several policy kinds share. Their descriptions are what `kubectl explain` shows. */
import { z } from 'zod';
import { MAX_FAULTS } from '../../model/faults.js';
import { kindFault } from '../../model/kinds.js';
import { KEY_PREFIX, LAST_APPLIED_ANNOTATION, MIRROR_POD_ANNOTATION, REVISION_ANNOTATION } from '../../model/names.js';
import { annotationKeyFault, isDnsLabel, labelKeyFault, labelValueFault, objectNameFault } from '../../model/syntax.js';

type Check = (text: string) => string | undefined;

export function checkedText(check: Check): z.ZodString {
  return z.string().superRefine((text, context) => {
    const message = check(text);
    if (message !== undefined) context.addIssue({ code: 'custom', message });
  });
}

/** Keys are checked beside their values, not before them, so that a bad key hides no other fault. */
function checkedMap(checkKey: Check, value: z.ZodString): z.ZodRecord<z.ZodString, z.ZodString> {
  return z.record(z.string(), value).superRefine((map, context) => {
    for (const key of Object.keys(map)) {
      const message = checkKey(key);
      if (message !== undefined) context.addIssue({ code: 'custom', message, path: [key] });
      if (context.issues.length >= MAX_FAULTS) return;
    }
  });
}

const KUBERNETES_ANNOTATIONS = new Set([LAST_APPLIED_ANNOTATION, MIRROR_POD_ANNOTATION, REVISION_ANNOTATION]);

function reservedKeyFault(key: string): string | undefined {
  if (key.toLowerCase().startsWith(KEY_PREFIX)) return `no policy may set or remove a ${KEY_PREFIX} key`;
  return KUBERNETES_ANNOTATIONS.has(key) ? 'Kubernetes itself keeps this key' : undefined;
}

const writableLabelFault: Check = (key) => labelKeyFault(key) ?? reservedKeyFault(key);
const writableAnnotationFault: Check = (key) => annotationKeyFault(key) ?? reservedKeyFault(key);

export const labelKey = checkedText(labelKeyFault);
export const labelValue = checkedText(labelValueFault);
export const writableLabelKey = checkedText(writableLabelFault);
export const writableAnnotationKey = checkedText(writableAnnotationFault);
export const writableLabels = checkedMap(writableLabelFault, labelValue);
export const writableAnnotations = checkedMap(writableAnnotationFault, z.string());
export const kindName = checkedText(kindFault);
export const objectName = checkedText(objectNameFault);

/** An empty list could mean "all" or "none", so it is refused. */
export function nonEmptyList<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(item).refine((items) => items.length > 0, 'must not be empty');
}

const requirement = z
  .strictObject({
    key: labelKey.describe('The label key.'),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']).describe('How the key relates to the values.'),
    values: z.array(labelValue).optional().describe('One or more values for In and NotIn, and none otherwise.'),
  })
  .superRefine(({ operator, values = [] }, context) => {
    const takesValues = operator === 'In' || operator === 'NotIn';
    if (takesValues === values.length > 0) return;
    const message = `${operator} ${takesValues ? 'needs at least one value' : 'takes no values'}`;
    context.addIssue({ code: 'custom', path: ['values'], message });
  });

export const labelSelector = z.strictObject({
  matchLabels: checkedMap(labelKeyFault, labelValue).optional().describe('Labels that must all be present.'),
  matchExpressions: z.array(requirement).optional().describe('Requirements that must all hold.'),
});

export const namespacePattern = checkedText((name) =>
  isDnsLabel(name.replaceAll('*', 'a')) ? undefined : 'is not a valid namespace name',
);

const EXCLUDE = 'Leave these objects out. Any one part excludes, and an empty part excludes nothing.';

const namespacedExclude = z.strictObject({
  names: z
    .array(objectName)
    .optional()
    .describe('Objects with one of these names, and the pods of such workloads. * is a wildcard.'),
  selector: labelSelector.optional().describe('Objects with these labels, as their users wrote them.'),
});

const clusterExclude = namespacedExclude.extend({
  namespaces: z.array(namespacePattern).optional().describe('Objects in these namespaces. * is a wildcard.'),
  namespaceSelector: labelSelector.optional().describe('Objects whose namespace has these labels.'),
});

export const namespacedMatch = z.strictObject({
  kinds: nonEmptyList(kindName).describe(
    'Kinds to match. A bare Kind is the built-in one; a custom kind needs its group, as in Widget.example.com.',
  ),
  names: nonEmptyList(objectName).optional().describe('Match only objects with one of these names. * is a wildcard.'),
  selector: labelSelector
    .optional()
    .describe("Match only objects with these labels, as their users wrote them: Chaperone's edits do not count."),
  exclude: namespacedExclude.optional().describe(EXCLUDE),
});

export const clusterMatch = namespacedMatch.extend({
  namespaces: nonEmptyList(namespacePattern)
    .optional()
    .describe('Match only objects in these namespaces. * is a wildcard.'),
  namespaceSelector: labelSelector.optional().describe('Match only objects whose namespace has these labels.'),
  exclude: clusterExclude.optional().describe(EXCLUDE),
});

/**
 * The API server stores a CRD's default in every policy, and release 0.1 takes a policy with an unknown field for
 * invalid. A default here would therefore stop all policies after a rollback.
 */
export const adoptExisting = z
  .boolean()
  .optional()
  .describe(
    "Make a key that already has the policy's value Chaperone's, so that it follows the policy and goes with it, unless an applied manifest declares it. Off unless set.",
  );

export const commonFields = {
  mode: z
    .enum(['Enforce', 'Audit', 'Paused'])
    .default('Enforce')
    .describe(
      'Enforce makes the edits. Audit acts as if the policy were absent and reports in status what it would change. ' +
        'Paused makes no new edit and keeps those already made.',
    ),
  priority: z
    .int32()
    .default(0)
    .describe('Where policies of the same standing compete, the higher priority wins, then the first name.'),
};

const conflictRule = z.enum(['KeepExisting', 'Overwrite']);

export function onConflict(fallback: z.output<typeof conflictRule>): z.ZodDefault<typeof conflictRule> {
  return conflictRule
    .default(fallback)
    .describe(
      "What to do where the user has another value. KeepExisting keeps the user's value and reports it. " +
        "Overwrite writes ours and records the user's, which comes back when the policy goes.",
    );
}

export type Match = z.output<typeof clusterMatch>;
export type Mode = z.output<typeof commonFields.mode>;

export interface CommonSpec {
  readonly mode: Mode;
  readonly priority: number;
}
