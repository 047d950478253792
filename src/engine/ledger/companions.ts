/** Objects that we made for other objects. They are ours by their ledger, whatever their name or labels. */
import { createHash } from 'node:crypto';
import { kindFault, splitKind } from '../../model/kinds.js';
import type { KubeObject } from '../../model/objects.js';
import { MAX_NAME_LENGTH, objectNameFault } from '../../model/syntax.js';
import { holdWhileUnknown, type Finding } from '../contract/findings.js';
import { getExpected, type ClusterView } from '../contract/view.js';
import { readLedger, type CompanionMark } from './ledger.js';

const HASH_LENGTH = 10;

/** For the object `Kind/name`. The suffix keeps clear of the budget that a chart names after its workload. */
export function companionName(of: string): string {
  const [kind = '', name = ''] = of.split('/');
  const suffix = `-${splitKind(kind).kind.toLowerCase()}-chaperone`;
  if (name.length + suffix.length <= MAX_NAME_LENGTH) return name + suffix;
  const hash = createHash('sha256').update(name).digest('hex').slice(0, HASH_LENGTH);
  const stem = name.slice(0, MAX_NAME_LENGTH - suffix.length - HASH_LENGTH - 1).replace(/[.-]+$/, '');
  return `${stem}-${hash}${suffix}`;
}

const marks = new WeakMap<KubeObject, CompanionMark | undefined>();

export function companionMarkOf(object: KubeObject): CompanionMark | undefined {
  if (object.kind !== 'PodDisruptionBudget') return undefined;
  if (!marks.has(object)) {
    const mark = readLedger(object).companion;
    // Anyone who can patch a budget can write a mark on it, but cannot give it the name that goes with that mark.
    const isGenuine = mark !== undefined && mark.name === object.metadata.name && mark.name === companionName(mark.of);
    marks.set(object, isGenuine ? mark : undefined);
  }
  return marks.get(object);
}

/** A companion is planned with the object that it accompanies. This is for one that has outlived that object. */
export function planStray(companion: KubeObject, { of, by }: CompanionMark, view: ClusterView): Finding[] {
  const [kind = '', name = ''] = of.split('/');
  if ((kindFault(kind) ?? objectNameFault(name)) !== undefined) return [];
  const lookup = getExpected(view, { kind, namespace: companion.metadata.namespace, name });
  if (lookup.state === 'unknown') return lookup.lasting ? [] : holdWhileUnknown(by, lookup.why);
  return lookup.state === 'absent' ? [{ type: 'companion', by, existing: companion, desired: undefined }] : [];
}
