/** The webhook on `pods/eviction`. It answers 429 while an eviction has to wait, since drainers retry on that alone. */
import type { V1Eviction } from '@kubernetes/client-node';
import type { ClusterView } from '../engine/contract/behaviour.js';
import type { EvictionHold, EvictionRequest } from '../engine/contract/subject.js';
import { firstAnswer } from '../engine/policies/registry.js';
import { isMap, valueAt } from '../model/json.js';
import { typed, type KubeObject } from '../model/objects.js';
import type { AdmissionContext } from './context.js';
import type { AdmissionRequest, AdmissionResponse } from './review.js';

/** Some drainers retry with no pause. For this long they get the same answer, and the API server is not asked again. */
const REPEAT_MS = 250;
/** The note's write fails if the pod has changed since it was read, as it does at each update of its status. */
const MAX_ATTEMPTS = 3;

export function createEvictionWebhook(
  context: AdmissionContext,
): (request: AdmissionRequest, deadlineMs: number) => Promise<AdmissionResponse> {
  const answers = new Map<string, Promise<EvictionHold | undefined>>();
  /** The last hold of each pod. A read that fails in the middle of a wait must not let the eviction through. */
  const holds = new Map<string, EvictionHold>();

  async function decide(
    key: string,
    eviction: EvictionRequest,
    username: string,
    deadlineMs: number,
  ): Promise<EvictionHold | undefined> {
    const hold = await holdOf(eviction, username, context, performance.now() + deadlineMs);
    for (const [other, { until }] of holds) if (until <= Date.now()) holds.delete(other);
    if (hold === undefined) holds.delete(key);
    else if (hold !== 'unknown') holds.set(key, { message: hold.message, until: hold.until });
    return holds.get(key);
  }

  return async (request, deadlineMs) => {
    const username = String(valueAt(request, ['userInfo', 'username']));
    const eviction = evictionIn(request);
    // The reconciler evicts only a pod that it has just found to be replaced.
    if (eviction === undefined || username === context.self) return {};
    const key = JSON.stringify([eviction.namespace, eviction.name, eviction.uid]);
    let answer = answers.get(key);
    if (answer === undefined) {
      answer = decide(key, eviction, username, deadlineMs);
      answers.set(key, answer);
      const forget = (): boolean => answers.delete(key);
      answer.then((held) => (held === undefined ? forget() : setTimeout(forget, REPEAT_MS).unref()), forget);
    }
    const message = (await answer)?.message;
    // With `retryAfterSeconds`, client-go would retry by itself, and the drainer would never show the message.
    return message === undefined ? {} : { refusal: { code: 429, reason: 'TooManyRequests', message } };
  };
}

/** Undefined for a dry run, which can be asked for in two places, and for anything but an eviction. */
function evictionIn({ namespace, name, subResource, dryRun, object }: AdmissionRequest): EvictionRequest | undefined {
  if (subResource !== 'eviction' || typeof namespace !== 'string' || typeof name !== 'string' || !isMap(object))
    return undefined;
  const options = typed<V1Eviction>(object as KubeObject).deleteOptions;
  if (dryRun === true || options?.dryRun?.length) return undefined;
  return { namespace, name, uid: options?.preconditions?.uid };
}

async function holdOf(
  eviction: EvictionRequest,
  username: string,
  context: AdmissionContext,
  deadline: number,
): Promise<EvictionHold | 'unknown' | undefined> {
  const review = (view: ClusterView): EvictionHold | 'unknown' | undefined =>
    firstAnswer(context.behaviours, (behaviour) => behaviour.holdEviction?.(eviction, view));
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const hold = await context.withView({ username, groups: [] }, review, Math.max(0, deadline - performance.now()));
    if (typeof hold !== 'object' || hold.write === undefined) return hold;
    if (await context.patchPod?.(hold.write.before, hold.write.after)) return hold;
  }
  // Only a note bounds the wait, so an eviction that could not be noted is not held.
  return undefined;
}
