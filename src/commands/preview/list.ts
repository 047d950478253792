import type { Finding } from '../../analysis/check/finding.js';
import { asProblem, isProblem } from '../../analysis/check/objects.js';
import { listSkips } from '../../analysis/simulate/skips.js';
import { titleOf, type Report } from '../../analysis/simulate/report.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';
import type { Output } from '../../terminal/output.js';
import { serialize } from '../../terminal/serialize.js';
import { remarksOn } from './diff.js';

/** Standard output holds the `List` alone, and remarks for people go to standard error. `checked` is for files. */
export function printList(
  { effects }: Report,
  checked: readonly Finding[] | undefined,
  format: 'yaml' | 'json',
  stdout: Output,
  stderr: Output,
): void {
  const items = effects.flatMap(({ after }) => (after ? withMetadata(after, 'managedFields', undefined) : []));
  const list = { apiVersion: 'v1', kind: 'List', items };
  const skips = listSkips(effects);
  const findings = checked ?? skips.filter(isProblem).map((skip) => ({ object: skip.object, ...asProblem(skip) }));
  stdout.raw(serialize(format === 'json' ? { ...list, skips, findings } : list, format));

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
