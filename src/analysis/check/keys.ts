/** Which label or annotation a finding is about. It tells apart the findings of one policy on one object. */
import type { Skip } from '../../engine/contract/findings.js';
import type { FieldPath } from '../../model/faults.js';
import type { Identity } from './finding.js';

type Keyed = Pick<Identity, 'key' | 'at' | 'on'>;

const QUOTED = /"(?:[^"\\]|\\.)*"/g;

/** An owner reference's slot is a UID, which differs between files and clusters, so it gives no key. */
export function keyOfSkip({ slot, message }: Pick<Skip, 'slot' | 'message'>): Keyed {
  if (slot === undefined || slot.at === 'owner') return {};
  if (slot.at === 'template') return { key: slot.key, at: 'label', on: 'Pod' };
  // A requirement says only in its first clause that the key is one of a workload's pods or claims.
  const whose = /^[^;]*? on its (pods|claims)\b/.exec(message.replace(QUOTED, ''))?.[1];
  return { key: slot.key, at: slot.at, ...(whose && { on: whose === 'pods' ? 'Pod' : 'PersistentVolumeClaim' }) };
}

export function keyAtPath(path: FieldPath): Keyed {
  const [map, key] = path.slice(-2);
  if (map !== 'labels' && map !== 'annotations') return {};
  const on = path.includes('volumeClaimTemplates') ? 'PersistentVolumeClaim' : 'Pod';
  return { key: String(key), at: map === 'labels' ? 'label' : 'annotation', ...(path[0] !== 'metadata' && { on }) };
}

/** The warning of an unknown annotation quotes its key first. */
export function keyOfWarning(message: string): Keyed {
  const key = message.match(QUOTED)?.[0].slice(1, -1);
  return key ? { key, at: 'annotation' } : {};
}
