/** The plan and the outcome, for people. */
import { policyIdOf } from '../../engine/contract/policy.js';
import { describeSlot, slotKind } from '../../engine/ledger/slot.js';
import { kindOf } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { quote } from '../../model/syntax.js';
import { rollsOutTemplate } from '../../model/workloads.js';
import type { Output, Style } from '../../terminal/output.js';
import { unreadMessage } from '../../views/cluster-reader.js';
import { unreadPolicyKinds, type StoredPolicies } from '../session.js';
import type { Item, Survey } from './reverter.js';

export function section(out: Output, title: string, lines: readonly string[], style: Style = 'bold'): void {
  if (lines.length === 0) return;
  out.line(`${title}:`, style);
  for (const line of lines) out.line(`  ${line}`);
  out.line();
}

export function showPlan(
  out: Output,
  policies: readonly KubeObject[],
  { items, delayedPods }: Survey,
  inFull: boolean,
): void {
  const keys = (test: (item: Item) => boolean): string[] => items.filter(test).map(({ key }) => key);
  const edited = items.filter(({ action }) => action === 'edit');
  const deleted = items.filter(({ action }) => action === 'delete');
  section(out, 'Policies to save and delete', policies.map(policyIdOf));
  section(out, 'Objects to restore', inFull ? edited.flatMap(describeItem) : countByKind(edited));
  section(out, 'Companions to delete', inFull ? deleted.map(({ key }) => key) : countByKind(deleted));
  const asked = keys(({ changes }) => changes.some(({ by }) => by === OWNER_ANNOTATION));
  section(out, `Owner references from ${OWNER_ANNOTATION}, which go only if the server is stopped`, asked);
  section(out, 'Workloads that will restart, as their pod template changes', keys(restarts), 'yellow');
  const delayed = delayedPods > 0 ? [`Pod: ${delayedPods}`] : [];
  section(
    out,
    "Running pods that keep their shutdown delay until they are replaced, as a pod's spec cannot change",
    delayed,
  );
}

function restarts({ object, changes }: Item): boolean {
  return changes.some((change) => slotKind(change).isInPodTemplate) && rollsOutTemplate(kindOf(object));
}

function describeItem({ key, changes, steps: others = [] }: Item): string[] {
  const steps = changes.map((change) =>
    change.to === undefined
      ? `remove ${describeSlot(change, change.from)}`
      : `restore ${describeSlot(change, change.from)} to ${quote(change.to)}`,
  );
  append(steps, others);
  return (steps.length > 0 ? steps : ["remove Chaperone's records"]).map((step) => `${key}: ${step}`);
}

function countByKind(items: readonly Item[]): string[] {
  const counts = new Map<string, number>();
  for (const { object } of items) counts.set(kindOf(object), (counts.get(kindOf(object)) ?? 0) + 1);
  return [...counts].map(([kind, count]) => `${kind}: ${count}`);
}

/** Returns a line for each thing that could not be listed or cannot be taken back. It is empty if undo can finish. */
export function obstaclesIn({ items, unread, unlisted }: Survey, policies: StoredPolicies): string[] {
  const refused = [...unreadPolicyKinds(policies), ...unread];
  return [
    ...(refused.length > 0 ? [unreadMessage(refused, 'something may be left there')] : []),
    ...[...unlisted].map(([name, why]) => `${name}: ${why}`).sort(),
    ...items.flatMap(({ key, left }) => left.map((why) => `${key}: ${why}`)),
  ];
}
