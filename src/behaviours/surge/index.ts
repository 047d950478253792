/**
 * Starts a replacement before a pod is evicted, without changing its Deployment. It has no policy kind of its own: the
 * field `surge` of a ClusterDisruptionPolicy turns it on.
 */
import type { Behaviour, ClusterView } from '../../engine/contract/behaviour.js';
import { conflict, note, skip, type Finding } from '../../engine/contract/findings.js';
import { setByWrite, type Subject } from '../../engine/contract/subject.js';
import { ABSENT } from '../../engine/contract/view.js';
import { readSlot, sameSlot, writeSlot } from '../../engine/ledger/slot.js';
import { annotationFault } from '../../model/faults.js';
import { nameOf } from '../../model/keys.js';
import { builtInResource, kindOf, resourceOf } from '../../model/kinds.js';
import { quote } from '../../model/syntax.js';
import { BUILT_IN_WORKLOADS, replicasOf } from '../disruption/scale.js';
import { SURGE_ANNOTATION, surgeFor } from './eligibility.js';
import { holdEviction, wantsPods } from './eviction.js';
import { surgeSection } from './explain.js';
import { isReleased, NOTE_SLOT, noteOf, REPLACING_ANNOTATION } from './note.js';
import { eventOn, planPod } from './plan.js';
import { deploymentOf } from './replacement.js';

const DEPLOYMENT_FIELDS = ['spec.strategy', 'spec.minReadySeconds', 'spec.template.spec.volumes'];

export const surge: Behaviour = {
  policyKinds: [],
  annotations: [SURGE_ANNOTATION, REPLACING_ANNOTATION],
  watches: [
    { kind: 'Deployment', fields: DEPLOYMENT_FIELDS, atAdmission: true },
    { kind: 'PersistentVolumeClaim', fields: ['spec.accessModes'] },
  ],
  permissions: [
    {
      kind: 'Pod',
      subresource: 'eviction',
      verbs: ['create'],
      why: 'To evict a pod once its replacement is available.',
    },
  ],
  reach: () => ({ kinds: [] }),
  holdEviction,
  plan: (subject, _policies, view) =>
    subject.kind === 'Pod' ? planAnyPod(subject, view) : planWorkload(subject, view),
  planCompanions: (subject, view) => (subject.kind === 'Pod' ? planAnyPod(subject, view) : []),
  hasActedOn: (object) => kindOf(object) === 'Pod' && noteOf(object) !== undefined,
  explain: { section: surgeSection },

  // Undoing a forged entry would write the note, which gets the pod evicted, for someone who may not evict it.
  distrusts: (edit) => (sameSlot(edit, NOTE_SLOT) ? 'it is reserved' : undefined),

  checkObject(subject) {
    const value = setByWrite(subject, SURGE_ANNOTATION) ?? 'off';
    return value === 'off' ? [] : [annotationFault(SURGE_ANNOTATION, `${quote(value)} must be "off", or be left out`)];
  },

  carryOver: {
    // The API server refuses a change of the note from someone who may not evict the pod. One who replaces the pod
    // without knowing of the note has not asked for that, so the note is put back. So is a released pod's, since only the note
    // says where to hand it back.
    before(update, view) {
      const { object, oldObject } = update;
      const stored = readSlot(oldObject, NOTE_SLOT);
      if (stored === undefined || readSlot(object, NOTE_SLOT) !== undefined || kindOf(object) !== 'Pod') return update;
      const { namespace, name } = object.metadata;
      const mayEvict = view.permits({
        verb: 'create',
        resource: resourceOf('Pod'),
        subresource: 'eviction',
        namespace,
        name,
      });
      return mayEvict && !isReleased(object) ? update : { ...update, object: writeSlot(object, NOTE_SLOT, stored) };
    },
  },

  activity: {
    name: 'surge',
    results: ['replaced', 'timeout', 'cancelled'],
    ended(before, after, openView) {
      const note = noteOf(before);
      if (note === undefined || note.failure !== undefined || before.metadata.deletionTimestamp) return undefined;
      const view = openView();
      const seconds = Math.max(0, view.now - Date.parse(note.since)) / 1000;
      if (after !== undefined && !after.metadata.deletionTimestamp) {
        const next = noteOf(after);
        return next && next.failure === undefined ? undefined : { result: next ? 'timeout' : 'cancelled', seconds };
      }
      if (view.now >= Date.parse(note.until)) return { result: 'timeout', seconds };
      const owner = isReleased(before) ? deploymentOf(before, view) : ABSENT;
      if (owner.state !== 'found' || !wantsPods(owner.object, view)) return { result: 'cancelled', seconds };
      const message = `${note.by}: ${nameOf(before)} has gone, which ends its surge`;
      return { result: 'replaced', seconds, event: eventOn(owner.object, 'Normal', 'SurgeCompleted', message) };
    },
  },
};

/** Admission never takes a step: the requester may not be allowed to change the pod's controller. */
function planAnyPod({ object, request }: Subject, view: ClusterView): Finding[] {
  return request === undefined ? planPod(object, view) : [];
}

function planWorkload({ kind, object }: Subject, view: ClusterView): Finding[] {
  const eligibility = builtInResource(kind) && !BUILT_IN_WORKLOADS.includes(kind) ? undefined : surgeFor(object, view);
  if (eligibility?.state !== 'skipped') return [];
  const { by, reason, why } = eligibility;
  // With more replicas a drain needs no surge, and a user who opts out has no problem.
  const isProblem = reason === 'SurgeSkipped' && kind === 'Deployment' && replicasOf(object, view) === 1;
  return [skip(by, (isProblem ? conflict : note)(reason, `no surge: ${why}`))];
}
