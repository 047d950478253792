/** The types of the fields, besides metadata, that a plan reads from built-in workloads and budgets. */
import { isMap, valueAt } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import type { FieldFault, FieldPath } from './faults.js';
import { checkRequiredString, wrongType } from './metadata.js';

export function checkWorkloadFields(object: KubeObject, faults: FieldFault[]): void {
  const replicas = valueAt(object, ['spec', 'replicas']) ?? 0;
  if (typeof replicas !== 'number' || !Number.isInteger(replicas) || replicas < 0) {
    faults.push({ path: ['spec', 'replicas'], message: 'must be a whole number from 0 up, with no quotes' });
  }
  const path = ['spec', 'selector', 'matchExpressions'];
  for (const [expression, at] of entriesOf(valueAt(object, path), path, faults)) {
    if (!isMap(expression)) {
      faults.push({ path: at, message: wrongType(expression, 'a map') });
      continue;
    }
    for (const field of ['key', 'operator']) checkRequiredString(expression[field], [...at, field], faults);
    for (const [value, place] of entriesOf(expression.values, [...at, 'values'], faults)) {
      if (value !== null && typeof value !== 'string')
        faults.push({ path: place, message: wrongType(value, 'a string') });
    }
  }
}

function entriesOf(list: unknown, path: FieldPath, faults: FieldFault[]): [unknown, FieldPath][] {
  if (Array.isArray(list)) return list.map((item: unknown, index) => [item, [...path, index]]);
  if (list !== undefined && list !== null) faults.push({ path, message: wrongType(list, 'a list') });
  return [];
}
