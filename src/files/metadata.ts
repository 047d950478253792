/** Metadata as the API server decodes and checks it. Faults are added to a list, so that all can be shown at once. */

import { isMap, own, type JsonMap } from '../model/json.js';
import {
  annotationKeyFault,
  isDnsLabel,
  labelKeyFault,
  labelValueFault,
  MAX_ANNOTATION_BYTES,
  objectNameFault,
} from '../model/syntax.js';
import type { FieldFault, FieldPath } from './faults.js';

const STRING_FIELDS = ['name', 'generateName', 'namespace', 'uid', 'resourceVersion', 'deletionTimestamp'];

export function wrongType(value: unknown, wanted: 'a string' | 'a map' | 'a list' | 'a boolean'): string {
  if (value === undefined || value === null) return 'is required';
  if (typeof value === 'object') return `must be ${wanted}, not ${Array.isArray(value) ? 'a list' : 'a map'}`;
  if (typeof value === 'string') return `must be ${wanted}, not a string`;
  const found = `the ${typeof value} ${JSON.stringify(value)}`;
  return wanted === 'a string'
    ? `must be a string, but is read as ${found}; quote it`
    : `must be ${wanted}, not ${found}`;
}

/** What an object and a template share. Null fields and empty names are dropped. */
export function decodeMetadata(value: unknown, path: FieldPath, faults: FieldFault[]): JsonMap {
  if (!isMap(value)) {
    if (value !== undefined && value !== null) faults.push({ path, message: wrongType(value, 'a map') });
    return {};
  }
  const metadata = Object.fromEntries(
    Object.entries(value).filter(([key, field]) => field !== null && !(field === '' && STRING_FIELDS.includes(key))),
  );
  for (const key of STRING_FIELDS) {
    if (key in metadata && typeof metadata[key] !== 'string') {
      faults.push({ path: [...path, key], message: wrongType(metadata[key], 'a string') });
    }
  }
  if ('labels' in metadata) metadata.labels = decodeLabels(metadata.labels, [...path, 'labels'], faults);
  if ('annotations' in metadata) {
    metadata.annotations = decodeAnnotations(metadata.annotations, [...path, 'annotations'], faults);
  }
  for (const [item, at] of itemsOf(metadata, 'finalizers', path, faults)) {
    if (typeof item !== 'string') faults.push({ path: at, message: wrongType(item, 'a string') });
  }
  for (const [item, at] of itemsOf(metadata, 'managedFields', path, faults)) {
    if (!isMap(item)) faults.push({ path: at, message: wrongType(item, 'a map') });
  }
  for (const [item, at] of itemsOf(metadata, 'ownerReferences', path, faults)) checkOwnerReference(item, at, faults);
  return metadata;
}

/** What an object needs and a template does not. */
export function checkIdentity({ name, generateName, namespace }: JsonMap, faults: FieldFault[]): void {
  const report = (key: string, message: string | undefined): void => {
    if (message !== undefined) faults.push({ path: ['metadata', key], message });
  };
  if (name === undefined && generateName === undefined) report('name', 'name or generateName is required');
  if (typeof name === 'string') report('name', objectNameFault(name));
  if (typeof generateName === 'string') report('generateName', objectNameFault(generateName));
  if (typeof namespace === 'string' && !isDnsLabel(namespace)) {
    report('namespace', 'must be at most 63 lower-case letters, digits or "-", and start and end with no "-"');
  }
}

export function decodeLabels(value: unknown, path: FieldPath, faults: FieldFault[]): JsonMap {
  return decodeStringMap(value, path, faults, (key, text) => [labelKeyFault(key), labelValueFault(text)]);
}

function decodeAnnotations(value: unknown, path: FieldPath, faults: FieldFault[]): JsonMap {
  const annotations = decodeStringMap(value, path, faults, (key) => [annotationKeyFault(key)]);
  const bytes = Object.entries(annotations).reduce((sum, [key, text]) => sum + Buffer.byteLength(key + text), 0);
  if (bytes > MAX_ANNOTATION_BYTES) {
    faults.push({ path, message: `hold ${bytes} bytes, and the limit is ${MAX_ANNOTATION_BYTES}` });
  }
  return annotations;
}

/** A null value becomes the empty string, as it does in Go. */
function decodeStringMap(
  value: unknown,
  path: FieldPath,
  faults: FieldFault[],
  check: (key: string, text: string) => (string | undefined)[],
): Record<string, string> {
  if (!isMap(value)) {
    faults.push({ path, message: wrongType(value, 'a map') });
    return {};
  }
  return Object.fromEntries(
    Object.entries(value).map(([key, entry]) => {
      const text = typeof entry === 'string' ? entry : '';
      const typeFault = typeof entry === 'string' || entry === null ? undefined : wrongType(entry, 'a string');
      for (const message of [...check(key, text), typeFault]) {
        if (message !== undefined) faults.push({ path: [...path, key], message });
      }
      return [key, text];
    }),
  );
}

function itemsOf(metadata: JsonMap, key: string, path: FieldPath, faults: FieldFault[]): [unknown, FieldPath][] {
  const list = own(metadata, key) ?? [];
  if (Array.isArray(list)) return list.map((item: unknown, index) => [item, [...path, key, index]]);
  faults.push({ path: [...path, key], message: wrongType(list, 'a list') });
  return [];
}

function checkOwnerReference(reference: unknown, path: FieldPath, faults: FieldFault[]): void {
  if (!isMap(reference)) {
    faults.push({ path, message: wrongType(reference, 'a map') });
    return;
  }
  for (const key of ['apiVersion', 'kind', 'name', 'uid']) checkRequiredString(reference[key], [...path, key], faults);
  for (const key of ['controller', 'blockOwnerDeletion']) {
    if (typeof (reference[key] ?? false) !== 'boolean') {
      faults.push({ path: [...path, key], message: wrongType(reference[key], 'a boolean') });
    }
  }
}

export function checkRequiredString(value: unknown, path: FieldPath, faults: FieldFault[]): void {
  if (value === '') faults.push({ path, message: 'is required' });
  else if (typeof value !== 'string') faults.push({ path, message: wrongType(value, 'a string') });
}
