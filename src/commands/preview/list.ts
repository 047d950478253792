import { titleOf, type Report } from '../../analysis/simulate/report.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';
import type { Output } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { remarksOn } from './diff.js';

/** Standard output holds the `List` alone, so whatever a `List` cannot say goes to standard error. */
export function printList({ effects }: Report, format: 'yaml' | 'json', stdout: Output, stderr: Output): void {
  const items = effects.flatMap(({ after }) => (after ? withMetadata(after, 'managedFields', undefined) : []));
  const list = { apiVersion: 'v1', kind: 'List', items };
  stdout.raw(serialize(list, format));

  for (const effect of effects) {
    if (effect.after === undefined) stderr.line(`${titleOf(effect)} would be deleted`);
    for (const { text, style } of remarksOn(effect)) stderr.line(`${titleOf(effect)}: ${text}`, style);
  }
  if (items.some(awaitsOwner)) {
    stderr.line('note: owners that are not stored have no UID, so the API server would refuse the references to them');
  }
}

function awaitsOwner({ metadata }: KubeObject): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === '') === true;
}
