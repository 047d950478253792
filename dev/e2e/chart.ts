/** Installs, upgrades and uninstalls the chart. */

import { join } from 'node:path';
import type { V1Deployment, V1Pod } from '@kubernetes/client-node';
import { outputOf, run, temporaryFolder } from '../control-plane/process.js';
import { PROJECT_ROOT } from '../control-plane/replica.js';
import type { Cluster } from './cluster.js';
import { CHAPERONE_LABELS, PREVIOUS_RELEASE, RELEASE, SUITE_LABELS, SYSTEM_NAMESPACE } from './names.js';
import { createNamespace } from './namespaces.js';
import type { Image } from './options.js';
import { readyPods } from './pods.js';
import type { Suite } from './suite.js';

const CHART = 'manifests/chart';
const IN_NAMESPACE = `--namespace=${SYSTEM_NAMESPACE}`;

export interface Release {
  readonly chart: string;
  readonly image: Image;
}

export function currentRelease({ options }: Suite): Release {
  return { chart: join(PROJECT_ROOT, CHART), image: options.image };
}

/** The last release's chart, from Git, in a folder that goes with this process. */
export async function previousChart(): Promise<string> {
  const { path } = await temporaryFolder();
  const archive = join(path, 'chart.tar');
  const result = await run('git', ['archive', `--output=${archive}`, PREVIOUS_RELEASE, CHART], { cwd: PROJECT_ROOT });
  if (result.code !== 0) {
    throw new Error(
      `Git cannot give the chart of ${PREVIOUS_RELEASE}, so pass --previous-chart: ${result.stderr.trim()}`,
    );
  }
  outputOf(await run('tar', ['-xf', archive], { cwd: path }));
  return join(path, CHART);
}

/** Installs a release, and waits for its replicas. The result uninstalls it early. */
export async function install(suite: Suite, release: Release): Promise<() => Promise<void>> {
  const removeNamespace = await createNamespace(suite, SYSTEM_NAMESPACE);
  const uninstall = suite.cleanup.add(`uninstalling the release ${RELEASE} from ${SYSTEM_NAMESPACE}`, (cluster) =>
    cluster.helm(['uninstall', RELEASE, IN_NAMESPACE, '--ignore-not-found', '--wait']),
  );
  await deploy(suite, 'install', release);
  await replicas(suite.cluster);
  return () => uninstall().then(removeNamespace);
}

/** Upgrades to a release, and waits until the old replicas have gone. */
export async function upgrade(suite: Suite, release: Release): Promise<void> {
  const old = await replicas(suite.cluster);
  await deploy(suite, 'upgrade', release);
  await replicas(suite.cluster, old);
}

/** Chaperone's pods, once all are Ready. */
export async function replicas(cluster: Cluster, replacing?: readonly V1Pod[]): Promise<V1Pod[]> {
  const { spec } = await cluster.get<V1Deployment>('deployment/chaperone', IN_NAMESPACE);
  const count = spec?.replicas ?? 1;
  return readyPods(cluster, { namespace: SYSTEM_NAMESPACE, labels: CHAPERONE_LABELS, count, replacing });
}

async function deploy({ cluster, options, site }: Suite, verb: string, { chart, image }: Release): Promise<void> {
  const values = {
    image: { repository: image.repository, tag: image.tag, digest: image.digest },
    nodeSelector: options.nodeSelector,
    podLabels: SUITE_LABELS,
    // The webhooks and the reconciler stay away from everything that was in the cluster before.
    excludedNamespaces: site.namespaces,
    crds: { install: true, keep: false },
  };
  // Of two files of values, the later wins.
  const files = [...(options.valuesFile ? [options.valuesFile] : []), '-'].map((file) => `--values=${file}`);
  await cluster.helm([verb, RELEASE, chart, IN_NAMESPACE, ...files], { stdin: JSON.stringify(values) });
}
