/** What a custom kind's schema lets through. An undefined schema constrains nothing. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import type { Subject } from '../../engine/contract/subject.js';
import { isMap, own, valueAt } from '../../model/json.js';

const EMBEDDED = 'x-kubernetes-embedded-resource';

export function rootSchema({ kind, written }: Subject, view: ClusterView): unknown {
  const version = written.apiVersion.slice(written.apiVersion.indexOf('/') + 1);
  return view.kind(kind)?.definition?.schemas.get(version);
}

export function schemaOf(schema: unknown, key: string): unknown {
  if (!isMap(schema)) return undefined;
  const declared = valueAt(schema, ['properties', key]);
  // The metadata of an embedded resource is kept whole, however little of it the schema lists.
  if (key === 'metadata' && schema[EMBEDDED] === true) {
    return isMap(declared) ? { ...declared, 'x-kubernetes-preserve-unknown-fields': true } : undefined;
  }
  return declared ?? (isMap(schema.additionalProperties) ? schema.additionalProperties : undefined);
}

/** Whether the API server would prune this key from a map with this schema. An undefined key stands for any key. */
export function drops(schema: unknown, key: string | undefined): boolean {
  if (!isMap(schema) || schema['x-kubernetes-preserve-unknown-fields'] === true || schema.additionalProperties)
    return false;
  if (key === 'metadata' && schema[EMBEDDED] === true) return false;
  return key === undefined || !isMap(schema.properties) || own(schema.properties, key) === undefined;
}

/** Whether a new map that holds only `next` would be refused. */
export function requiresMore(schema: unknown, next: string | undefined): boolean {
  if (valueAt(schema, [EMBEDDED]) === true) return true;
  const required = valueAt(schema, ['required']);
  const lacking = (field: unknown): boolean =>
    field !== next && valueAt(schema, ['properties', String(field), 'default']) === undefined;
  return Array.isArray(required) && required.some(lacking);
}

/** Recognises the usual rule for immutability. Other CEL rules are not evaluated. */
export function isImmutable(schema: unknown): boolean {
  const rules = valueAt(schema, ['x-kubernetes-validations']);
  const freezes = (entry: unknown): boolean => {
    const rule = valueAt(entry, ['rule']);
    return typeof rule === 'string' && ['self==oldSelf', 'oldSelf==self'].includes(rule.replace(/\s/g, ''));
  };
  return Array.isArray(rules) && rules.some(freezes);
}

/**
 * Whether the schema is certain to accept the value. A schema with a `pattern` never is: the pattern is written for RE2
 * and could stall JavaScript's backtracking engine, so it is not run.
 */
export function surelyTakes(schema: unknown, value: string): boolean {
  if (!isMap(schema)) return true;
  const { type = 'string', enum: choices, minLength, maxLength, pattern, format } = schema;
  if (type !== 'string' || pattern !== undefined || format !== undefined) return false;
  if (Array.isArray(choices) && !choices.includes(value)) return false;
  return value.length >= Number(minLength ?? 0) && value.length <= Number(maxLength ?? Infinity);
}
