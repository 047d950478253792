/** Labels and annotations that no policy may change, because Kubernetes itself acts on them. */
import type { ClusterView } from '../../engine/contract/behaviour.js';
import { conflict, unknownReason, type Reason } from '../../engine/contract/findings.js';
import { findAll, getOwner, selectorOf } from '../../engine/contract/lookups.js';
import type { Change, Subject } from '../../engine/contract/subject.js';
import { templateSlots } from '../../engine/ledger/map-slots.js';
import { describeSlot, readSlot, slotKind, type Draft } from '../../engine/ledger/slot.js';
import { valueAt, withKey } from '../../model/json.js';
import { nameOf } from '../../model/keys.js';
import { kindOf } from '../../model/kinds.js';
import { controllerOf, type KubeObject, type StringMap } from '../../model/objects.js';
import { readSelector, requirementsOf, selects, selectsOn } from '../../model/selector.js';
import { CONTROLLERS_LABELS, managersOf, TEMPLATED_KINDS } from '../../model/workloads.js';
import { schemaVeto } from './template.js';
import { validationVeto } from './validated-keys.js';

const APPARMOR_PREFIX = 'container.apparmor.security.beta.kubernetes.io/';

/** The keys in a controller's selector as if they were labels, so that an index finds who selects on one. */
function selectedKeysOf(controller: KubeObject): StringMap {
  const requirements = requirementsOf(readSelector(valueAt(controller, ['spec', 'selector'])) ?? {});
  return Object.fromEntries(requirements.map(({ key }) => [key, '']));
}

export function guard(change: Change, subject: Subject, draft: Draft, view: ClusterView): Reason | undefined {
  if (slotKind(change).isReference) return undefined;
  return controllerVeto(change, subject, draft, view) ?? validationVeto(change, subject);
}

function controllerVeto(change: Change, subject: Subject, draft: Draft, view: ClusterView): Reason | undefined {
  if (change.at === 'annotation') {
    const fixed = subject.kind === 'Pod' && !subject.creating && change.key.startsWith(APPARMOR_PREFIX);
    return fixed ? conflict('ImmutableField', `${describeSlot(change)} cannot change on an existing pod`) : undefined;
  }
  if (CONTROLLERS_LABELS.has(change.key)) {
    return conflict('SelectedLabel', `${describeSlot(change)} is kept by Kubernetes' own controllers`);
  }
  if (change.at === 'template') return guardTemplate(change, subject, view) ?? schemaVeto(change, subject, draft, view);
  return controllerOf(subject.written)
    ? guardControlled(change, subject, view)
    : guardOrphan(change, subject, draft, view);
}

function selectedBy(change: Change, selecting: string): Reason {
  return conflict('SelectedLabel', `${describeSlot(change)} is left alone, because ${selecting} selects on it`);
}

function guardTemplate(change: Change, { kind, written, creating }: Subject, view: ClusterView): Reason | undefined {
  if (kind === 'Job' && !creating) return conflict('ImmutableTemplate', "an existing Job's pod template cannot change");
  // By convention a selector stands beside its template, however deep a custom kind keeps the two.
  const beside = readSelector(valueAt(written, [...templateSlots.parentPath(change).slice(0, -3), 'selector']));
  const selected = [beside, selectorOf(written, view)].some((selector) => selector && selectsOn(selector, change.key));
  return selected ? selectedBy(change, nameOf(written)) : undefined;
}

/**
 * If a changed label takes a pod out of its controller's selector, the controller creates another. We would change that
 * one too, and so on without end.
 */
function guardControlled(change: Change, { kind, written, request }: Subject, view: ClusterView): Reason | undefined {
  const reference = controllerOf(written);
  if (reference === undefined) return undefined;
  const lookup = getOwner(view, written, reference);
  if (lookup.state === 'absent') return undefined;
  const selector = lookup.state === 'found' ? selectorOf(lookup.object, view) : undefined;
  if (selector !== undefined) {
    const selectsThisKind = kind === 'Pod' || kind === 'ReplicaSet' || managersOf(kind).includes(kindOf(reference));
    return selectsThisKind && selectsOn(selector, change.key) ? selectedBy(change, nameOf(reference)) : undefined;
  }

  const theirs = readSlot(written, change);
  const overwrites = kind === 'Pod' && theirs !== undefined && change.to !== theirs;
  if (lookup.state === 'unknown' && !lookup.lasting && (overwrites || request === undefined))
    return unknownReason(lookup.why);
  const message = `${describeSlot(change)} is left alone, because ${nameOf(reference)} may select on it`;
  return overwrites ? conflict('SelectedLabel', message) : undefined;
}

/** A controller adopts an orphan that comes to match its selector, and may then delete it as surplus. */
function guardOrphan(change: Change, subject: Subject, draft: Draft, view: ClusterView): Reason | undefined {
  const { kind, written } = subject;
  const { namespace } = written.metadata;
  if (namespace === undefined || kind === 'Job' || kind === 'PersistentVolumeClaim') return undefined;
  const managers = managersOf(kind).filter((manager) => TEMPLATED_KINDS.includes(manager));
  if (managers.length === 0) return undefined;
  const { key } = change;
  const where = (manager: KubeObject): boolean => selectsOn(selectorOf(manager, view) ?? {}, key);
  const search = { labelsOf: selectedKeysOf, selector: { matchLabels: { [key]: '' } } };
  const listing = findAll(view, managers, { namespace, where, search });
  if (listing.state === 'unknown') return unknownReason(`${describeSlot(change)} has to wait: ${listing.why}`);
  if (listing.objects.length === 0) return undefined;
  const before = draft.object.metadata.labels;
  const after = withKey(before, key, change.to);
  const wouldAdopt = (manager: KubeObject): boolean => {
    const selector = selectorOf(manager, view) ?? {};
    return selects(selector, after) !== selects(selector, before);
  };
  const [adopter] = listing.objects.filter(wouldAdopt).map(nameOf).sort();
  return adopter === undefined ? undefined : selectedBy(change, adopter);
}
