/** Which label or annotation a finding is about. That tells apart the findings of one policy on one object. */
import type { Refusal } from '../../engine/contract/behaviour.js';
import type { Skip } from '../../engine/contract/findings.js';
import type { Identity } from './finding.js';

type Keyed = Pick<Identity, 'key' | 'at' | 'on'>;

const QUOTED = /"(?:[^"\\]|\\.)*"/g;

/** An owner reference's slot is a UID, which differs between files and clusters, so it gives no key. */
export function keyOfSkip({ slot, on }: Skip): Keyed {
  if (slot === undefined || slot.at === 'owner') return {};
  if (slot.at === 'template') return { key: slot.key, at: 'label', on: 'Pod' };
  return { key: slot.key, at: slot.at, ...(on && { on }) };
}

export function keyOfRefusal({ path, on }: Refusal): Keyed {
  const [map, key] = path.slice(-2);
  if (map !== 'labels' && map !== 'annotations') return {};
  return { key: String(key), at: map === 'labels' ? 'label' : 'annotation', ...(on && { on }) };
}

/** The warning of an unknown annotation quotes its key first. */
export function keyOfWarning(message: string): Keyed {
  const key = message.match(QUOTED)?.[0].slice(1, -1);
  return key ? { key, at: 'annotation' } : {};
}
