import { describe, expect, it } from 'vitest';
import { KubeClient } from '../../src/kube/client.js';
import { connect } from '../../src/kube/connection.js';
import { issuePair, servingHosts } from '../../src/tls/issue.js';
import { Rotation } from '../../src/tls/rotation.js';
import { withContent } from '../../src/tls/secret-format.js';
import { TrustStore } from '../../src/tls/trust-store.js';
import { describeCluster, eventually, reservePort } from '../support/cluster.js';
import { authoritiesIn, CONFIGURATION_KINDS, tlsInstallation } from '../support/tls-installation.js';

const DAY_MS = 86_400_000;

describeCluster('self-managed certificates', { chaperone: false }, (cluster) => {
  async function configured() {
    const installation = await tlsInstallation(cluster);
    await installation.applyConfigurations();
    return installation;
  }
  type Installation = Awaited<ReturnType<typeof configured>>;

  const trusted = (installation: Installation) =>
    eventually(async () => expect(await installation.callWebhooks()).toBe(4));
  const bundleSizes = async ({ bundles }: Installation) => (await bundles()).map((bundle) => bundle.length);

  it('gives replicas that start at once one pair, which the API server trusts', async () => {
    const installation = await configured();
    const replicas = await Promise.all([1, 2, 3].map(() => installation.startReplica()));
    await trusted(installation);

    const { type, data } = await cluster.api.get(installation.secret);
    expect(type).toBe('kubernetes.io/tls');
    for (const { pairs } of replicas) expect(pairs.map(({ cert }) => btoa(cert))).toEqual([data['tls.crt']]);
    expect(authoritiesIn(data['ca.crt'])).toHaveLength(1);
    expect(await installation.bundles()).toEqual(Array(4).fill(authoritiesIn(data['ca.crt'])));
  });

  it('writes nothing at steady state or across a restart', async () => {
    const installation = await configured();
    const first = await installation.startReplica();
    await eventually(async () => expect(await installation.writes()).toHaveLength(3));
    first.stop();

    let clockReads = 0;
    const now = () => (clockReads++, new Date());
    const second = await installation.startReplica({ now, timings: { resyncMs: 1, overlapMs: 0 } });
    await eventually(() => clockReads > 50);
    expect(second.pairs).toEqual(first.pairs);
    expect(await installation.writes()).toHaveLength(3);
  });

  it('owns only caBundle, so a server-side apply neither conflicts nor wipes it', async () => {
    const installation = await configured();
    const before = await installation.configurations();
    (await installation.startReplica()).stop();

    for (const [index, { metadata, webhooks }] of (await installation.configurations()).entries()) {
      const field = { 'f:clientConfig': { 'f:caBundle': {} } };
      expect(metadata.managedFields.find(({ manager }: any) => manager === 'chaperone').fieldsV1).toEqual({
        'f:webhooks': { 'k:{"name":"one.example.com"}': field, 'k:{"name":"two.example.com"}': field },
      });
      for (const webhook of webhooks) delete webhook.clientConfig.caBundle;
      expect(webhooks).toEqual(before[index].webhooks);
    }
    await installation.applyConfigurations(7);
    expect(await bundleSizes(installation)).toEqual([1, 1, 1, 1]);
  });

  it('injects into configurations that come later, and heals a wiped caBundle', async () => {
    const installation = await tlsInstallation(cluster);
    const { pairs } = await installation.startReplica();
    await installation.applyConfigurations();
    await trusted(installation);

    const wipe = [{ op: 'remove', path: '/webhooks/1/clientConfig/caBundle' }];
    for (const kind of CONFIGURATION_KINDS) {
      await cluster.api.patch({ kind, name: installation.name }, wipe, { type: 'json' });
    }
    await eventually(async () => expect(await bundleSizes(installation)).toEqual([1, 1, 1, 1]));
    expect(pairs).toHaveLength(1);
  });

  const causes: Record<string, (installation: Installation, clock: { behindMs: number }) => Promise<unknown>> = {
    'the certificate is due': async (_, clock) => (clock.behindMs = 0),
    'the Secret is deleted': ({ secret }) => cluster.api.delete(secret),
    'the Secret is corrupt': ({ secret }) => cluster.api.patch(secret, { data: { 'tls.key': 'eA==', 'ca.crt': null } }),
    'the Secret is replaced by another valid one': async ({ secret, name }, { behindMs }) => {
      const pair = await issuePair(servingHosts(name, name), new Date(Date.now() - behindMs));
      const replacement = withContent(await cluster.api.get(secret), { pair, authorities: [pair.ca] });
      return cluster.api.replace(replacement);
    },
  };
  it.each(Object.entries(causes))('rotates with no failed request when %s', async (_, cause) => {
    const installation = await configured();
    const clock = { behindMs: 250 * DAY_MS };
    const options = {
      now: () => new Date(Date.now() - clock.behindMs),
      timings: { settleMs: 1000, overlapMs: 4000, resyncMs: 300 },
    };
    const replicas = await Promise.all([1, 2].map(() => installation.startReplica(options)));
    await trusted(installation);
    const [oldCa] = (await installation.bundles()).flat();

    await cause(installation, clock);
    const failures: unknown[] = [];
    await eventually(async () => {
      await installation.callWebhooks().catch((error) => failures.push(error));
      return !(await installation.bundles()).flat().includes(oldCa!);
    });

    expect(failures).toEqual([]);
    expect(await installation.callWebhooks()).toBe(4);
    expect(await bundleSizes(installation)).toEqual([1, 1, 1, 1]);
    expect(replicas[0]?.pairs).toHaveLength(2);
    expect(replicas[1]?.pairs).toEqual(replicas[0]?.pairs);
  });

  describe('step by step', () => {
    function steppedReplica({ options }: Installation, Store = TrustStore) {
      const clock = { ms: Date.now() };
      const certs: string[] = [];
      const rotation = new Rotation({
        ...options,
        store: new Store({ ...options, signal: new AbortController().signal }),
        now: () => new Date(clock.ms),
        settleMs: 5000,
        overlapMs: 60_000,
        onPair: ({ cert }) => certs.push(cert),
      });
      return { certs, stepAfter: (ms: number) => ((clock.ms += ms), rotation.step()) };
    }

    it('trusts both CAs, then changes pair, then drops the old CA', async () => {
      const installation = await configured();
      const { certs, stepAfter } = steppedReplica(installation);
      const stateAfter = async (ms: number) => [await stepAfter(ms), certs.length, await bundleSizes(installation)];

      expect(await stateAfter(0)).toEqual([Infinity, 1, [1, 1, 1, 1]]);
      expect(await stateAfter(244 * DAY_MS)).toEqual([5000, 1, [2, 2, 2, 2]]);
      expect(await stateAfter(4999)).toEqual([1, 1, [2, 2, 2, 2]]);
      expect(await stateAfter(1)).toEqual([55_000, 2, [2, 2, 2, 2]]);
      expect(await stateAfter(54_999)).toEqual([1, 2, [2, 2, 2, 2]]);
      expect(await stateAfter(1)).toEqual([Infinity, 2, [1, 1, 1, 1]]);
    });

    it('goes on with the old pair for as long as one configuration cannot be updated', async () => {
      const installation = await configured();
      const { name, options } = installation;
      const { certs, stepAfter } = steppedReplica(installation);
      await stepAfter(0);
      const revoke = [{ op: 'replace', path: '/rules/0/verbs', value: ['get'] }];
      await cluster.api.patch({ kind: 'ClusterRole', name }, revoke, { type: 'json' });
      const path = `/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/${name}`;
      const emptyPatch = { body: {}, contentType: 'application/merge-patch+json' };
      await eventually(() => expect(options.client.request('PATCH', path, emptyPatch)).rejects.toThrow('forbidden'));

      await expect(stepAfter(244 * DAY_MS)).rejects.toThrow(`cannot update the MutatingWebhookConfiguration ${name}`);
      await expect(stepAfter(DAY_MS)).rejects.toThrow('forbidden');
      expect(certs).toHaveLength(1);
      expect(await bundleSizes(installation)).toEqual([1, 1, 2, 2]);
    });

    it('keeps the CA of the running replicas when a newcomer finds no Secret', async () => {
      const installation = await configured();
      await steppedReplica(installation).stepAfter(0);
      const [oldCa] = (await installation.bundles()).flat();
      await cluster.api.delete(installation.secret);
      await steppedReplica(installation).stepAfter(0);
      expect(await installation.bundles()).toEqual(Array(4).fill([expect.any(String), oldCa]));
    });

    it('does not let a slow replica put an outdated bundle back', async () => {
      const installation = await configured();
      const quick = steppedReplica(installation);
      await quick.stepAfter(0);
      await cluster.api.delete({ kind: 'MutatingWebhookConfiguration', name: installation.name });
      await installation.applyConfigurations();

      class OvertakenStore extends TrustStore {
        override async readSecret() {
          const secret = await super.readSecret();
          await quick.stepAfter(244 * DAY_MS);
          return secret;
        }
      }
      await expect(steppedReplica(installation, OvertakenStore).stepAfter(0)).rejects.toMatchObject({ status: 409 });
      expect(await bundleSizes(installation)).toEqual([2, 2, 2, 2]);
    });
  });

  describe('a start that cannot succeed', () => {
    const clientFor = async (kubeconfig: string) => new KubeClient(await connect({ kubeconfig }));

    it('names the missing right', async () => {
      const { startReplica } = await tlsInstallation(cluster);
      await expect(startReplica({ namespace: 'default' })).rejects.toThrow(
        /^cannot read the Secret default\/\S+-tls: .*forbidden.*$/,
      );
    });

    it('names the missing namespace', async () => {
      const { startReplica } = await tlsInstallation(cluster);
      const client = await clientFor(cluster.plane.kubeconfig);
      await expect(startReplica({ client, namespace: 'absent' })).rejects.toThrow(
        /^cannot create the Secret absent\/\S+-tls: namespaces "absent" not found$/,
      );
      client.close();
    });

    it('gives up on a server that stays unreachable', async () => {
      const { startReplica } = await tlsInstallation(cluster);
      const server = `https://127.0.0.1:${await reservePort()}`;
      const client = await clientFor(await cluster.plane.writeKubeconfig({ server }));
      await expect(startReplica({ client, timings: { startMs: 100 } })).rejects.toMatchObject({
        reason: 'Unreachable',
      });
      client.close();
    });
  });
});
