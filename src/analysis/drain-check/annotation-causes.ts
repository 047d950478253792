/**
 * Findings for the annotations that keep an autoscaler off a node. They stop a drain only if Karpenter is the drainer.
 */
import { NODE_DO_NOT_DISRUPT } from '../../drain/facts.js';
import type { Node, Pod } from '../../drain/members.js';
import { DO_NOT_DISRUPT_ANNOTATION } from '../../drain/note.js';
import { toleratesKarpenter, type Drainer } from '../../drain/platforms.js';
import { SAFE_TO_EVICT_ANNOTATION } from '../../drain/pod.js';
import { own } from '../../model/json.js';
import { kubectlNames } from '../../model/shell.js';
import type { Cause } from './report.js';

const reason = 'DoNotDisrupt';
const REMOVE = 'remove the annotation from the pod and its template, or drain the node yourself';
const KEEPS_KARPENTER = `${DO_NOT_DISRUPT_ANNOTATION} keeps Karpenter from draining the node`;

export function nodeAnnotationCauses({ name, object }: Node, { platform, hasStarted }: Drainer): Cause[] {
  return NODE_DO_NOT_DISRUPT.filter((key) => own(object.metadata.annotations, key) === 'true').flatMap(
    (key): Cause[] => {
      const fix = `kubectl annotate ${kubectlNames('node', [name])} ${key}-`;
      if (platform !== 'karpenter') return [{ reason, message: ignoredByKubectl(key), fix }];
      const holds = key === DO_NOT_DISRUPT_ANNOTATION && !hasStarted;
      return holds ? [{ reason, severity: 'blocks', message: KEEPS_KARPENTER, fix }] : [];
    },
  );
}

/** `stays`: a drain does not evict the pod. Karpenter heeds the annotation on a DaemonSet's pod all the same. */
export function podAnnotationCauses(pod: Pod, drainer: Drainer, stays: boolean): Cause[] {
  if (drainer.platform === 'karpenter') return underKarpenter(pod, drainer);
  if (stays) return [];
  const { doNotDisrupt, safeToEvict } = pod.traits;
  const messages = [
    doNotDisrupt && ignoredByKubectl(DO_NOT_DISRUPT_ANNOTATION),
    safeToEvict === 'false' && ignoredByKubectl(SAFE_TO_EVICT_ANNOTATION),
    safeToEvict === 'on-completion' && ignoredByKubectl(SAFE_TO_EVICT_ANNOTATION, ' until the pod has finished'),
  ];
  return messages.flatMap((message): Cause[] => (message ? [{ reason, message, fix: REMOVE }] : []));
}

function underKarpenter(pod: Pod, { deadline, hasStarted }: Drainer): Cause[] {
  const { doNotDisrupt } = pod.traits;
  // Once it has started, Karpenter does not wait for a pod that it would never evict.
  const isLeftBehind = toleratesKarpenter(pod) || pod.traits.isMirror;
  if (doNotDisrupt === undefined || (isLeftBehind && (hasStarted || deadline !== undefined))) return [];
  const ends = [
    doNotDisrupt !== 'true' && `the pod has run for ${doNotDisrupt}`,
    pod.workload?.facts.kind === 'Job' && 'the pod has finished',
    deadline && `the NodePool's terminationGracePeriod of ${deadline} is over`,
  ].filter(Boolean);
  return ends.length === 0
    ? [{ reason, severity: 'blocks', message: KEEPS_KARPENTER, fix: REMOVE }]
    : [{ reason, severity: 'waits', message: `${KEEPS_KARPENTER} until ${ends.join(', or ')}`, fix: 'none is needed' }];
}

function ignoredByKubectl(annotation: string, until = ''): string {
  const autoscaler = annotation === DO_NOT_DISRUPT_ANNOTATION ? 'Karpenter' : 'cluster-autoscaler';
  return `${annotation} keeps ${autoscaler} from draining the node${until}, though kubectl drain ignores it`;
}
