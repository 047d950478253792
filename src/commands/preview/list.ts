import { stringify } from 'yaml';
import { titleOf, type Report } from '../../analysis/simulate/report.js';
import { withMetadata, type KubeObject } from '../../model/objects.js';
import type { Output } from '../../terminal/output.js';
import { remarksOn } from './diff.js';

/** Standard output holds the `List` alone, so whatever a `List` cannot say goes to standard error. */
export function printList({ effects }: Report, format: 'yaml' | 'json', stdout: Output, stderr: Output): void {
  const items = effects.flatMap(({ after }) => (after ? withMetadata(after, 'managedFields', undefined) : []));
  const list = { apiVersion: 'v1', kind: 'List', items };
  // kubectl reads YAML 1.1, in which `yes` and `on` need quotes to stay strings.
  const yamlOptions = { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  stdout.raw(escapeControls(format === 'json' ? `${JSON.stringify(list, null, 2)}\n` : stringify(list, yamlOptions)));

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

/**
 * The JSON and YAML printers leave DEL and the C1 controls unescaped, and a terminal would act on them. They occur only
 * inside double quotes, where an escape is valid.
 */
function escapeControls(text: string): string {
  return text.replace(/[\x7f-\x9f]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
