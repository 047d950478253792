import { describe, expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import { configMap, describeCluster, eventually, policy, type Json } from '../support/cluster.js';

interface Scene {
  readonly namespace: string;
  readonly rule: Json;
  /** Had neither of the policy's keys. */
  readonly bare: Json;
  /** Had values of its own for both. */
  readonly overwritten: Json;
}

const OURS = { labels: { team: 'payments' }, annotations: { oncall: 'pager' } };
const THEIRS = { labels: { team: 'shop' }, annotations: { oncall: 'mail' } };

describeCluster('reversal', { controllers: false }, (cluster) => {
  const change = (target: Json, spec: Json): Promise<Json> => cluster.api.patch(target, { spec });
  const relabel = (target: Json, labels: Json): Promise<Json> => cluster.api.patch(target, { metadata: { labels } });
  const metadataOf = async (object: Json): Promise<Json> => (await cluster.api.get(object)).metadata;
  const rollOut = async (rule: Json): Promise<Json> => cluster.waitReady(await cluster.api.create(rule));
  const ourWrites = ({ metadata: { namespace, name } }: Json): Promise<unknown[]> =>
    cluster.writes({ user: cluster.chaperone.user, resource: 'configmaps', namespace, name, status: 200 });

  /** One object is edited by the reconciler, and the other at admission. */
  async function setScene(): Promise<Scene> {
    const namespace = await cluster.namespace({ labels: { stage: 'live' } });
    const bare = await cluster.api.create(configMap(namespace, 'bare', { labels: { app: 'web' } }));
    const match = {
      kinds: ['ConfigMap'],
      namespaces: [namespace],
      selector: { matchLabels: { app: 'web' } },
      namespaceSelector: { matchLabels: { stage: 'live' } },
    };
    const rule = await rollOut(policy('ClusterMetadataPolicy', namespace, { match, ...OURS, onConflict: 'Overwrite' }));
    const overwritten = await cluster.api.create(
      configMap(namespace, 'overwritten', { ...THEIRS, labels: { ...THEIRS.labels, app: 'web' } }),
    );
    expect(await metadataOf(bare)).toMatchObject(OURS);
    expect(overwritten.metadata).toMatchObject(OURS);
    return { namespace, rule, bare, overwritten };
  }

  async function expectAsWritten({ bare, overwritten }: Scene): Promise<void> {
    const app = expect.stringMatching(/^(web|batch)$/);
    await eventually(async () => {
      const [first, second] = await Promise.all([metadataOf(bare), metadataOf(overwritten)]);
      expect([first.labels, first.annotations]).toEqual([{ app }, undefined]);
      expect([second.labels, second.annotations]).toEqual([{ ...THEIRS.labels, app }, THEIRS.annotations]);
    });
  }

  const routes = Object.entries<(scene: Scene) => Promise<unknown>>({
    'the policy is deleted': ({ rule }) => cluster.api.delete(rule),
    'the policy is edited to want something else': ({ rule }) =>
      change(rule, { labels: null, annotations: null, removeAnnotations: ['legacy'] }),
    'the policy goes to Audit': ({ rule }) => change(rule, { mode: 'Audit' }),
    'the policy is retargeted to another kind': ({ rule }) => change(rule, { match: { kinds: ['Service'] } }),
    'the policy is retargeted to another name': ({ rule }) => change(rule, { match: { names: ['other'] } }),
    'the policy is retargeted to another namespace': ({ rule }) => change(rule, { match: { namespaces: ['other'] } }),
    'the policy is retargeted to another selector': ({ rule }) =>
      change(rule, { match: { selector: { matchLabels: { app: 'other' } } } }),
    'the policy is re-created under its name for other objects': async ({ rule, namespace }) => {
      await cluster.api.delete(rule);
      await cluster.api.create(
        policy(rule.kind, namespace, { ...rule.spec, match: { ...rule.spec.match, names: ['x'] } }),
      );
    },
    'the object stops matching': ({ bare, overwritten }) =>
      Promise.all([bare, overwritten].map((object) => relabel(object, { app: 'batch' }))),
    'the namespace stops matching': ({ namespace }) => relabel({ kind: 'Namespace', name: namespace }, { stage: null }),
  });

  function rival(namespace: string, name: string, team: string, priority: number): Json {
    const spec = { match: { kinds: ['ConfigMap'] }, labels: { team }, priority, onConflict: 'Overwrite' };
    return policy('MetadataPolicy', name, spec, namespace);
  }

  /** A winner and a runner-up over a label that the user had set. */
  async function setContest(runnerUp: string): Promise<{ object: Json; first: Json; second: Json }> {
    const namespace = await cluster.namespace();
    const first = await rollOut(rival(namespace, 'first', 'payments', 2));
    const second = await rollOut(rival(namespace, 'second', runnerUp, 1));
    const object = await cluster.api.create(configMap(namespace, 'settings', { labels: THEIRS.labels }));
    expect(object.metadata.labels).toEqual({ team: 'payments' });
    return { object, first, second };
  }

  /** Then checks that the user's value has outlived the handover. */
  async function expectOneWriteHandover(object: Json, heir: Json): Promise<void> {
    await eventually(async () => {
      const { labels, annotations } = await metadataOf(object);
      expect(annotations[LEDGER_ANNOTATION]).toContain(`/${heir.metadata.name}"`);
      expect(labels).toEqual(heir.spec.labels);
      expect(await ourWrites(object)).toHaveLength(1);
    });
    for (const rule of await cluster.api.list('MetadataPolicy', { namespace: object.metadata.namespace })) {
      if (rule.metadata.name !== heir.metadata.name) await cluster.api.delete(rule);
    }
    await cluster.api.delete(heir);
    await eventually(async () => {
      const { labels, annotations } = await metadataOf(object);
      expect([labels, annotations]).toEqual([THEIRS.labels, undefined]);
    });
  }

  describe.concurrent('while Chaperone runs', () => {
    it.each(routes)('takes the edits back when %s', async (_, route) => {
      const scene = await setScene();
      await route(scene);
      await expectAsWritten(scene);
    });

    it('gives the user their value back when the policy stops overwriting', async () => {
      const { rule, bare, overwritten } = await setScene();
      await cluster.waitReady(await change(rule, { onConflict: 'KeepExisting' }));
      expect(await metadataOf(overwritten)).toMatchObject(THEIRS);
      expect(await metadataOf(bare)).toMatchObject(OURS);
    });

    it("restores the user's value, not an earlier one of the policy", async () => {
      const scene = await setScene();
      await cluster.waitReady(await change(scene.rule, { labels: { team: 'billing' } }));
      expect((await metadataOf(scene.overwritten)).labels.team).toBe('billing');
      await cluster.api.delete(scene.rule);
      await expectAsWritten(scene);
    });

    it('lets the next policy take over in one write', async () => {
      const { object, first, second } = await setContest('billing');
      await cluster.api.delete(first);
      await expectOneWriteHandover(object, second);
    });

    it('hands a key to a policy that outranks the winner in one write', async () => {
      const { object, second } = await setContest('billing');
      await expectOneWriteHandover(object, await change(second, { priority: 3 }));
    });

    it('keeps a value that two policies want until the last goes', async () => {
      const { object, first, second } = await setContest('payments');
      await cluster.api.delete(first);
      await expectOneWriteHandover(object, second);
    });
  });

  describe('while Chaperone is down', () => {
    it('catches up with every route when it returns', async () => {
      const scenes = await Promise.all(routes.map(setScene));
      const untouched = await setScene();
      const [deleted, outranked, shared] = await Promise.all([
        setContest('billing'),
        setContest('billing'),
        setContest('payments'),
      ]);

      await cluster.chaperone.stop();
      // Policies fail closed, so this is the only way to change one during an outage.
      await cluster.api.delete({ kind: 'ValidatingWebhookConfiguration', name: 'chaperone' });
      const probe = rival(untouched.namespace, 'probe', 'payments', 0);
      await eventually(() => cluster.api.create(probe, { dryRun: true }));
      await Promise.all(routes.map(([, route], index) => route(scenes[index]!)));
      await cluster.api.delete(deleted.first);
      await cluster.api.delete(shared.first);
      await change(outranked.second, { priority: 3 });
      for (const { bare } of scenes) expect(await metadataOf(bare)).toMatchObject(OURS);

      await cluster.chaperone.start({ wait: false });
      await Promise.all(scenes.map(expectAsWritten));
      await Promise.all(
        [deleted, outranked, shared].map(({ object, second }) => expectOneWriteHandover(object, second)),
      );
      expect((await metadataOf(untouched.overwritten)).resourceVersion).toBe(
        untouched.overwritten.metadata.resourceVersion,
      );
    });
  });
});
