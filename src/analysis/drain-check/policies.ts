/** Asks the policies among the facts about each pod's surge and shutdown delay, as the server would. */
import { delayForWorkload, whyNoDelay } from '../../behaviours/disruption/shutdown-delay/eligibility.js';
import { surgeFor } from '../../behaviours/disruption/surge/eligibility.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import type { DrainFacts } from '../../drain/facts.js';
import type { Pod, Workload } from '../../drain/members.js';
import type { SurgeOf } from '../../drain/rehearsal.js';
import type { Eligibility } from '../../drain/surge.js';
import type { KindId } from '../../model/kinds.js';
import { memoized } from '../../model/multimap.js';
import type { KubeObject } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { StaticView } from '../../views/static-view.js';

/** How the Chaperone in the cluster is set up. */
export interface Installation {
  readonly settings: Settings;
  /** Built-in kinds that it is not given. */
  readonly excludedKinds?: readonly KindId[];
  /** Present if none of its replicas is Ready, so that no eviction is held for a surge. */
  readonly whyDown?: string | undefined;
}

export interface AskedDelay {
  readonly by: string;
  readonly seconds: number;
}

export interface PolicyAnswers {
  readonly surgeOf: SurgeOf;
  /** The shutdown delay that the workload's new pods get, if they get one. */
  readonly delayOf: (workload: Workload) => AskedDelay | undefined;
}

export function askPolicies({ objects }: DrainFacts, installation: Installation): PolicyAnswers {
  const { settings, excludedKinds, whyDown } = installation;
  const view = new StaticView(objects, BEHAVIOURS, settings, excludedKinds);
  const surges = new WeakMap<Pod['traits'], Eligibility>();
  const delays = new WeakMap<KubeObject, AskedDelay | undefined>();
  return {
    surgeOf({ workload, traits }) {
      const { object, isGone, replicas } = workload?.facts ?? {};
      if (object === undefined || isGone || replicas === 0) return { state: 'off' };
      return memoized(surges, traits, (): Eligibility => {
        const surge = surgeFor(object, view, traits.volumes);
        if (surge.state !== 'on' || whyDown === undefined) return surge;
        return { state: 'skipped', by: surge.by, reason: 'SurgeSkipped', why: whyDown };
      });
    },
    delayOf({ facts: { object, hasReplicas } }) {
      if (object === undefined || !hasReplicas) return undefined;
      return memoized(delays, object, () => {
        const delay = delayForWorkload(object, view);
        return delay && whyNoDelay(delay) === undefined ? delay : undefined;
      });
    },
  };
}
