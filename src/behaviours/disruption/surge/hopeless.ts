/** Reads what the drain model needs to tell whether a surge is hopeless. If a read fails, the surge is still tried. */
import type { V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { Cluster } from '../../../drain/cluster.js';
import { whySurgeIsHopeless } from '../../../drain/hopeless.js';
import { podFacts, type PodFacts } from '../../../drain/pod.js';
import type { Eligibility } from '../../../drain/surge.js';
import { replicasOf } from '../../../drain/workload.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import { controllerChain, getExpected } from '../../../engine/contract/lookups.js';
import { valueAt } from '../../../model/json.js';
import { byName } from '../../../model/keys.js';
import { typed, type KubeObject } from '../../../model/objects.js';
import { inFull } from '../../../model/omitted.js';
import { isReady } from '../../../model/pods.js';
import { surgeFor } from './eligibility.js';
import { livePodsOf } from './live.js';
import { isReleasedPod } from './marks.js';
import { nodesFor } from './nodes.js';
import { hasTightQuota, quotasRefusing } from './quotas.js';

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

/**
 * The fields of a pod's spec that can keep a replacement from starting. Each is a risk if its JSON matches the pattern.
 */
const CLUES: readonly (readonly [path: string, pattern: RegExp])[] = [
  ['nodeName', /./],
  ['nodeSelector', /hostname/],
  [`affinity.nodeAffinity.${REQUIRED}`, /hostname|matchFields/],
  [`affinity.podAntiAffinity.${REQUIRED}`, /"topologyKey":"(?!kubernetes\.io\/hostname")/],
  ['topologySpreadConstraints', /DoNotSchedule/],
  ['volumes', /persistentVolumeClaim/],
];

export const CLUE_FIELDS = CLUES.map(([path]) => `spec.template.spec.${path}`);

/** Asks only the caches, so that an ordinary Deployment costs no read. */
export function mayBeHopeless(deployment: KubeObject, view: ClusterView): boolean {
  const spec = valueAt(deployment, ['spec', 'template', 'spec']);
  return (
    CLUES.some(([path, pattern]) => pattern.test(JSON.stringify(inFull(valueAt(spec, path.split('.')))) ?? '')) ||
    hasTightQuota(deployment.metadata.namespace ?? '', replicasOf(deployment, view), view)
  );
}

/**
 * As `surgeFor`, but it also foresees a hopeless surge: that of the pod named `only`, or else of any of the workload's.
 * This may cost reads, which admission has no time for.
 */
export function foreseeSurge(workload: KubeObject, view: ClusterView, only?: string): Eligibility {
  const surge = surgeFor(workload, view);
  if (surge.state !== 'on' || !mayBeHopeless(workload, view)) return surge;
  const pods = livePodsOf(workload, view);
  // The extra pods of a rollout or of a surge take up room for a short time only.
  if (pods.state === 'unknown' || pods.objects.length > replicasOf(workload, view)) return surge;
  const asked = pods.objects
    .filter((pod) => isReady(pod) && !isReleasedPod(pod) && (only ?? pod.metadata.name) === pod.metadata.name)
    .sort(byName);
  const why = whyHopeless(asked, pods.objects, view);
  return why === undefined ? surge : { state: 'skipped', by: surge.by, reason: 'SurgeSkipped', why };
}

/**
 * Why a surge is hopeless for one of the pods in `asked`. `pods` are all the Deployment's pods, with spec and status.
 */
export function whyHopeless(
  asked: readonly KubeObject[],
  pods: readonly KubeObject[],
  view: ClusterView,
  isDrained = true,
): string | undefined {
  const [model] = asked;
  if (model === undefined) return undefined;
  const { now } = view;
  const modelFacts = podFacts(model, now);
  const hosts = new Set(pods.flatMap((pod) => typed<V1Pod>(pod).spec?.nodeName ?? []));
  const nodes = nodesFor(modelFacts.traits.constraints, hosts, view);
  const { quotas, released } = quotasRefusing(modelFacts, view);
  const namespace = view.get({ kind: 'Namespace', name: modelFacts.namespace });
  const everyPod = new Map([...released, ...pods].map((pod) => [pod.metadata.name, pod]));
  const cluster = new Cluster({
    now,
    pods: [...everyPod.values()].map((pod) => podFacts(pod, now)),
    objects: [
      ...(nodes ?? [...hosts].map((name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } }))),
      ...quotas,
      ...(namespace.state === 'found' ? [namespace.object] : []),
      ...new Set(pods.flatMap((pod) => controllerChain(pod, view).ancestors)),
      ...storageOf(modelFacts, view),
    ],
    unread: new Set(nodes ? [] : ['Node']),
  });
  cluster.scheduler.quotas.useReportedUsage();

  const names = new Set(asked.map(({ metadata }) => metadata.name));
  // Pods of one Deployment on one node have the same answer.
  const byNode = new Map([...cluster.pods].filter(({ name }) => names.has(name)).map((pod) => [pod.node, pod]));
  for (const pod of byNode.values()) {
    const why = whySurgeIsHopeless(pod, cluster, isDrained);
    if (why !== undefined) return why;
  }
  return undefined;
}

/** The pod's claims and their volumes, since a volume may be local to its node. */
function storageOf({ namespace, traits }: PodFacts, view: ClusterView): KubeObject[] {
  return traits.volumes.flatMap(({ persistentVolumeClaim: source }) => {
    const claim =
      source?.claimName && getExpected(view, { kind: 'PersistentVolumeClaim', namespace, name: source.claimName });
    if (!claim || claim.state !== 'found') return [];
    const name = typed<V1PersistentVolumeClaim>(claim.object).spec?.volumeName;
    const volumes = name && view.find({ kind: 'PersistentVolume', namespace: '', name, live: true });
    return volumes && volumes.state === 'found' ? [claim.object, ...volumes.objects] : [];
  });
}
