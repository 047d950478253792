import { API_VERSION, OWNER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  deployment,
  evict,
  markPodsReady,
  node,
  outputOf,
  podsOf,
  PROJECT_ROOT,
  waitReady,
  type ControlPlane,
  type Json,
  type Target,
} from '../control-plane/index.js';
import { NAMESPACE as namespace, ownersOf, podOf, POOL_LABELS, readExamples } from './examples.js';
import { command, heading, say, show, showSoon } from './narrator.js';

const WEB = { kind: 'Deployment', name: 'web', namespace };
const OLDER = { kind: 'Deployment', name: 'catalog', namespace };
const BUDGET = { kind: 'PodDisruptionBudget', name: 'web-deployment-chaperone', namespace };
const FEATURES = { kind: 'ConfigMap', name: 'web-features', namespace };
const BANNER = { kind: 'ConfigMap', name: 'web-banner', namespace };
const NODE = { kind: 'Node', name: 'gpu-1' };

/** Shows each injection happen and be undone. Every value is read from the cluster, and a wrong one throws. */
export async function tourCluster(plane: ControlPlane): Promise<void> {
  heading('Before any policy: a Deployment with its pod');
  await kubectl(plane, 'apply', '-f', 'examples/00-namespace.yaml');
  await plane.api.create(deployment(namespace, OLDER.name, { labels: { app: OLDER.name } }));
  const [olderPod] = await podsOf(plane.api, OLDER);
  show('Deployment catalog: labels', (await metadataOf(plane, OLDER)).labels, { app: 'catalog' });
  show('its pod: annotations', olderPod.metadata.annotations, undefined);

  await applyExamples(plane);

  heading('Objects that already existed catch up');
  await showSoon('Deployment catalog: label team', () => labelOf(plane, OLDER, 'team'), 'payments');
  await showSoon(
    'its pod: label cost-center, from the namespace',
    () => labelOf(plane, olderPod, 'cost-center'),
    'retail',
  );
  await showSoon('its pod: runmode, the default', () => runModes(plane, OLDER), ['none']);

  await showAdmission(plane);
  await showRunModeSwitch(plane);
  await showBudget(plane);
  await showClaimAndPool(plane);
  await showUndo(plane, olderPod);
}

export async function applyExamples(plane: ControlPlane): Promise<void> {
  heading('Apply the examples');
  await kubectl(plane, 'apply', '-f', 'examples/');
  const policies = (await readExamples()).filter((object) => object.apiVersion === API_VERSION);
  await Promise.all(policies.map((policy) => waitReady(plane.api, policy)));
  await kubectl(plane, 'get', 'chaperone', '-A');
}

async function showAdmission({ api }: ControlPlane): Promise<void> {
  heading("New objects are born right: these values are in the API server's answer to CREATE");
  await podsOf(api, WEB);
  const [replicaSet] = await api.list('ReplicaSet', { namespace, labelSelector: 'app=web' });
  // A dry run, or the ReplicaSet would have one pod too many.
  const { metadata } = await api.create(podOf(replicaSet), { dryRun: true });
  show('a pod of web (dry run): label team', metadata.labels.team, 'payments');
  show('a pod of web (dry run): runmode', metadata.annotations?.runmode, 'debug');

  const annotations = { [OWNER_ANNOTATION]: 'Deployment/web' };
  const created = await api.create(configMap(namespace, BANNER.name, { annotations }));
  show('a ConfigMap that names its owner: owners', ownersOf(created), ['Deployment/web']);
  show("that reference's UID", created.metadata.ownerReferences[0].uid, (await api.get(WEB)).metadata.uid);
}

async function showRunModeSwitch(plane: ControlPlane): Promise<void> {
  heading('Live pods follow their run mode, with no restart');
  const uids = async (): Promise<string[]> => (await podsOf(plane.api, WEB)).map((pod) => pod.metadata.uid.slice(0, 8));
  const before = await uids();
  await showSoon('pods of web: runmode', () => runModes(plane, WEB), ['debug', 'debug', 'debug']);
  say(`Their UIDs start with ${before.join(', ')}.`);
  await kubectl(plane, '-n', namespace, 'annotate', 'deployment', 'web', 'runmode=none', '--overwrite');
  await showSoon('pods of web: runmode', () => runModes(plane, WEB), ['none', 'none', 'none']);
  show('pods of web: the same UIDs', await uids(), before);
}

