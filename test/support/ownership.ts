/** What the tests of owner references have in common. */
import { expect } from 'vitest';
import { OWNER_ANNOTATION } from '../../src/model/names.js';
import { configMap, eventually, policy, type Api, type Cluster, type Json } from './cluster.js';

export const MEMBER = { labels: { app: 'db' } };
export const HELD = { finalizers: ['example.com/hold'] };

export const ownedBy = (owner: string | null): Json => ({ annotations: { [OWNER_ANNOTATION]: owner } });
export const referencesOf = (object: Json): Json[] => object.metadata.ownerReferences ?? [];
export const plain = ({ apiVersion, kind, metadata: { name, uid } }: Json): Json => ({ apiVersion, kind, name, uid });
export const controller = (parent: Json, blockOwnerDeletion = true): Json => ({
  ...plain(parent),
  controller: true,
  blockOwnerDeletion,
});

export function custom(kind: string, namespace: string | undefined, name: string, meta: Json = {}): Json {
  return { apiVersion: 'example.com/v1', kind, metadata: { name, namespace, ...meta } };
}

/** By default, the ConfigMap `parent` claims the ConfigMaps with `MEMBER`'s labels. */
export function claim(namespace: string, parent = 'parent', spec: Json = {}, name = parent): Json {
  const children = { kinds: ['ConfigMap'], selector: { matchLabels: MEMBER.labels } };
  return policy('OwnershipClaim', name, { parent: { kind: 'ConfigMap', name: parent }, children, ...spec }, namespace);
}

export function ownershipSteps(cluster: Cluster) {
  const create = (object: Json): Promise<Json> => cluster.api.create(object);
  const gone = (object: Json) =>
    eventually(async () => expect(await cluster.api.find(object)).toBeUndefined(), { timeoutMs: 60_000 });

  return {
    create,
    gone,
    enforce: async (object: Json): Promise<Json> => cluster.waitReady(await create(object)),
    edit: (object: Json, metadata: Json): Promise<Json> => cluster.api.patch(object, { metadata }),

    /** This very object, by UID, comes to have exactly these references. */
    settles: (object: Json, references: Json[]): Promise<Json> =>
      eventually(
        async () => {
          const live = await cluster.api.get(object);
          expect([live.metadata.uid, referencesOf(live)]).toEqual([object.metadata.uid, references]);
          return live;
        },
        { timeoutMs: 60_000 },
      ),

    hasEvent: (object: Json, reason: string) =>
      eventually(async () => expect((await cluster.eventsOf(object)).map((event) => event.reason)).toContain(reason)),

    /** Returns once the garbage collector has dealt with a ConfigMap that is newer than all others. */
    async collectorHasPassed(namespace: string): Promise<void> {
      const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'nobody', uid: 'no-such-uid' }];
      await gone(await create(configMap(namespace, 'sentinel', { ownerReferences })));
    },

    /** A user, named after the namespace, with these verbs on ConfigMaps and claims there, and `rules` besides. */
    async userWith(namespace: string, verbs: string[], rules: Json[] = []): Promise<Api> {
      const rbac = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'narrow', namespace } };
      const basics = [
        { apiGroups: [''], resources: ['configmaps'], verbs },
        { apiGroups: ['chaperone.dev'], resources: ['ownershipclaims'], verbs },
      ];
      await create({ ...rbac, kind: 'Role', rules: [...basics, ...rules] });
      const subjects = [{ kind: 'User', name: namespace }];
      await create({ ...rbac, kind: 'RoleBinding', subjects, roleRef: { kind: 'Role', name: 'narrow' } });
      const user = cluster.as(namespace);
      await eventually(() => user.create(configMap(namespace, 'probe'), { dryRun: true }));
      return user;
    },
  };
}
