import { afterAll, beforeAll, beforeEach, describe, inject } from 'vitest';
import {
  createNamespace,
  eventsOf,
  evict,
  installChaperone,
  kubernetesVersion,
  markPodsReady,
  podsOf,
  startControlPlane,
  waitReady,
  type Api,
  type ControlPlane,
  type ControlPlaneOptions,
  type Installation,
  type InstallOptions,
  type StartOptions,
} from '../../dev/control-plane/index.js';

export * from '../../dev/control-plane/index.js';

/** The minor version of the control plane that the tests were asked to use. */
export const KUBERNETES_MINOR = Number(kubernetesVersion().split('.')[1]);

export interface ClusterOptions extends Omit<ControlPlaneOptions, 'binaries'>, InstallOptions {
  /** False gives a bare control plane. */
  readonly chaperone?: boolean;
  /** How many replicas to start: one by default, and 0 only installs the manifests. */
  readonly replicas?: number;
  /** More flags for those replicas. */
  readonly args?: StartOptions['args'];
  /** Runs before Chaperone is installed: the place for CRDs. */
  readonly prepare?: (plane: ControlPlane) => Promise<unknown>;
}

type AsAdmin<F> = F extends (api: Api, ...rest: infer Rest) => infer Result ? (...rest: Rest) => Result : never;

/** `plane`, `api` and `chaperone` exist only inside tests and hooks. The functions can be destructured anywhere. */
export interface Cluster extends Pick<ControlPlane, 'kubectl' | 'helm' | 'writes'> {
  readonly plane: ControlPlane;
  readonly api: Api;
  readonly chaperone: Installation;
  readonly as: Api['as'];
  readonly namespace: AsAdmin<typeof createNamespace>;
  readonly waitReady: AsAdmin<typeof waitReady>;
  readonly podsOf: AsAdmin<typeof podsOf>;
  readonly markPodsReady: AsAdmin<typeof markPodsReady>;
  readonly evict: AsAdmin<typeof evict>;
  readonly eventsOf: AsAdmin<typeof eventsOf>;
}

/**
 * A suite with a real control plane of its own, and Chaperone running in it. It works in files under test/cluster. Use
 * one control plane for a file and one namespace for a test. Wait for conditions with `eventually`, and do not sleep.
 *
 * ```ts
 * describeCluster('labels', {}, (cluster) => {
 *   it('takes a label back with its policy', async () => {
 *     const namespace = await cluster.namespace();
 *     const spec = { match: { kinds: ['ConfigMap'] }, labels: { team: 'payments' } };
 *     const team = await cluster.api.create(policy('MetadataPolicy', 'team', spec, namespace));
 *     await cluster.waitReady(team);
 *
 *     const settings = await cluster.api.create(configMap(namespace, 'settings'));
 *     expect(settings.metadata.labels).toEqual({ team: 'payments' });
 *
 *     await cluster.api.delete(team);
 *     await eventually(async () => expect((await cluster.api.get(settings)).metadata.labels).toBeUndefined());
 *   });
 * });
 * ```
 *
 * - `cluster.api.raw` has the same calls and does not throw, so it shows status codes and warnings.
 * - `cluster.as(user, groups)` acts as another user or a kubelet.
 * - `cluster.writes({ user })` reads from the audit log what someone wrote.
 * - `webhookPaths(cluster)` gives each webhook's secret path, for posting to a replica directly.
 * - `cluster.chaperone.start()`, `stop()` and `kill()` add and remove replicas.
 * - `cluster.plane.restartApiServer()` and `compactEtcd()` disturb the control plane.
 * - Drains need the option `scheduler` and `startKubelet`. This folder has stand-ins for Karpenter and the descheduler.
 *
 * Each run of the tests compiles the source for the replicas, and leaves dist/ alone. Scripts get the same tools from
 * dev/control-plane/index.ts.
 */
export function describeCluster(name: string, options: ClusterOptions, define: (cluster: Cluster) => void): void {
  const binaries = inject('binaries');
  if (binaries === undefined) throw new Error('describeCluster works only in files under test/cluster');

  describe.skipIf(binaries === null)(name, () => {
    let plane: ControlPlane | undefined;
    let chaperone: Installation | undefined;
    const printLog = (): void => chaperone && console.error(chaperone.logTail());

    beforeAll(async () => {
      plane = await startControlPlane({ ...options, binaries: binaries ?? undefined });
      await options.prepare?.(plane);
      if (options.chaperone === false) return;
      chaperone = await installChaperone(plane, options);
      try {
        for (let count = 0; count < (options.replicas ?? 1); count++) await chaperone.start({ args: options.args });
      } catch (error) {
        printLog();
        throw error;
      }
    });
    beforeEach(({ onTestFailed }) => onTestFailed(printLog));
    afterAll(async () => {
      await chaperone?.close();
      await plane?.stop();
    });

    const cluster: Cluster = {
      get plane() {
        if (plane === undefined) throw new Error('The control plane exists only inside tests and hooks');
        return plane;
      },
      get chaperone() {
        if (chaperone === undefined) throw new Error('Chaperone is not installed here');
        return chaperone;
      },
      get api() {
        return cluster.plane.api;
      },
      as: (...args) => cluster.api.as(...args),
      kubectl: (...args) => cluster.plane.kubectl(...args),
      helm: (...args) => cluster.plane.helm(...args),
      writes: (...args) => cluster.plane.writes(...args),
      namespace: (...args) => createNamespace(cluster.api, ...args),
      waitReady: (...args) => waitReady(cluster.api, ...args),
      podsOf: (...args) => podsOf(cluster.api, ...args),
      markPodsReady: (...args) => markPodsReady(cluster.api, ...args),
      evict: (...args) => evict(cluster.api, ...args),
      eventsOf: (...args) => eventsOf(cluster.api, ...args),
    };
    define(cluster);
  });
}
