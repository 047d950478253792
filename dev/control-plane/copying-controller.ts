/** Stand-ins for other people's controllers. Like the real ones, each writes again whenever it finds a difference. */

import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { StringMap } from '../../src/model/objects.js';
import type { Api } from './api.js';
import { bodyOf, type Json } from './connection.js';
import { eventually } from './eventually.js';
import type { Target } from './requests.js';

const PASS_INTERVAL_MS = 10;
/** About half a second, which is many times what the reconciler takes to answer a write. */
const QUIET_PASSES = 30;
/** A fight must end within a few tens of writes. */
const MAX_WRITES = 50;

/** One pass of a controller. It gives the object to write, or undefined if nothing differs. */
export type Sync = (api: Api) => Promise<Json | undefined>;

export interface StandIn {
  /** How many of its writes the API server has accepted. */
  readonly writes: number;
  /** Throws if the controller has failed, or is in a loop. It suits the `guard` of `eventually`. */
  assertHealthy(): void;
  /** Waits until the controller has found nothing to do many times in a row. */
  settled(): Promise<void>;
  stop(): Promise<void>;
}

/** Runs `sync` until it is stopped, and writes each result with an UPDATE. A conflict is left to the next pass. */
export function startController(api: Api, sync: Sync, { maxWrites = MAX_WRITES } = {}): StandIn {
  let [writes, quietPasses, running] = [0, 0, true];
  let failure: unknown;

  async function loop(): Promise<void> {
    while (running) {
      const desired = await sync(api);
      quietPasses = desired === undefined ? quietPasses + 1 : 0;
      const response = desired && (await api.raw.replace(desired, { fieldManager: 'stand-in' }));
      if (response !== undefined && response.status !== 409) {
        bodyOf(response);
        if (++writes > maxWrites) throw new Error(`The controller is in a loop: it has made ${writes} writes`);
      }
      await sleep(PASS_INTERVAL_MS);
    }
  }
  const ended = loop().catch((error: unknown) => void (failure = error));

  function assertHealthy(): void {
    if (failure !== undefined) throw failure;
  }

  return {
    get writes() {
      return writes;
    },
    assertHealthy,
    async settled() {
      quietPasses = 0;
      await eventually(() => quietPasses >= QUIET_PASSES, { what: 'the controller to settle', guard: assertHealthy });
    },
    async stop() {
      running = false;
      await ended;
    },
  };
}

/** The annotations that a controller hands down: all but kubectl's record of the parent's own manifest. */
export function copiedFrom(parent: Json): StringMap {
  const entries = Object.entries<string>(parent.metadata.annotations ?? {});
  return Object.fromEntries(entries.filter(([key]) => key !== 'kubectl.kubernetes.io/last-applied-configuration'));
}

/** As Argo Rollouts treats a Rollout's newest ReplicaSet: it sets each annotation that differs, and removes none. */
export function copyAnnotations(parent: Target, child: Target): Sync {
  return async (api) => {
    const [from, to] = await Promise.all([api.find(parent), api.find(child)]);
    if (from === undefined || to === undefined) return undefined;
    const present = to.metadata.annotations ?? {};
    const annotations = { ...present, ...copiedFrom(from) };
    return isDeepStrictEqual(annotations, present) ? undefined : { ...to, metadata: { ...to.metadata, annotations } };
  };
}

/**
 * As an operator that assigns whole maps to an object's metadata. It also notes the time in `spec`, so each of its
 * writes is stored, even if a webhook cancels the rest.
 */
export function resetMetadata(target: Target, maps: { labels?: StringMap; annotations?: StringMap }): Sync {
  return async (api) => {
    const live = await api.find(target);
    if (live === undefined) return undefined;
    if (Object.entries(maps).every(([field, map]) => isDeepStrictEqual(live.metadata[field] ?? {}, map)))
      return undefined;
    const spec = { ...live.spec, reconciledAt: new Date().toISOString() };
    return { ...live, metadata: { ...live.metadata, ...maps }, spec };
  };
}
