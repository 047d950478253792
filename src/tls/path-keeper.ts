import { ObjectCache } from '../kube/cache.js';
import { isConflict } from '../kube/errors.js';
import { onAbort, sleep, unlessAborted } from '../kube/waiting.js';
import { messageOf } from '../model/errors.js';
import { valueAt } from '../model/json.js';
import { resourceOf } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import type { ConfigurationKind } from '../model/webhook-paths.js';
import { lacksPath, PathRotation, type PathRotationOptions, type PathTimings } from './path-rotation.js';
import { LOOP_TIMINGS, StepLoop, type LoopTimings } from './step-loop.js';
import { TrustStore, type Installation } from './trust-store.js';

const DEFAULT_TIMINGS = { ...LOOP_TIMINGS, failClosedMs: 60_000, failOpenMs: 3_600_000, interimMs: 1000 };

/** An admission call waits for this read, and the API server needs time left over to try another replica. */
const READ_TIMEOUT_MS = 1000;

/** How long after turning ready a replica gets calls: a readiness probe's period, plus the update of the endpoints. */
export const REACHED_MS = 10_000;
/** Time enough to replace the paths. */
export const REPLACED_MS = 5000;
/** The last step must fit within what is left of the pod's grace period. */
const LAST_STEP_MS = 2000;

/**
 * Selects the pods of release 0.1.0, which answer only at the plain routes, such as `/mutate`, and at no secret path.
 */
const OLD_REPLICAS = 'app.kubernetes.io/name=chaperone,app.kubernetes.io/version=0.1.0';

const FAILURE = 'webhook path check failed';

export interface PathKeeperOptions extends Installation {
  readonly timings?: Partial<PathTimings & LoopTimings>;
}

/** Keeps a secret path in each webhook, whoever provides the certificate. Every replica runs one. */
export class PathKeeper {
  /**
   * A failed webhook call shows its path to the requester. This is true until the paths that may have leaked that way
   * before this replica started have been replaced.
   */
  isStarting = true;

  private running: { readonly rotation: PathRotation; readonly loop: StepLoop } | undefined;
  private readonly stopping = new AbortController();
  private readonly store: TrustStore;

  constructor(private readonly options: PathKeeperOptions) {
    this.store = new TrustStore({ ...options, signal: this.stopping.signal });
  }

  /** Resolves once the webhooks have their paths. `onConfiguration` gets each version that is seen, until `stop`. */
  async start(onConfiguration: PathRotationOptions['onConfiguration']): Promise<void> {
    const { store } = this;
    const settings = { ...this.options, ...DEFAULT_TIMINGS, ...this.options.timings, signal: this.stopping.signal };
    const rotation = new PathRotation({
      ...settings,
      store,
      onConfiguration,
      now: () => performance.now(),
      hasOldReplicas: () => this.hasOldReplicas(),
    });
    const loop = new StepLoop({
      ...settings,
      step: () => rotation.step(),
      writes: () => store.writes,
      failure: FAILURE,
    });
    await loop.start();
    this.running = { rotation, loop };
    this.watchOldReplicas(() => loop.hurry());
    // In a rollback with cert-manager, we lose the right to read the configurations before they get their plain routes.
    // An open watch keeps working, so its copy is passed on directly.
    store.watchConfigurations((kind, configuration) => {
      onConfiguration(kind, configuration);
      if (configuration && lacksPath(configuration)) loop.hurry();
      else loop.wake();
    });
  }

  /**
   * Call when the replica turns ready. Calls can still fail until the API server reaches it, which leaks even the
   * newest paths. So this waits, and then replaces them once more.
   */
  async replaceShownPaths(): Promise<void> {
    await sleep(REACHED_MS, this.stopping.signal);
    this.running?.rotation.expireFailClosed();
    this.running?.loop.hurry();
    await sleep(REPLACED_MS, this.stopping.signal);
    this.isStarting = false;
  }

  /**
   * Call before `stop`. In a rollback, this may be the last replica that can set paths that the old replicas answer.
   */
  async handOver(): Promise<void> {
    const signal = AbortSignal.timeout(LAST_STEP_MS);
    while (this.running) {
      try {
        if (await unlessAborted(this.hasOldReplicas(), signal))
          await unlessAborted(this.running.rotation.step(), signal);
        return;
      } catch (error) {
        if (!isConflict(error)) return this.options.log.warn({ error: messageOf(error) }, FAILURE);
      }
    }
  }

  read(kind: ConfigurationKind): Promise<KubeObject | undefined> {
    return this.store.readConfiguration(kind, READ_TIMEOUT_MS);
  }

  stop(): void {
    this.stopping.abort(new Error('the path keeper was stopped'));
  }

  private watchOldReplicas(onChange: () => void): void {
    const { client, namespace, log } = this.options;
    const pods = { resource: resourceOf('Pod'), namespace, labelSelector: OLD_REPLICAS };
    const cache = new ObjectCache({ client, ...pods, metadataOnly: true, log, onChange });
    cache.start();
    onAbort(this.stopping.signal, () => cache.stop());
  }

  private async hasOldReplicas(): Promise<boolean> {
    const { client, namespace } = this.options;
    const options = { query: { labelSelector: OLD_REPLICAS }, signal: this.stopping.signal };
    return (await client.list({ resource: resourceOf('Pod'), namespace }, options)).some(mayBeCalled);
  }
}

/**
 * A terminating pod answers until its grace period ends, at its `deletionTimestamp`. On a dead node it stays longer.
 */
function mayBeCalled(pod: KubeObject): boolean {
  const [phase, endsAt] = [valueAt(pod, ['status', 'phase']), valueAt(pod, ['metadata', 'deletionTimestamp'])];
  if (phase === 'Succeeded' || phase === 'Failed') return false;
  return typeof endsAt !== 'string' || Date.now() < Date.parse(endsAt);
}
