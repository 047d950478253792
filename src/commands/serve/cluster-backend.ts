import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { ConfiguredRoutes } from '../../admission/routes.js';
import { BEHAVIOURS } from '../../behaviours/index.js';
import { policyKindNamed } from '../../engine/policies/registry.js';
import { KubeClient } from '../../kube/client.js';
import { connect } from '../../kube/connection.js';
import { ApiError, isTransient } from '../../kube/errors.js';
import { whoAmI } from '../../kube/identity.js';
import { runElection } from '../../kube/lease.js';
import { sleep } from '../../kube/waiting.js';
import { messageOf } from '../../model/errors.js';
import { resourceName, resourceOf } from '../../model/kinds.js';
import { settingsFrom } from '../../model/settings.js';
import { EventRecorder } from '../../reconciler/events.js';
import { Reconciler } from '../../reconciler/reconciler.js';
import { isStale } from '../../reconciler/write-errors.js';
import { patchObject } from '../../reconciler/writes.js';
import { PathKeeper } from '../../tls/path-keeper.js';
import { SecretSource } from '../../tls/secret-source.js';
import { CachedView } from '../../views/cached-view.js';
import { managedResources } from '../../views/catalog.js';
import { LiveReader, READ_TIMEOUT_MS } from '../../views/live-reader.js';
import { ClusterState } from '../../views/state.js';
import type { Backend, ServeOptions } from './backend.js';
import { tuneGarbageCollector } from './heap.js';

const CONNECT_TIMEOUT_MS = 10_000;
/**
 * How long a pod retries its first connection. The probe port is not open yet, so this time and one last attempt must
 * fit within the chart's startup probe of 120 s.
 */
const POD_CONNECT_RETRY_FOR_MS = 60_000;
const CONNECT_RETRY_MS = 2000;
const READY_POLL_MS = 50;

export async function clusterBackend(options: ServeOptions, log: Logger): Promise<Backend> {
  const { namespace, name, writeRate, restoreGrace } = options;
  const managed = managedResources(options.resource, options.excludeResource);
  const connection = await connect(options);
  const client = new KubeClient(connection);
  const retryForMs = isInPod(options) ? POD_CONNECT_RETRY_FOR_MS : 0;
  const self = await retryTransient(() => whoAmI(connection, client, CONNECT_TIMEOUT_MS), retryForMs, log);
  const state = new ClusterState({ client, behaviours: BEHAVIOURS, settings: settingsFrom(options), managed, log });
  const live = new LiveReader(client, state);
  const paths = new PathKeeper({ client, namespace, name, log });
  const routes = new ConfiguredRoutes({ read: (kind) => paths.read(kind), isStarting: () => paths.isStarting });
  let reconciler: Reconciler | undefined;
  /** For the webhook's own Events, which any replica may have. */
  let events: EventRecorder | undefined;
  return {
    context: {
      self,
      behaviours: BEHAVIOURS,
      withView: (requester, run, deadlineMs) => new CachedView(state, live, { requester, deadlineMs }).run(run),
      patchPod: async (before, after) => {
        const writer = { client, behaviours: BEHAVIOURS, signal: AbortSignal.timeout(READ_TIMEOUT_MS) };
        try {
          await patchObject(writer, resourceOf('Pod'), before, after);
          return 'written';
        } catch (error) {
          if (isStale(error)) return 'stale';
          if (error instanceof ApiError && !isTransient(error)) return { refusal: messageOf(error) };
          throw error;
        }
      },
      recordEvent: ({ object, ...notice }) => events?.record(object, notice),
      allows: (requester, access) => live.allows(requester, access),
    },
    gauges: {
      leader: () => reconciler !== undefined,
      conflicts: () => reconciler?.conflicts ?? 0,
      judged: () => reconciler?.judged() ?? [],
      problems: () => reconciler?.problems() ?? [],
      queueDepth: (lane) => reconciler?.queueDepth(lane) ?? 0,
      staleness: () => stalenessOf(state),
    },
    routes,
    startRoutes: () => paths.start((kind, configuration) => routes.observe(kind, configuration)),
    certificates: () => new SecretSource({ client, namespace, name, log }),
    whyUnready() {
      if (!state.ready) return 'waiting for policies and namespaces';
      return routes.isBehind ? 'cannot read the webhook configurations' : undefined;
    },
    async run(metrics, stopping) {
      tuneGarbageCollector();
      events = new EventRecorder(client, metrics, log, stopping);
      state.start();
      // A replica that cannot reconcile must not keep the Lease from one that can.
      while (!state.ready && !stopping.aborted) await sleep(READY_POLL_MS, stopping);
      void paths.replaceShownPaths();
      const broken = new AbortController();
      const onStarted = (): void => {
        reconciler = new Reconciler({ client, state, live, metrics, log, writeRate, restoreGrace });
        reconciler.start((error) => {
          log.error({ err: error }, 'the reconciler has stopped');
          broken.abort(new Error(`the reconciler has stopped: ${messageOf(error)}`));
        });
      };
      const onStopped = async (): Promise<void> => {
        await reconciler?.stop();
        reconciler = undefined;
      };
      const identity = `${hostname()}_${randomUUID()}`;
      const signal = AbortSignal.any([stopping, broken.signal]);
      await runElection({ client, namespace, name, identity, log, signal, onStarted, onStopped });
      broken.signal.throwIfAborted();
    },
    async close() {
      await paths.handOver();
      paths.stop();
      state.stop();
      client.close();
    },
  };
}

/**
 * A pod can start before its network is up or while the API server restarts, so it retries the connection. A person at
 * a terminal wants the error at once.
 */
function isInPod({ kubeconfig }: ServeOptions): boolean {
  return Boolean(process.env.KUBERNETES_SERVICE_HOST) && kubeconfig === undefined && !process.env.KUBECONFIG;
}

async function retryTransient<T>(call: () => Promise<T>, retryForMs: number, log: Logger): Promise<T> {
  const deadline = performance.now() + retryForMs;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (!isTransient(error) || performance.now() >= deadline) throw error;
      log.warn({ error: messageOf(error) }, 'waiting for the API server');
      await sleep(CONNECT_RETRY_MS);
    }
  }
}

function stalenessOf(state: ClusterState): [string, number][] {
  return [...state.caches(), ...state.policies.caches].map(([kind, { lastContactAt }]) => {
    const resource = policyKindNamed(BEHAVIOURS, kind) ?? state.kind(kind);
    const seconds = lastContactAt === 0 ? process.uptime() : (Date.now() - lastContactAt) / 1000;
    return [resource ? resourceName(resource) : kind, seconds];
  });
}
