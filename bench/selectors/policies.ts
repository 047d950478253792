/** A policy for each tenant, which finds the tenant's ten ConfigMaps by a wildcard. One of the ten lacks a label. */
import { configMap, policy, type Json } from '../../dev/control-plane/builders.js';

const OBJECTS_OF_A_TENANT = 10;

/** A wildcard at the start, the end or both, in names or in namespaces. Some have a part that other tenants share. */
const MATCHES: readonly ((tenant: string) => Json)[] = [
  (tenant) => ({ names: [`*-${tenant}-*`] }),
  (tenant) => ({ names: [`*-${tenant}-*`], exclude: { names: ['*-draft-*'] } }),
  (tenant) => ({ names: [`app-*-${tenant}-*`] }),
  (tenant) => ({ names: [`*-${tenant}-config`], namespaces: ['team-*'] }),
  (tenant) => ({ namespaces: [`*-${tenant}-*`] }),
];

function objectOf(tenant: number, index: number): Json {
  const labels = index === 0 ? undefined : { owner: 'platform' };
  return configMap(`team-t${tenant}-prod`, `app-${index}-t${tenant}-config`, { labels });
}

export function objectsOf(tenants: number): Json[] {
  return Array.from({ length: tenants }, (_, tenant) => [
    policy('ClusterMetadataPolicy', `t${tenant}`, {
      match: { kinds: ['ConfigMap'], ...MATCHES[tenant % MATCHES.length]?.(`t${tenant}`) },
      require: { labels: [{ key: 'owner' }] },
    }),
    ...Array.from({ length: OBJECTS_OF_A_TENANT }, (_, index) => objectOf(tenant, index)),
  ]).flat();
}

/** Each as its reason and its object. */
export function expectedFindings(tenants: number): string[] {
  return Array.from({ length: tenants }, (_, tenant) => {
    const { namespace, name } = objectOf(tenant, 0).metadata;
    return `MissingRequired ConfigMap/${namespace}/${name}`;
  });
}
