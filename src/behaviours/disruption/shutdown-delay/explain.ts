import { delayOfPod, delayRecordOf, describeLackingPods } from '../../../drain/shutdown-delay.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import type { Section } from '../../../engine/contract/declarations.js';
import { kindOf } from '../../../model/kinds.js';
import type { KubeObject } from '../../../model/objects.js';
import { delayForPod, delayForWorkload, whyNoDelay } from './eligibility.js';
import { countLacking, wholePod } from './running-pods.js';

/** `shutdownDelay` in `explain`. It is null for an object that has no delay, and that no policy gives one. */
export function delaySection(object: KubeObject, view: ClusterView): Section {
  return kindOf(object) === 'Pod' ? ofPod(object, view) : ofWorkload(object, view);
}

function section(data: unknown, ...lines: string[]): Section {
  return { field: 'shutdownDelay', title: 'Shutdown delay', data, lines };
}

function ofWorkload(workload: KubeObject, view: ClusterView): Section {
  const delay = delayForWorkload(workload, view);
  if (delay === undefined) return section(null);
  const { by, seconds } = delay;
  const why = whyNoDelay(delay);
  if (why !== undefined) return section({ state: 'skipped', by, why }, `${by}: skipped: ${why}`);
  const { lacking } = countLacking(delay, view);
  const running = lacking > 0 ? describeLackingPods(lacking) : 'no running pod lacks it';
  return section(
    { state: 'on', by, seconds, podsWithout: lacking },
    `${by}: each new pod sleeps for ${seconds}s before it stops, in each container that has no preStop; ${running}`,
  );
}

function ofPod(pod: KubeObject, view: ClusterView): Section {
  const delay = delayForPod(pod, view);
  const record = delayRecordOf(pod);
  const by = delay?.by ?? record?.by;
  if (by === undefined) return section(null);
  const has = delayOfPod(wholePod(pod, view) ?? pod);
  const why = has === undefined ? 'each container has a preStop of its own' : delay && whyNoDelay(delay);
  if (!has && why !== undefined) return section({ state: 'skipped', by, why }, `${by}: skipped: ${why}`);

  const [seconds, next] = [has ?? 0, delay === undefined || why !== undefined ? 0 : delay.seconds];
  const now = seconds > 0 ? `it sleeps for ${seconds}s before it stops` : 'it has none';
  const later =
    next === seconds ? '' : `; a pod's spec cannot change, and its replacement gets ${next ? `${next}s` : 'none'}`;
  return section({ state: seconds < next ? 'pending' : 'on', by, seconds }, `${by}: ${now}${later}`);
}
