/** An upgrade from each release, on the objects that it stored. To make these pass, change the code, never the fixtures. */
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { idOf, isPolicy } from '../../dev/release/objects.js';
import { chartEffect, jsonOutput, metrics, routes, secretLayout } from '../../dev/release/surface.js';
import {
  describeCluster,
  eventually,
  namePlainRoutes,
  outputOf,
  policy,
  runChaperone,
  type ControlPlane,
  type Json,
} from '../support/cluster.js';
import { controllerKind, NOTE } from '../support/drains.js';
import { lost, RELEASES, releaseSecret, type Release } from '../support/release.js';
import { movedTo, restorer } from '../support/restore.js';
import { folderWith } from '../support/temporary-folder.js';

const LEDGER = 'chaperone.dev/ledger';
const OWNER = 'chaperone.dev/owner';
const EXPIRES = 'chaperone.dev/expires';
const REPAIRED_FROM = 'chaperone.dev/repaired-from';
const WEBHOOK_KINDS = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

/** Every part of an object that Chaperone edits. */
function editable({ metadata, spec }: Json): Json {
  const annotations = { ...metadata.annotations, 'deployment.kubernetes.io/revision': undefined };
  const template = (spec?.jobTemplate?.spec ?? spec)?.template?.metadata?.labels;
  return { labels: metadata.labels, annotations, owners: metadata.ownerReferences, template };
}

