import type { ClusterView } from '../../engine/contract/behaviour.js';
import {
  blocked,
  conflict,
  note,
  skip,
  unknownReason,
  want,
  type Finding,
  type Reason,
} from '../../engine/contract/findings.js';
import { isOwnerAlive } from '../../engine/contract/lookups.js';
import { firstSource, type Policy, type Source } from '../../engine/contract/policy.js';
import type { Subject } from '../../engine/contract/subject.js';
import { encodeReference, isOwnerEdit, referenceIn } from '../../engine/ledger/owner-slots.js';
import type { Edit } from '../../engine/ledger/slot-kind.js';
import { matching } from '../../engine/policies/match.js';
import { nameOf, type ObjectRef } from '../../model/keys.js';
import { parseKind } from '../../model/kinds.js';
import { append } from '../../model/lists.js';
import { OWNER_ANNOTATION } from '../../model/names.js';
import { controllerOf, type OwnerReference } from '../../model/objects.js';
import { argoWarning, link, refersTo } from './link.js';
import { namedOwnerOf, type NamedOwner } from './owner-annotation.js';
import { OWNER_SLOT, type ClaimSpec } from './policy.js';

const ANNOTATION_SOURCE = firstSource(OWNER_ANNOTATION);

interface Grant {
  readonly source: Source;
  readonly reference: OwnerReference;
}

export function parentOf({ spec, namespace }: Policy<ClaimSpec>): ObjectRef {
  return { kind: parseKind(spec.parent.kind), namespace, name: spec.parent.name };
}

export function plan(child: Subject, claims: readonly Policy<ClaimSpec>[], view: ClusterView): Finding[] {
  const findings: Finding[] = [];
  const matched = matching(claims, child, view, findings);
  const named = namedOwnerOf(child.written, view);
  const ours = child.edits.filter(isOwnerEdit);
  if (matched.length === 0 && named === undefined && ours.length === 0) return findings;

  const adoption = adopt(child, matched, view, findings);
  const annotated = followAnnotation(child, named, view, findings);
  const isGranted = ({ key, by }: Edit): boolean =>
    key === adoption?.reference.uid || (by === OWNER_ANNOTATION && key === annotated?.reference.uid);
  const staying = ours.filter((edit) => !isGranted(edit) && mustStay(edit, child, named, view, findings));
  // If an OwnershipClaim and the annotation name the same owner, the claim's controller reference serves both.
  const claimed = [adoption?.reference.uid, ...staying.map(({ key }) => key)];
  // If an owner is deleted and re-created, the garbage collector still has to delete the old one's children. Linking
  // them to the new owner would race with that.
  const succeeds = staying.some((edit) => annotated && nameOf(referenceIn(edit)) === nameOf(annotated.reference));
  const grants = [adoption, succeeds || claimed.includes(annotated?.reference.uid) ? undefined : annotated].filter(
    (grant) => grant !== undefined,
  );
  append(
    findings,
    staying.map((slot): Finding => ({ type: 'hold', by: slot.by, slot })),
  );
  const controller = staying.map(referenceIn).find((reference) => reference.controller);

  for (const { source, reference } of grants) {
    if (reference.controller && controller !== undefined) {
      findings.push(skip(source.id, hasController(controller)));
      continue;
    }
    const standing = ours.find(({ key }) => key === reference.uid);
    // Handing a reference to another claim rewrites its ledger entry, which the requester may not be allowed to do.
    if (standing !== undefined && standing.by !== source.id && child.request?.oldObject !== undefined) {
      findings.push({ type: 'hold', by: standing.by, slot: standing });
    } else findings.push(want(source, { at: 'owner', key: reference.uid }, encodeReference(reference), false));
    const warning = argoWarning(child.written);
    if (warning !== undefined) findings.push(skip(source.id, warning));
  }
  return findings;
}

function hasController(controller: OwnerReference): Reason {
  return conflict(
    'HasController',
    `not adopted: it already has a controller, ${nameOf(controller)} (UID ${controller.uid})`,
  );
}

