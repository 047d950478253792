/** The field `require`, which both metadata policies have. */
import { z } from 'zod';
import { checkedText, labelKey, nonEmptyList } from '../../engine/schema/fields.js';
import { annotationKeyFault, labelValueFault } from '../../model/syntax.js';

function requiredKey(key: z.ZodString, value: z.ZodString): z.ZodType<RequiredKey, RequiredKey> {
  return z.strictObject({
    key: key.describe('The key, which must have a value that is not empty.'),
    values: nonEmptyList(value).optional().describe('The values that it may have. * is a wildcard.'),
  });
}

export interface RequiredKey {
  readonly key: string;
  readonly values?: string[] | undefined;
}

const labelPattern = checkedText(
  (pattern) =>
    labelValueFault(pattern.replaceAll('*', 'a')) &&
    'must be a label value, in which * is a wildcard; regular expressions are not supported',
);

export const requireField = z.strictObject({
  labels: z.array(requiredKey(labelKey, labelPattern)).optional().describe('Labels that the object must have.'),
  annotations: z
    .array(requiredKey(checkedText(annotationKeyFault), z.string()))
    .optional()
    .describe('Annotations that the object must have.'),
  action: z
    .enum(['Warn', 'Deny'])
    .default('Warn')
    .describe('Deny refuses a new object that falls short, and a change that makes an object fall short.'),
});

export type Requirements = z.output<typeof requireField>;
