/** A surge needs Chaperone's webhook on evictions to be registered, and a Ready replica to answer it. */
import type { V1Deployment, V1ValidatingWebhook, V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { EVICTION_WEBHOOK } from '../../drain/webhooks.js';
import { own } from '../../model/json.js';
import { kindOf, type KindId } from '../../model/kinds.js';
import { typed, type KubeObject, type Raw } from '../../model/objects.js';

export function evictionWebhookAmong(objects: readonly KubeObject[]): Raw<V1ValidatingWebhook> | undefined {
  return objects
    .filter(({ kind }) => kind === 'ValidatingWebhookConfiguration')
    .flatMap((object) => typed<V1ValidatingWebhookConfiguration>(object).webhooks ?? [])
    .find(({ name }) => name === EVICTION_WEBHOOK);
}

/**
 * The webhook fails open, so with no Ready replica every eviction passes as it would without Chaperone. Returns
 * Chaperone's namespace if the objects show that. The webhook's Service tells where Chaperone is installed.
 */
export function namespaceWhereDown(objects: readonly KubeObject[], unread: readonly KindId[]): string | undefined {
  const service = evictionWebhookAmong(objects)?.clientConfig?.service;
  if (service === undefined || unread.includes('Deployment')) return undefined;
  const isOurs = ({ metadata: { namespace, name, labels } }: KubeObject): boolean =>
    namespace === service.namespace && (name === service.name || own(labels, 'app.kubernetes.io/name') === 'chaperone');
  const isUp = objects.some(
    (object) => kindOf(object) === 'Deployment' && isOurs(object) && typed<V1Deployment>(object).status?.readyReplicas,
  );
  return isUp ? undefined : service.namespace;
}

export function describeDown(namespace: string): string {
  return `Chaperone has no Ready replica in the namespace ${namespace}`;
}
