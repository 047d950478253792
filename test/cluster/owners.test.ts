import { describe, expect, it } from 'vitest';
import { LEDGER_ANNOTATION } from '../../src/model/names.js';
import {
  configMap,
  customResourceDefinition,
  deployment,
  describeCluster,
  eventually,
  node,
  pod,
  type Json,
} from '../support/cluster.js';
import { exampleIn } from '../support/doc-examples.js';
import {
  claim,
  controller,
  custom,
  HELD,
  MEMBER,
  ownedBy,
  ownershipSteps,
  plain,
  referencesOf,
} from '../support/ownership.js';

const NO_DELETE = ['get', 'create', 'update', 'patch'];
const OWNED = ownedBy('ConfigMap/parent');

const options = {
  extraResources: ['databases.example.com', 'regions.example.com', 'latecomers.example.com'],
  prepare: ({ api }: Json) =>
    api.apply([customResourceDefinition('Database'), customResourceDefinition('Region', { scope: 'Cluster' })]),
};

describeCluster('owner references', options, (cluster) => {
  const { create, enforce, edit, settles, gone, hasEvent, collectorHasPassed, userWith } = ownershipSteps(cluster);

  async function withParent(meta: Json = {}) {
    const namespace = await cluster.namespace();
    return { namespace, parent: await create(configMap(namespace, 'parent', meta)) };
  }
  async function kubectl(args: string[], object: Json): Promise<Json> {
    const result = await cluster.kubectl([...args, '-f', '-', '-o', 'json'], { stdin: JSON.stringify(object) });
    expect(result.code, result.stderr).toBe(0);
    return JSON.parse(result.stdout);
  }

  describe('the annotation', () => {
    it('links the example of the docs at CREATE', async () => {
      const namespace = await cluster.namespace({ name: 'shop' });
      const web = await create(deployment(namespace, 'web', { replicas: 0 }));
      const settings = await create(exampleIn('owner-references.md', 'ConfigMap', 'web-settings'));
      expect(referencesOf(settings)).toEqual([plain(web)]);
    });

    it('warns of an owner that comes second, and links it then', async () => {
      const namespace = await cluster.namespace();
      const { body: child, warnings } = await cluster.api.raw.create(configMap(namespace, 'child', OWNED));
      expect(warnings.join()).toContain('ConfigMap/parent does not exist');
      await hasEvent(child, 'OwnerNotFound');
      await settles(child, [plain(await create(configMap(namespace, 'parent')))]);
      await hasEvent(child, 'Adopted');
    });

    it('moves and removes its own reference, and no other', async () => {
      const { namespace, parent } = await withParent();
      const [next, theirs] = [await create(configMap(namespace, 'next')), await create(configMap(namespace, 'theirs'))];
      const child = await create(configMap(namespace, 'child', { ...OWNED, ownerReferences: [plain(theirs)] }));
      expect(referencesOf(child)).toEqual([plain(theirs), plain(parent)]);

      expect(referencesOf(await edit(child, ownedBy('ConfigMap/next')))).not.toContainEqual(plain(parent));
      await settles(child, [plain(theirs), plain(next)]);
      await edit(child, ownedBy('ConfigMap/theirs'));
      await edit(child, ownedBy(null));
      await eventually(async () =>
        expect((await settles(child, [plain(theirs)])).metadata.annotations).toBeUndefined(),
      );
    });

    it('takes custom and cluster-scoped owners', async () => {
      const namespace = await cluster.namespace();
      const db = await create(custom('Database', namespace, 'db'));
      const region = await create(custom('Region', undefined, 'north'));
      const machine = await create(node('machine'));
      for (const [child, owner] of [
        [configMap(namespace, 'a', ownedBy('Database.example.com/db')), db],
        [configMap(namespace, 'b', ownedBy('Region.example.com/north')), region],
        [configMap(namespace, 'c', ownedBy('Node/machine')), machine],
        [custom('Region', undefined, 'north-east', ownedBy('Region.example.com/north')), region],
      ]) {
        expect(referencesOf(await create(child))).toEqual([plain(owner)]);
      }
    });

    it('says what to do about an owner that it may not read', async () => {
      const child = configMap(await cluster.namespace(), 'child', ownedBy('Secret/token'));
      const { body, warnings } = await cluster.api.raw.create(child);
      expect(warnings.join()).toContain('extraResources');
      await hasEvent(body, 'OwnerUnreadable');
    });

    it.each([
      [configMap('default', 'a', ownedBy('web')), 'Kind/name'],
      [configMap('default', 'a', ownedBy('ConfigMap/a')), 'cannot own itself'],
      [custom('Region', undefined, 'a', ownedBy('ConfigMap/a')), 'cannot own a cluster-scoped object'],
      [node('a', ownedBy('Region.example.com/north')), 'a Node may not'],
      [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'a', ...ownedBy('Node/a') } }, 'a Namespace may not'],
    ])('refuses case %#', async (object, message) => {
      await expect(create(object)).rejects.toThrow(message);
    });

    it('closes no cycle', async () => {
      const { namespace, parent } = await withParent();
      const child = await create(configMap(namespace, 'child', OWNED));
      await create(configMap(namespace, 'grandchild', ownedBy('ConfigMap/child')));
      await edit(parent, ownedBy('ConfigMap/grandchild'));
      await hasEvent(parent, 'OwnershipCycle');
      await settles(parent, []);
      await settles(child, [plain(parent)]);
    });

    it('gives no child to an owner that is being deleted', async () => {
      const { namespace, parent } = await withParent(HELD);
      await cluster.api.delete(parent);
      expect(referencesOf(await create(configMap(namespace, 'child', OWNED)))).toEqual([]);
    });

    it("ignores the copy on a Deployment's ReplicaSet", async () => {
      const { namespace } = await withParent();
      const web = await create(deployment(namespace, 'web', OWNED));
      await cluster.podsOf(web);
      const [revision] = await cluster.api.list('ReplicaSet', { namespace });
      expect(referencesOf(revision)).toEqual([controller(web)]);
    });

    it('frees a child in the write that removes it, so the owner can go at once', async () => {
      const { namespace, parent } = await withParent();
      const [freed, kept] = await cluster.api.apply(['freed', 'kept'].map((name) => configMap(namespace, name, OWNED)));
      await cluster.api.apply(configMap(namespace, 'freed'));
      await cluster.api.delete(parent);
      await gone(kept);
      await settles(freed, []);
    });
  });

  describe.each([
    { by: 'the annotation', meta: OWNED, reference: plain },
    { by: 'a claim', meta: MEMBER, reference: controller },
  ])('a child linked by $by', ({ meta, reference }) => {
    async function linked(parentMeta: Json = {}) {
      const { namespace, parent } = await withParent(parentMeta);
      if (meta === MEMBER) await enforce(claim(namespace));
      const child = await create(configMap(namespace, 'child', meta));
      expect(referencesOf(child)).toEqual([reference(parent)]);
      return { namespace, parent, child };
    }
    async function lost() {
      const { namespace, parent, child } = await linked();
      await cluster.api.delete(parent);
      await gone(child);
      const { name, labels, annotations, ownerReferences } = child.metadata;
      return { namespace, backup: configMap(namespace, name, { labels, annotations, ownerReferences }) };
    }

    it.each([
      ['create', 'replace'],
      ['apply', 'apply'],
      ['apply --server-side', 'apply --server-side'],
    ])('is re-linked when restored by %s, and again by %s', async (first, again) => {
      const { namespace, backup } = await lost();
      const parent = await create(configMap(namespace, 'parent'));
      const restored = await kubectl(first.split(' '), backup);
      expect(referencesOf(restored)).toEqual([reference(parent)]);
      expect(referencesOf(await kubectl(again.split(' '), backup))).toEqual([reference(parent)]);
      await collectorHasPassed(namespace);
      await settles(restored, [reference(parent)]);
    });

    it('is freed when restored before its owner, and linked later', async () => {
      const { namespace, backup } = await lost();
      const restored = await create(backup);
      expect(referencesOf(restored)).toEqual([]);
      await collectorHasPassed(namespace);
      await settles(restored, [reference(await create(configMap(namespace, 'parent')))]);
    });

    it('is freed when copied to a namespace that lacks its owner', async () => {
      const { annotations, labels, ownerReferences } = (await linked()).child.metadata;
      const copy = configMap(await cluster.namespace(), 'child', { annotations, labels, ownerReferences });
      expect(referencesOf(await create(copy))).toEqual([]);
    });

    it('can be created, restored and replaced by a user who may not delete it', async () => {
      const { namespace, backup } = await lost();
      const parent = await create(configMap(namespace, 'parent'));
      const user = await userWith(namespace, NO_DELETE);
      await settles(await user.create(configMap(namespace, 'new', meta)), [reference(parent)]);
      const child = await settles(await user.create(backup), [reference(parent)]);
      for (const manifest of [configMap(namespace, 'child', meta), backup]) {
        const replaced = await kubectl(['replace', '--as', namespace], { ...manifest, data: { key: 'new' } });
        expect(referencesOf(replaced)).toEqual(referencesOf(child));
      }
    });

    it('can be replaced by that user while its owner is being deleted', async () => {
      const { namespace, parent } = await linked(HELD);
      const user = await userWith(namespace, NO_DELETE);
      await cluster.api.delete(parent);
      expect(referencesOf(await user.replace(configMap(namespace, 'child', meta)))).toEqual([reference(parent)]);
    });
  });

  describe('a user who may not delete', () => {
    it('can label an object into a claim, from one claim to another, and out', async () => {
      const { namespace, parent } = await withParent();
      const children = { kinds: ['ConfigMap'], selector: { matchLabels: { app: 'cache' } } };
      await enforce(claim(namespace));
      await enforce(claim(namespace, 'parent', { children }, 'second'));
      const user = await userWith(namespace, NO_DELETE);
      const child = await create(configMap(namespace, 'child'));

      await user.patch(child, { metadata: MEMBER });
      await settles(child, [controller(parent)]);
      await user.patch(child, { metadata: { labels: { app: 'cache' } } });
      await eventually(async () => {
        expect((await settles(child, [controller(parent)])).metadata.annotations[LEDGER_ANNOTATION]).toContain(
          'second',
        );
      });
      await user.replace(configMap(namespace, 'child'));
      await settles(child, []);
    });

    it('can put back an export from before a claim made the reference a controller', async () => {
      const { namespace, parent } = await withParent();
      const user = await userWith(namespace, NO_DELETE);
      const child = await create(configMap(namespace, 'child', { ...MEMBER, ...OWNED }));
      await enforce(claim(namespace));
      const { labels, annotations, ownerReferences } = child.metadata;
      const replaced = await user.replace(configMap(namespace, 'child', { labels, annotations, ownerReferences }));
      expect(referencesOf(replaced)).toEqual([controller(parent)]);
    });

    it('can create the child of a kind that has only just been installed', async () => {
      const { namespace } = await withParent();
      const finalizers = ['configmaps/finalizers', 'latecomers/finalizers'];
      const rule = { apiGroups: ['', 'example.com'], resources: finalizers, verbs: ['update'] };
      const user = await userWith(namespace, NO_DELETE, [rule]);
      const first = await enforce(claim(namespace));
      // This also makes the API server's admission plugin load its list of kinds.
      expect(referencesOf(await user.create(configMap(namespace, 'early', MEMBER)))[0].blockOwnerDeletion).toBe(true);

      await create(customResourceDefinition('Latecomer'));
      const parent = await eventually(() => create(custom('Latecomer', namespace, 'late')));
      await cluster.api.patch(first, { spec: { parent: { kind: 'Latecomer.example.com', name: 'late' } } });
      const attempt = await eventually(async () => {
        const response = await user.raw.create(configMap(namespace, 'child', MEMBER), { dryRun: true });
        return (response.status !== 201 || referencesOf(response.body)[0]?.uid === parent.metadata.uid) && response;
      });
      expect(attempt.status, attempt.body.message).toBe(201);
    });

    it('cannot give an object an owner, by the annotation, the ledger or a claim', async () => {
      const { namespace } = await withParent();
      const rule = { apiGroups: [''], resources: ['pods', 'pods/status'], verbs: NO_DELETE };
      const mine = { apiGroups: [''], resources: ['configmaps'], resourceNames: ['parent'], verbs: ['delete'] };
      const user = await userWith(namespace, NO_DELETE, [rule, mine]);
      const precious = await create(configMap(namespace, 'precious', MEMBER));
      const worker = await create(pod(namespace, 'worker'));
      const { annotations } = (await create(configMap(namespace, 'model', OWNED))).metadata;

      await expect(user.patch(precious, { metadata: OWNED })).rejects.toThrow('permission to delete');
      await expect(user.patch(worker, { metadata: OWNED }, { subresource: 'status' })).rejects.toThrow('to delete');
      await expect(user.create(claim(namespace))).rejects.toThrow('may not delete configmaps');
      const audited = await enforce(claim(namespace, 'parent', { mode: 'Audit' }));
      await expect(user.patch(audited, { spec: { mode: 'Enforce' } })).rejects.toThrow('may not delete configmaps');
      const forged = { annotations: { [LEDGER_ANNOTATION]: annotations[LEDGER_ANNOTATION] } };
      expect((await user.patch(precious, { metadata: forged })).metadata.annotations).toBeUndefined();

      await user.delete(configMap(namespace, 'parent'));
      await gone(configMap(namespace, 'model'));
      await settles(precious, []);
    });
  });

  it('holds the rule on the annotation while Chaperone is down, and catches up after', async () => {
    const { namespace, parent } = await withParent();
    const user = await userWith(namespace, NO_DELETE);
    const freed = await create(configMap(namespace, 'freed', OWNED));
    await cluster.chaperone.stop();
    const child = await create(configMap(namespace, 'child'));
    await expect(user.patch(child, { metadata: OWNED })).rejects.toThrow('permission to delete');
    await expect(user.replace(configMap(namespace, 'freed', OWNED))).rejects.toThrow('ownerRef');
    await edit(child, OWNED);
    await edit(freed, ownedBy(null));
    await cluster.chaperone.start();
    await settles(child, [plain(parent)]);
    await settles(freed, []);
  });
});
