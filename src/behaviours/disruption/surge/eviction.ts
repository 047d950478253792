/** The eviction webhook's decision: hold an eviction for a surge, or let it pass. */
import type { V1Pod } from '@kubernetes/client-node';
import { isUnderWay, noteOf, type Note } from '../../../drain/note.js';
import { podFacts } from '../../../drain/pod.js';
import { deservesNewSurge } from '../../../drain/surge.js';
import type { ClusterView } from '../../../engine/contract/behaviour.js';
import type { EvictionAnswer, EvictionHold, EvictionRequest } from '../../../engine/contract/subject.js';
import type { Lookup, Unknown } from '../../../engine/contract/view.js';
import { parseDuration } from '../../../model/duration.js';
import { valueAt } from '../../../model/json.js';
import { nameOf } from '../../../model/keys.js';
import { controllerOf, typed, type KubeObject } from '../../../model/objects.js';
import { isReady } from '../../../model/pods.js';
import { deploymentOf } from '../ownership.js';
import { CLUSTER_DISRUPTION_POLICY } from '../policy.js';
import { surgeFor } from './eligibility.js';
import { eventOn } from './events.js';
import { whyHopeless } from './hopeless.js';
import { isOnEmptiedNode, livePodsOf, wantsPods } from './live.js';
import { isReleasedPod, withDoNotDisrupt, withNote } from './marks.js';
import { budgetSpentByNow, decideOn } from './start.js';
import { describeWait, waitOf } from './waiting.js';

/** Kubernetes truncates `generateName` to this length before it appends the random suffix. */
const MAX_GENERATED_PREFIX = 58;

export function holdEviction(request: EvictionRequest, view: ClusterView): EvictionAnswer {
  const { namespace, name, uid } = request;
  const { all, unknownKinds } = view.policies;
  const maySurge =
    unknownKinds.has(CLUSTER_DISRUPTION_POLICY.kind) || all.some(({ object }) => valueAt(object, ['spec', 'surge']));
  if (!maySurge || view.settings.excludedNamespaces.has(namespace)) return undefined;
  const named = view.find({ kind: 'Pod', namespace, name, live: true });
  if (named.state === 'unknown') return undecided(request, named, view);
  const [pod] = named.objects;
  if (pod === undefined || !isReady(pod) || (uid ?? pod.metadata.uid) !== pod.metadata.uid) return undefined;
  const note = noteOf(pod);
  if (note !== undefined && isUnderWay(note, view.now)) return keepHolding(pod, note, view);
  if (note === undefined && isReleasedPod(pod)) return undefined;

  const owner = deploymentOf(pod, view);
  if (owner.state === 'unknown') return undecided(request, owner, view);
  return owner.state === 'found' && wantsPods(owner.object, view) ? start(pod, note, owner.object, view) : undefined;
}

/**
 * The answer when the pod or its Deployment could not be read. An eviction may be delayed only if a policy asks for
 * that, so this looks in the cache for a Deployment that has a surge and whose name is a prefix of the pod's.
 */
function undecided({ namespace, name }: EvictionRequest, { why }: Unknown, view: ClusterView): EvictionAnswer {
  const where = ({ metadata }: KubeObject): boolean =>
    name.startsWith(`${metadata.name}-`.slice(0, MAX_GENERATED_PREFIX));
  const named = view.find({ kind: 'Deployment', namespace, where });
  if (named.state === 'unknown')
    return { why, about: { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name } } };
  const about = named.objects.find((each) => ['on', 'unknown'].includes(surgeFor(each, view).state));
  return { why, about };
}