/** The reference from the first claim whose parent can adopt the child, if there is one. */
function adopt(
  child: Subject,
  claims: readonly Policy<ClaimSpec>[],
  view: ClusterView,
  findings: Finding[],
): Grant | undefined {
  const theirs = controllerOf(child.written);
  let grant: Grant | undefined;
  for (const claim of claims) {
    const parent = parentOf(claim);
    const say = (reason: Reason): number => findings.push(skip(claim.id, reason));
    if (theirs !== undefined) {
      const cached = view.get(parent);
      const isParent = cached.state === 'found' ? cached.object.metadata.uid === theirs.uid : refersTo(theirs, parent);
      say(isParent ? note('AlreadyOwned', 'the parent is already its controller') : hasController(theirs));
    } else if (grant !== undefined) {
      if (!refersTo(grant.reference, parent)) say(conflict('Outranked', `not adopted: ${grant.source.id} has it`));
    } else {
      const { reference, reason } = link(
        { parent, controller: true, blockOwnerDeletion: claim.spec.blockOwnerDeletion },
        child,
        view,
      );
      if (reason !== undefined) say(reason);
      else if (hasOwnReference(child, reference))
        say(conflict('HasReference', 'not adopted: it has a reference of its own to the parent, which stays as it is'));
      else grant = { source: claim, reference };
      if (reason?.severity === 'unknown') return void append(findings, holdAll(child));
    }
  }
  return grant;
}

function holdAll({ edits, creating }: Subject): Finding[] {
  return creating ? [] : edits.filter(isOwnerEdit).map((slot) => ({ type: 'hold', by: slot.by, slot }));
}

function hasOwnReference({ written }: Subject, { uid }: OwnerReference): boolean {
  return written.metadata.ownerReferences?.some((reference) => reference.uid === uid) === true;
}

function followAnnotation(
  child: Subject,
  named: NamedOwner | undefined,
  view: ClusterView,
  findings: Finding[],
): Grant | undefined {
  if (named === undefined) return undefined;
  if (
    child.kind === 'PersistentVolumeClaim' &&
    named.owner?.kind === 'StatefulSet' &&
    isVolumeOf(child, named.owner.name)
  ) {
    const message =
      'the StatefulSet controller decides who owns its volumes; set its persistentVolumeClaimRetentionPolicy';
    return void findings.push(skip(OWNER_ANNOTATION, conflict('ManagedByOwner', message)));
  }
  if (named.owner === undefined) {
    const reason =
      named.whyUnknown === undefined
        ? conflict('InvalidAnnotation', named.fault ?? '')
        : unknownReason(named.whyUnknown);
    return void findings.push(skip(OWNER_ANNOTATION, { ...reason, slot: OWNER_SLOT }));
  }
  const { reference, reason } = link(
    { parent: named.owner, controller: false, blockOwnerDeletion: false },
    child,
    view,
  );
  if (reason !== undefined) findings.push(skip(OWNER_ANNOTATION, reason));
  return reference === undefined || hasOwnReference(child, reference)
    ? undefined
    : { source: ANNOTATION_SOURCE, reference };
}

/** A StatefulSet names its PersistentVolumeClaims `<template>-<set>-<ordinal>`. */
function isVolumeOf({ written }: Subject, set: string): boolean {
  return /^(.*)-\d+$/.exec(written.metadata.name ?? '')?.[1]?.endsWith(`-${set}`) === true;
}

/** Whether a reference of ours stays although nothing asks for it now. */
function mustStay(
  edit: Edit,
  child: Subject,
  named: NamedOwner | undefined,
  view: ClusterView,
  findings: Finding[],
): boolean {
  // A restored object's reference may be stale. Dropping it is safe, since the reconciler adds it again if it should.
  if (child.creating) return false;
  if (child.isKept(edit) || findings.some((finding) => finding.type === 'hold' && finding.slot === edit)) return true;
  const reference = referenceIn(edit);
  if (edit.by === OWNER_ANNOTATION)
    return named !== undefined && (named.owner === undefined || refersTo(reference, named.owner));

  // If the parent is deleted or being deleted, removing the reference would save a child that the user meant to delete.
  const alive = isOwnerAlive(view, child.written, reference);
  if (typeof alive !== 'boolean')
    findings.push(skip(edit.by, alive.lasting ? blocked('OwnerUnreadable', alive.why) : unknownReason(alive.why)));
  return alive !== true;
}
