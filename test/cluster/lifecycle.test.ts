import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, it, onTestFailed } from 'vitest';
import { CHART_DIR, MANIFESTS_DIR } from '../../dev/generate/render-chart.js';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import {
  attachChaperone,
  configMap,
  deployment,
  describeCluster,
  eventually,
  outputOf,
  policy,
  type Installation,
  type Json,
} from '../support/cluster.js';

const OWN_NAMESPACE = 'chaperone-system';
const RELEASE = ['chaperone', `--namespace=${OWN_NAMESPACE}`];
const WEBHOOK_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
const ADMISSION_KINDS = [...WEBHOOK_KINDS, 'ValidatingAdmissionPolicy', 'ValidatingAdmissionPolicyBinding'];
const CRD = 'CustomResourceDefinition';

/** The arguments of each kubectl command in the first shell block under a heading of the manual. */
function documentedCommands(heading: string): string[][] {
  const page = readFileSync(new URL('../../docs/install.md', import.meta.url), 'utf8');
  const [, block] = /```sh\n(.*?)\n```/s.exec(page.split(`# ${heading}\n`)[1]!)!;
  return block!.split('\n').map((line) => line.split(' ').slice(1));
}

// The tests share a control plane, so each but the last ends by uninstalling.
describeCluster('install, upgrade and uninstall', { chaperone: false }, (cluster) => {
  const helm = async (...args: string[]) => outputOf(await cluster.helm(args));
  const kubectl = async (...args: string[]) => outputOf(await cluster.kubectl(args));
  const installed = async (kinds: string[]) => {
    const labelSelector = 'app.kubernetes.io/name=chaperone';
    return (await Promise.all(kinds.map((kind) => cluster.api.list(kind, { labelSelector })))).flat();
  };
  const bundles = async () =>
    (await installed(WEBHOOK_KINDS)).flatMap(({ webhooks }) => webhooks.map((h: Json) => h.clientConfig.caBundle));

  let chaperone: Installation;
  afterEach(() => chaperone?.close());

  async function attach(): Promise<void> {
    chaperone = await attachChaperone(cluster.plane);
    onTestFailed(() => console.error(chaperone.logTail()));
    await chaperone.start();
  }

  /** A Deployment with a label, a companion and an owner, each from a policy of another kind. */
  async function governedWorkload(): Promise<Json> {
    const { api } = cluster;
    const namespace = await cluster.namespace();
    const kinds = ['Deployment'];
    await api.create(configMap(namespace, 'parent'));
    const web = await api.create(deployment(namespace, 'web', { replicas: 2, labels: { app: 'web' } }));
    const children = { kinds, selector: { matchLabels: { app: 'web' } } };
    for (const each of [
      policy('MetadataPolicy', 'team', { match: { kinds: [...kinds, 'Pod'] }, labels: { team: 'shop' } }, namespace),
      policy('ClusterDisruptionPolicy', namespace, { match: { kinds, namespaces: [namespace] } }),
      policy('OwnershipClaim', 'web', { parent: { kind: 'ConfigMap', name: 'parent' }, children }, namespace),
    ]) {
      await api.create(each);
    }
    await eventually(() => expectEdits(web));
    return web;
  }

  async function expectEdits(web: Json): Promise<void> {
    const { metadata } = await cluster.api.get(web);
    expect(metadata.labels.team).toBe('shop');
    expect(metadata.ownerReferences.map(({ name }: Json) => name)).toContain('parent');
    expect((await cluster.podsOf(web)).map((pod) => pod.metadata.labels.team)).toEqual(['shop', 'shop']);
    expect(await cluster.api.list('PodDisruptionBudget', { namespace: metadata.namespace })).toHaveLength(1);
    const deletions = { user: chaperone.user, namespace: metadata.namespace, verb: 'delete' };
    expect(await cluster.writes(deletions)).toEqual([]);
  }

  async function expectNoEdits(web: Json): Promise<void> {
    const { labels, ownerReferences = [], namespace } = (await cluster.api.get(web)).metadata;
    expect(labels).toEqual({ app: 'web' });
    expect(ownerReferences.map(({ name }: Json) => name)).not.toContain('parent');
    expect(await cluster.api.list('PodDisruptionBudget', { namespace })).toEqual([]);
  }

  /** An owner that appears after it is named needs no policy, and only the reconciler can link it. */
  async function reconcileAgain(web: Json, owner: string): Promise<void> {
    const { api } = cluster;
    await api.patch(web, { metadata: { annotations: { 'chaperone.dev/owner': `ConfigMap/${owner}` } } });
    await api.create(configMap(web.metadata.namespace, owner));
    await eventually(async () => (await api.get(web)).metadata.ownerReferences.some((r: Json) => r.name === owner));
  }

  /** Lets the leader run on until the uninstall has cut it off. */
  async function expectCleanUninstall(web: Json): Promise<void> {
    await eventually(() => chaperone.logs().some(({ msg }) => msg === 'cannot claim the lease'));
    await chaperone.stop();
    expect(await installed([...ADMISSION_KINDS, 'ClusterRole', 'ClusterRoleBinding'])).toEqual([]);
    await expectEdits(web);
  }

  it('with Helm: upgrades with no drift, comes back from an emergency removal, and leaves the edits', async () => {
    const { api } = cluster;
    await helm('install', ...RELEASE, CHART_DIR, '--create-namespace', '--set=crds.keep=false');
    await attach();
    const web = await governedWorkload();

    const before = await bundles();
    await chaperone.withShippedPort(async () => {
      await helm('upgrade', ...RELEASE, CHART_DIR, '--reuse-values', '--set=webhook.failurePolicy=Fail');
      const stdin = await helm('get', 'manifest', ...RELEASE);
      // Helm adds its own labels to what it applies, so the comparison is made as another manager.
      outputOf(await cluster.kubectl(['diff', '--server-side', '--field-manager=gitops', '-f', '-'], { stdin }));
    });
    expect(await bundles()).toEqual(before);
    const injections = chaperone.logs().filter(({ msg }) => msg === 'caBundle injected');
    expect(injections).toHaveLength(WEBHOOK_KINDS.length);

    // Dead and failing closed, it still gets new pods of its own.
    await chaperone.kill();
    const blocked = configMap(web.metadata.namespace, 'blocked');
    await eventually(async () => expect((await api.raw.create(blocked, { dryRun: true })).status).toBe(500));
    const own = { kind: 'Deployment', name: 'chaperone', namespace: OWN_NAMESPACE };
    await api.patch(own, { metadata: { annotations: { note: 'restarting' } } });
    await api.patch({ kind: 'Namespace', name: OWN_NAMESPACE }, { metadata: { annotations: { note: 'restarting' } } });
    await api.create(configMap(OWN_NAMESPACE, 'allowed'));
    const [lost] = await cluster.podsOf(own);
    await api.delete(lost);
    expect((await cluster.podsOf(own)).map((pod) => pod.metadata.uid)).not.toContain(lost.metadata.uid);

    for (const command of documentedCommands('Emergency removal')) await kubectl(...command);
    await eventually(() => api.create(blocked));
    await cluster.podsOf(own, 0);
    expect(await installed([...WEBHOOK_KINDS, 'ValidatingAdmissionPolicyBinding'])).toEqual([]);

    await chaperone.close();
    await helm('upgrade', ...RELEASE, CHART_DIR, '--reuse-values');
    await cluster.podsOf(own, 2);
    expect(await installed(ADMISSION_KINDS)).toHaveLength(ADMISSION_KINDS.length);
    // A killed leader's Lease would take its whole duration to pass on.
    await api.delete({ kind: 'Lease', name: 'chaperone', namespace: OWN_NAMESPACE });
    await attach();
    await reconcileAgain(web, 'restored');

    await helm('uninstall', ...RELEASE);
    await eventually(async () => expect(await installed([CRD])).toEqual([]));
    await expectCleanUninstall(web);
    await api.delete({ kind: 'Lease', name: 'chaperone', namespace: OWN_NAMESPACE });
  });

  it('with kubectl: applies again with no drift, undoes as documented, and leaves the edits', async () => {
    await kubectl('apply', '-k', MANIFESTS_DIR);
    await attach();
    const undone = await governedWorkload();

    const before = await bundles();
    await chaperone.withShippedPort(async () => {
      await kubectl('diff', '-k', MANIFESTS_DIR);
      await kubectl('apply', '-k', MANIFESTS_DIR);
    });
    expect(await bundles()).toEqual(before);
    await chaperone.waitForWebhook();

    for (const command of documentedCommands('Undo first')) await kubectl(...command);
    await eventually(() => expectNoEdits(undone));

    const web = await governedWorkload();
    await kubectl('delete', '-k', MANIFESTS_DIR, '--wait=false');
    await eventually(async () => expect(await installed([CRD])).toEqual([]));
    await expectCleanUninstall(web);
  });

  it('strips nothing when the CRDs go first, nor after a restart, until they are back', async () => {
    await eventually(async () => !(await cluster.api.find({ kind: 'Namespace', name: OWN_NAMESPACE })));
    await kubectl('apply', '-k', MANIFESTS_DIR);
    await attach();
    const web = await governedWorkload();

    for (const command of documentedCommands('Removing the CRDs')) await kubectl(...command);
    expect(await installed([CRD])).toEqual([]);
    await reconcileAgain(web, 'before-restart');
    await expectEdits(web);

    await chaperone.stop();
    const restarted = await chaperone.start({ wait: false });
    await eventually(
      () => restarted.logs().filter(({ status }) => status === 404).length >= policyKindsOf(BEHAVIOURS).length,
    );
    expect(restarted.ready).toBe(false);
    expect(await restarted.metric('chaperone_leader')).toBe(0);
    await expectEdits(web);

    // One kind of policy is enough to start the reconciler. This one made none of the edits.
    await kubectl('apply', '-f', join(CHART_DIR, 'files/crds/nodepoollabelsets.yaml'));
    await restarted.waitReady();
    await reconcileAgain(web, 'after-restart');
    await expectEdits(web);

    // With its CRD back, a missing policy is really absent.
    await kubectl('apply', '-f', join(CHART_DIR, 'files/crds'));
    await eventually(() => expectNoEdits(web), { timeoutMs: 60_000 });
  });
});