// With no controllers, Chaperone alone can change the objects. The tests follow one installation, in order.
function describeUpgradeFrom(release: Release): void {
  const { pinned, written } = release;
  const { restore, remapped } = restorer();
  let stored: Json[];
  let secret: Json;

  async function prepare({ api }: ControlPlane): Promise<void> {
    await api.apply(pinned('crds.json'));
    stored = await restore(api, pinned('stored.json'));
    const manifest = releaseSecret(release);
    await api.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: manifest.metadata.namespace } });
    secret = await api.create(manifest);
  }

  describeCluster(`an upgrade from ${release.name}`, { controllers: false, prepare }, (cluster) => {
    const ofKind = (kind: string): Json[] => stored.filter((object) => object.kind === kind);
    const manifests = () => written().filter((object) => !isPolicy(object) && object.kind !== 'Namespace');

    // No controller reports the replica that runs, and without a Ready one `drain-check` counts on no surge.
    beforeAll(async () => {
      const server = { kind: 'Deployment', name: 'chaperone', namespace: cluster.chaperone.namespace };
      await cluster.api.patch(server, { status: { replicas: 1, readyReplicas: 1 } }, { subresource: 'status' });
    });

    /** Policies are refused while no replica answers, so they can be stored only with the webhooks out of the way. */
    async function withoutWebhooks(work: () => Promise<void>): Promise<void> {
      const configurations = await Promise.all(
        WEBHOOK_KINDS.map((kind) => cluster.api.get({ kind, name: 'chaperone' })),
      );
      for (const each of configurations) await cluster.api.delete(each);
      await work();
      for (const each of configurations) await cluster.api.create({ ...each, metadata: { name: 'chaperone' } });
    }

    async function expectAsWritten(manifest: Json): Promise<void> {
      const live = await cluster.api.get(manifest);
      expect(editable(live), idOf(live)).toEqual(editable(manifest));
      expect(live).toMatchObject(manifest);
      expect(JSON.stringify(live.metadata.managedFields)).not.toContain('chaperone.dev/overwritten');
    }

    async function expectNoPodEditsOrBudgets(): Promise<void> {
      for (const pod of ofKind('Pod')) {
        const { spec } = ofKind('ReplicaSet').find(
          ({ metadata }) => metadata.uid === pod.metadata.ownerReferences[0].uid,
        );
        const asCreated = {
          labels: spec.template.metadata.labels,
          annotations: {},
          owners: pod.metadata.ownerReferences,
        };
        expect(editable(await cluster.api.get(pod))).toEqual(asCreated);
      }
      const usersBudgets = manifests().filter(({ kind }) => kind === 'PodDisruptionBudget');
      expect(
        (await cluster.api.list('PodDisruptionBudget'))
          .filter(({ metadata }) => ofKind('Pod').some((pod) => pod.metadata.namespace === metadata.namespace))
          .map(idOf),
      ).toEqual(usersBudgets.map(idOf));
    }

    it('starts from six kinds of policy, four kinds of ledger entry and a companion', () => {
      const ledgers = stored.flatMap(({ metadata }) => JSON.parse(metadata.annotations?.[LEDGER] ?? '[]'));
      expect(new Set(stored.filter(isPolicy).map(({ kind }) => kind)).size).toBe(6);
      expect(new Set(ledgers.flatMap(({ edits }) => edits.map(({ at }: Json) => at))).size).toBe(4);
      expect(ledgers.some(({ companion }) => companion)).toBe(true);
      expect(secretLayout(secret)).toEqual(pinned('secret.json').layout);
    });

    it('writes nothing to the stored objects', async () => {
      // The restored policies are Ready already. A new one becomes Ready once the reconciler has been to every object.
      const kinds = ['ConfigMap', 'CronJob', 'Deployment', 'Node', 'Pod', 'ReplicaSet'];
      const spec = { mode: 'Audit', match: { kinds }, labels: { swept: 'yes' } };
      const sweep = await cluster.api.create(policy('ClusterMetadataPolicy', 'sweep', spec));
      await cluster.waitReady(sweep);
      await cluster.api.delete(sweep);
      await eventually(async () => expect(await cluster.chaperone.metric('chaperone_queue_depth')).toBe(0));

      // A policy's status may be written again, since its sentences may change.
      const allowed = /^(events|leases|\w+webhookconfigurations|\w+accessreviews)$/;
      const writes = (await cluster.writes({ user: cluster.chaperone.user })).filter(
        ({ resource, subresource }) =>
          !allowed.test(resource) && !(subresource === 'status' && /(policies|labelsets|claims)$/.test(resource)),
      );
      expect(writes).toEqual([]);
      for (const before of stored) {
        const live = await cluster.api.get(before);
        if (isPolicy(before)) expect(lost(before.status, live.status, idOf(before))).toEqual([]);
        else expect(live).toEqual(before);
      }
    });

    it('adopts the certificate Secret as it is', async () => {
      expect(await cluster.api.get(secret)).toEqual(secret);
      // The API server has called the webhook by now, so the certificate that it presents is from this CA.
      for (const kind of WEBHOOK_KINDS) {
        const { webhooks } = await cluster.api.get({ kind, name: 'chaperone' });
        for (const { clientConfig } of webhooks) expect(clientConfig.caBundle).toBe(secret.data['ca.crt']);
      }
    });

    it('keeps the edits and ledgers when users apply the same manifests again', async () => {
      for (const manifest of manifests()) {
        const [applied] = await cluster.api.apply(manifest, { fieldManager: 'user' });
        expect(editable(applied)).toEqual(editable(stored.find((object) => idOf(object) === idOf(manifest))));
      }
    });

    it.each(Object.keys(pinned('outputs.json')))('keeps the JSON of %s', async (line) => {
      const before = remapped(pinned('outputs.json')[line]);
      const now = await jsonOutput(...line.split(' '), '--kubeconfig', cluster.plane.kubeconfig);
      expect(lost(before, now)).toEqual([]);
      expect(now.exitCode).toBe(before.exitCode);
      // An addition to one of these lists would be a change of behaviour.
      for (const list of ['edits', 'pending', 'problems']) expect(now[list]?.length, list).toBe(before[list]?.length);
    });

    it('keeps the metrics, and the routes where the webhooks name them', async () => {
      await namePlainRoutes(cluster);
      const replica = cluster.chaperone.replicas[0]!;
      const now = { routes: await routes(replica, atob(secret.data['ca.crt'])), metrics: await metrics(replica) };
      expect(lost(pinned('server.json'), now)).toEqual([]);
    });

    it('gives the chart values the same effect', () => {
      const now = chartEffect(cluster.plane.binaries.helm, pinned('values.yaml'));
      expect(lost(pinned('chart.json').effect, now)).toEqual([]);
    });

    it('restores what users wrote when the policies are deleted', async () => {
      for (const each of stored.filter(isPolicy)) await cluster.api.delete(each);
      // A reference that an annotation asks for goes only with the annotation.
      const wanted = manifests();
      for (const manifest of wanted.filter(({ metadata }) => metadata.annotations?.[OWNER])) {
        await cluster.api.patch(manifest, { metadata: { annotations: { [OWNER]: null } } });
        delete manifest.metadata.annotations;
      }
      await eventually(async () => {
        for (const manifest of wanted) await expectAsWritten(manifest);
        await expectNoPodEditsOrBudgets();
      });
    });

    it('writes the same ledgers, companions, status and Secret as the release, which allows a rollback', async () => {
      await cluster.api.apply(written(), { fieldManager: 'user' });
      await cluster.api.delete(secret);
      await eventually(async () => {
        for (const before of stored.filter((object) => !isPolicy(object))) {
          const live = await cluster.api.get(before);
          expect({ ...editable(live), spec: live.spec }).toEqual({ ...editable(before), spec: before.spec });
        }
        for (const before of stored.filter(isPolicy)) {
          const conditions = before.status.conditions.map(({ type, status, reason }: Json) => ({
            type,
            status,
            reason,
          }));
          const { status } = await cluster.api.get(before);
          expect(lost({ ...before.status, conditions }, status, idOf(before))).toEqual([]);
        }
        expect(lost(pinned('secret.json').layout, secretLayout(await cluster.api.get(secret)))).toEqual([]);
      });
    });

    if (release.has('in-flight.json')) {
      describe('in the middle of its work', () => {
        const namespace = 'busy';
        let busy: Json[];
        const named = (id: string): Json => busy.find((object) => idOf(object) === id);
        const storedPods = (app: string): Json[] =>
          busy.filter(({ kind, metadata }) => kind === 'Pod' && metadata.labels.app === app);
        const hasGone = async (pod: Json): Promise<boolean> => {
          const live = await cluster.api.find(pod);
          return live === undefined || 'deletionTimestamp' in live.metadata;
        };

        beforeAll(async () => {
          const { resumeAt, objects } = pinned('in-flight.json');
          await cluster.chaperone.stop();
          await withoutWebhooks(async () => {
            busy = await restore(cluster.api, movedTo(Date.now(), resumeAt, objects));
          });
          await cluster.chaperone.start();
        });

        it('lets the eviction of a pod whose surge timed out pass', async () => {
          const [pod] = storedPods('timed-out');
          expect(JSON.parse(pod.metadata.annotations[NOTE])).toHaveProperty('failure');
          expect((await cluster.evict(pod)).status).toBe(201);
        });

        it('carries out an expiry', async () => {
          const objects = [named('Deployment/expiring'), ...storedPods('expiring')];
          const keys = (object: Json): string[] => Object.keys(object.metadata.annotations ?? {});
          expect(objects.map(keys)).toEqual([expect.arrayContaining([EXPIRES]), expect.arrayContaining(['runmode'])]);
          await eventually(async () => {
            const left = (await Promise.all(objects.map((object) => cluster.api.get(object)))).flatMap(keys);
            expect(left.filter((key) => key === 'runmode' || key === EXPIRES)).toEqual([]);
          });
        });

        it('holds a released pod until its replacement is Ready, and then evicts it', async () => {
          const controlledBy = (kind: string): Json =>
            storedPods('surging').find((pod) => controllerKind(pod) === kind);
          const [released, replacement] = [controlledBy('Deployment'), controlledBy('ReplicaSet')];
          expect((await cluster.evict(released)).status).toBe(429);
          expect(await hasGone(released)).toBe(false);
          expect(controllerKind(await cluster.api.get(released))).toBe('Deployment');

          await cluster.markPodsReady(replacement, { node: 'spare' });
          await eventually(() => hasGone(released));
          await eventually(async () =>
            expect(await cluster.eventsOf(named('Deployment/surging'))).toContainEqual(
              expect.objectContaining({ reason: 'SurgeCompleted' }),
            ),
          );
          expect(await hasGone(replacement)).toBe(false);
        });

        it('keeps a companion repaired until the cause has gone', async () => {
          const companion = named('PodDisruptionBudget/repaired-deployment-chaperone');
          const budget = async () => {
            const { spec, metadata } = await cluster.api.get(companion);
            return [spec.minAvailable, metadata.annotations[REPAIRED_FROM]];
          };
          expect(await budget()).toEqual([1, 'minAvailable: 50%']);
          await cluster.api.patch({ kind: 'Pod', namespace, name: 'orphan' }, { metadata: { finalizers: null } });
          await eventually(async () => expect(await budget()).toEqual(['50%', undefined]));
        });
      });
    }

    it('restores what users wrote with chaperone undo', async () => {
      await cluster.chaperone.stop();
      for (const kind of WEBHOOK_KINDS) await cluster.api.delete({ kind, name: 'chaperone' });
      stored = await restore(cluster.api, pinned('stored.json'));

      const backup = join(folderWith(), 'policies.yaml');
      outputOf(await runChaperone(['undo', '--yes', '--backup', backup, '--kubeconfig', cluster.plane.kubeconfig]));
      for (const manifest of manifests()) await expectAsWritten(manifest);
      await expectNoPodEditsOrBudgets();
      for (const each of stored.filter(isPolicy)) expect(await cluster.api.find(each)).toBeUndefined();
    });
  });
}

RELEASES.forEach(describeUpgradeFrom);
