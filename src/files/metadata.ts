/**
 * Metadata as the API server decodes and validates it. The schemas only validate: zod's output would reorder the
 * fields, and `preview` prints them in the order in which the user wrote them.
 */
import { z } from 'zod';
import type { Fault, FieldPath } from '../model/faults.js';
import { isMap, type JsonMap } from '../model/json.js';
import { annotationKeyFault, labelKeyFault, labelValueFault, MAX_ANNOTATION_BYTES } from '../model/syntax.js';
import { validated } from '../model/validation.js';

const STRING_FIELDS = ['name', 'generateName', 'namespace', 'uid', 'resourceVersion', 'deletionTimestamp'];
const TYPE_NAMES: Record<string, string> = { string: 'a string', boolean: 'a boolean', array: 'a list' };

export function wrongType(value: unknown, wanted: string): string {
  if (value === undefined || value === null) return 'is required';
  if (typeof value === 'object') return `must be ${wanted}, not ${Array.isArray(value) ? 'a list' : 'a map'}`;
  if (typeof value === 'string') return `must be ${wanted}, not a string`;
  const found = `the ${typeof value} ${JSON.stringify(value)}`;
  if (wanted === 'a string') return `must be a string, but is read as ${found}; quote it`;
  return `must be ${wanted}, not ${found}`;
}

/** Adds to `faults` everything that is wrong with the value at `at`, so that all of it can be shown at once. */
export function validate(schema: z.ZodType, value: unknown, at: FieldPath, faults: Fault[]): void {
  const error: z.core.$ZodErrorMap = (issue) =>
    issue.code === 'invalid_type' ? wrongType(issue.input, TYPE_NAMES[issue.expected] ?? 'a map') : undefined;
  for (const { path, message } of validated(schema, value, { error }).issues) {
    faults.push({ path: [...at, ...(path as FieldPath)], message });
  }
}

/** A string that passes one of the checks in `model/syntax.ts`. */
function checkedString(faultOf: (text: string) => string | undefined): z.ZodString {
  return z.string().refine((text) => !faultOf(text), { error: ({ input }) => faultOf(input as string) });
}

/** `z.record` skips the key `__proto__`, which must be validated like any other, so the entries go into a `Map`. */
function stringMap(key: z.ZodString, value: z.ZodString): z.ZodType<Map<string, string>> {
  return z.preprocess((map) => (isMap(map) ? new Map(Object.entries(map)) : map), z.map(key, value));
}

export const REQUIRED_STRING = z.string().refine((text) => text !== '', 'is required');
export const LABELS = stringMap(checkedString(labelKeyFault), checkedString(labelValueFault));

const ANNOTATIONS = stringMap(checkedString(annotationKeyFault), z.string()).superRefine((annotations, context) => {
  const bytes = [...annotations].reduce((sum, [key, text]) => sum + Buffer.byteLength(key + text), 0);
  if (bytes > MAX_ANNOTATION_BYTES) context.addIssue(`hold ${bytes} bytes, and the limit is ${MAX_ANNOTATION_BYTES}`);
});

const OWNER_REFERENCE = z.object({
  ...Object.fromEntries(['apiVersion', 'kind', 'name', 'uid'].map((key) => [key, REQUIRED_STRING])),
  controller: z.boolean().nullish(),
  blockOwnerDeletion: z.boolean().nullish(),
});

/** The rules that hold for the metadata of both an object and a pod template. */
export const METADATA = z.object({
  ...Object.fromEntries(STRING_FIELDS.map((key) => [key, z.string().optional()])),
  labels: LABELS.optional(),
  annotations: ANNOTATIONS.optional(),
  finalizers: z.array(z.string()).optional(),
  managedFields: z.array(z.object({})).optional(),
  ownerReferences: z.array(OWNER_REFERENCE).optional(),
});

/** Go decodes a null field or an empty name as unset, so both are dropped. Anything but a map is returned as it is. */
export function normalizeMetadata(metadata: unknown): unknown {
  if (!isMap(metadata)) return metadata;
  return Object.fromEntries(
    Object.entries(metadata)
      .filter(([key, field]) => field !== null && !(field === '' && STRING_FIELDS.includes(key)))
      .map(([key, field]) => [key, key === 'labels' || key === 'annotations' ? normalizeStringMap(field) : field]),
  );
}

/** Go decodes a null in a map of strings as the empty string. Anything but a map is returned as it is. */
export function normalizeStringMap(map: unknown): unknown {
  return isMap(map) ? Object.fromEntries(Object.entries(map).map(([key, value]) => [key, value ?? ''])) : map;
}

/** The labels as the API server would decode them. They are valid only if no fault was added. */
export function decodeLabels(value: unknown, path: FieldPath, faults: Fault[]): JsonMap {
  const labels = normalizeStringMap(value);
  validate(LABELS, labels, path, faults);
  return isMap(labels) ? labels : {};
}