/** `earlier` is the note of a surge that has timed out. */
function start(pod: KubeObject, earlier: Note | undefined, about: KubeObject, view: ClusterView): EvictionAnswer {
  const surge = surgeFor(about, view, typed<V1Pod>(pod).spec?.volumes);
  if (surge.state === 'unknown') return { why: surge.why, about };
  if (surge.state !== 'on') return undefined;
  const spent = earlier && isReleasedPod(pod) ? budgetSpentByNow(pod, view) : undefined;
  if (spent !== undefined) return { message: `${nameOf(spent)} has no Ready pod to spare`, until: view.now };
  const always = surge.always === true;
  const isNew = earlier === undefined || isNewDrain(pod, earlier, about, view);
  if (isNew === false) return undefined;
  const decision = isNew === true ? decideOn(pod, about, always, view) : isNew;
  if ('why' in decision) return { why: decision.why, about };
  // A released pod has a replacement already. If its budget refuses the eviction anyway, no new surge is needed.
  if (decision.type !== 'hold' || (decision.isRefusedAnyway && isReleasedPod(pod))) return undefined;
  const hopeless = earlier === undefined ? whyHopelessNow(pod, about, view) : undefined;
  if (hopeless !== undefined)
    return { passesWith: eventOn(about, 'Warning', 'SurgeSkipped', `${surge.by}: no surge: ${hopeless}`) };

  const until = view.now + (parseDuration(surge.timeout) ?? 0);
  const note: Note = {
    uid: pod.metadata.uid ?? '',
    by: surge.by,
    since: new Date(view.now).toISOString(),
    until: new Date(until).toISOString(),
    available: decision.available,
    replicaSet: replicaSetOf(pod, earlier),
  };
  // Some clusters forbid Karpenter's annotation, so that tenants cannot pin nodes. The surge then goes on without it.
  const fallback = withNote(pod, note);
  const write = { before: pod, after: withDoNotDisrupt(fallback), fallback, about };
  return { message: describeWait(note, about), until, write };
}

function whyHopelessNow(pod: KubeObject, deployment: KubeObject, view: ClusterView): string | undefined {
  const pods = livePodsOf(deployment, view);
  const objects = pods.state === 'found' ? pods.objects : [];
  const inDrain = whyHopeless([pod], objects, view);
  // With `chaperone.dev/surge: always`, the pod's node may not be draining, and can then take the replacement itself.
  return inDrain === undefined || isOnEmptiedNode(pod, view) === true
    ? inDrain
    : whyHopeless([pod], objects, view, false);
}

/** A released pod no longer names its ReplicaSet, so that is known only from its note. */
function replicaSetOf(pod: KubeObject, note: Note | undefined): Note['replicaSet'] {
  const { name = '', uid = '' } = note && isReleasedPod(pod) ? note.replicaSet : (controllerOf(pod) ?? {});
  return { name, uid };
}

/** `pod` has the note of a surge that has timed out. */
function isNewDrain(pod: KubeObject, note: Note, deployment: KubeObject, view: ClusterView): boolean | Unknown {
  const [pods, isEmptied] = [livePodsOf(deployment, view), isOnEmptiedNode(pod, view)];
  if (pods.state === 'unknown') return pods;
  if (typeof isEmptied === 'object') return isEmptied;
  const facts = pods.objects.map((each) => podFacts(each, view.now));
  return deservesNewSurge(note, facts, isEmptied, view.now);
}

/** Answers a retry during a surge. The note has a deadline, so it is safe to hold if something cannot be read. */
function keepHolding(pod: KubeObject, note: Note, view: ClusterView): EvictionHold | undefined {
  const owner = deploymentOf(pod, view);
  if (whyCancelled(note, owner, view) !== undefined) return undefined;
  const deployment = owner.state === 'found' ? owner.object : undefined;
  const wait = deployment && waitOf(pod, note, deployment, view);
  if (wait?.on === 'Eviction') return undefined;
  return { message: describeWait(note, deployment, wait), until: Date.parse(note.until) };
}

export function whyCancelled({ by }: Note, owner: Lookup, view: ClusterView): string | undefined {
  if (owner.state === 'unknown') return undefined;
  if (owner.state === 'absent' || !wantsPods(owner.object, view)) return 'its Deployment wants no pods any more';
  const surge = surgeFor(owner.object, view);
  if (surge.state === 'skipped') return surge.why;
  // A policy that is paused or cannot be read starts no surge, and lets one that is under way finish.
  return surge.state === 'off' && !view.policies.isFrozen(by) ? 'no policy asks for a surge any more' : undefined;
}