async function showBudget({ api }: ControlPlane): Promise<void> {
  heading('The three-replica Deployment has a PodDisruptionBudget');
  await showSoon(`${BUDGET.name}: minAvailable`, async () => (await api.get(BUDGET)).spec.minAvailable, '50%');
  show(`${BUDGET.name}: owner`, (await api.get(BUDGET)).metadata.ownerReferences[0].name, WEB.name);
  say('There is no kubelet here, so the demo marks the pods Ready itself.');
  const [first, second] = await markPodsReady(api, WEB);
  await showSoon('disruptions allowed', async () => (await api.get(BUDGET)).status.disruptionsAllowed, 1);
  await showSoon('evicting one pod: allowed, HTTP', async () => (await evict(api, first)).status, 201);
  show('evicting a second: refused, HTTP', (await evict(api, second)).status, 429);
}

async function showClaimAndPool(plane: ControlPlane): Promise<void> {
  const { api } = plane;
  heading('A claim adopts by selector');
  const owners = async (): Promise<string[]> => ownersOf(await api.get(FEATURES));
  await showSoon('ConfigMap web-features: owners', owners, ['Deployment/web (controller)']);

  heading("A node registers itself, and gets its pool's labels");
  const kubelet = api.as(`system:node:${NODE.name}`, ['system:nodes']);
  const registered = await kubelet.create(node(NODE.name, { labels: POOL_LABELS }));
  show('Node gpu-1, at once: label team', registered.metadata.labels.team, 'ml');
  await showSoon(
    'a moment later: node-role.kubernetes.io/gpu',
    () => labelOf(plane, NODE, 'node-role.kubernetes.io/gpu'),
    '',
  );
}

async function showUndo(plane: ControlPlane, olderPod: Json): Promise<void> {
  const { api } = plane;
  heading('Delete the policies, and every edit is taken back');
  await kubectl(plane, 'delete', 'chaperone', '--all', '-A');
  await showSoon('Deployment catalog: labels', async () => (await metadataOf(plane, OLDER)).labels, { app: 'catalog' });
  await showSoon('its pod: labels', async () => (await metadataOf(plane, olderPod)).labels, olderPod.metadata.labels);
  await showSoon('its pod: annotations', async () => (await metadataOf(plane, olderPod)).annotations, undefined);
  await showSoon('pods of web: runmode', () => runModes(plane, WEB), [undefined, undefined, undefined]);
  await showSoon('PodDisruptionBudgets', async () => (await api.list(BUDGET.kind, { namespace })).length, 0);
  await showSoon('ConfigMap web-features: owners', async () => ownersOf(await api.get(FEATURES)), []);
  await showSoon('Node gpu-1: labels', async () => (await metadataOf(plane, NODE)).labels, POOL_LABELS);

  await kubectl(plane, '-n', namespace, 'annotate', 'configmap', BANNER.name, `${OWNER_ANNOTATION}-`);
  await showSoon(`ConfigMap ${BANNER.name}: owners`, async () => ownersOf(await api.get(BANNER)), []);
}

async function kubectl(plane: ControlPlane, ...args: string[]): Promise<void> {
  command(`kubectl ${args.join(' ')}`);
  const result = await plane.kubectl(args, { cwd: PROJECT_ROOT });
  say(outputOf(result) + result.stderr);
}

async function metadataOf({ api }: ControlPlane, target: Target): Promise<Json> {
  return (await api.get(target)).metadata;
}

async function labelOf(plane: ControlPlane, target: Target, key: string): Promise<string | undefined> {
  return (await metadataOf(plane, target)).labels?.[key];
}

async function runModes({ api }: ControlPlane, workload: Target): Promise<(string | undefined)[]> {
  return (await podsOf(api, workload)).map((pod) => pod.metadata.annotations?.runmode);
}
