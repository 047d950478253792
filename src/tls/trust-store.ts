import type { Logger } from 'pino';
import { ObjectCache } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, isNotFound } from '../kube/errors.js';
import type { Target } from '../kube/target.js';
import { onAbort } from '../kube/waiting.js';
import { pluralOf, resourceOf } from '../model/kinds.js';
import type { KubeObject } from '../model/objects.js';
import { emptySecret, withContent, type SecretContent } from './secret-format.js';

function configurationTarget(kind: string, name: string): NamedTarget {
  const group = 'admissionregistration.k8s.io';
  return { resource: { group, version: 'v1', kind, plural: pluralOf(kind), namespaced: false }, name };
}

interface NamedTarget extends Target {
  readonly name: string;
}

export interface Installation {
  readonly client: KubeClient;
  readonly namespace: string;
  /** Of the Service and both webhook configurations. The Secret is `<name>-tls`. */
  readonly name: string;
  readonly log: Logger;
}

/** The Secret and the two webhook configurations. Reads are live: a stale copy could undo another replica's work. */
export class TrustStore {
  /** How many writes have been tried. */
  writes = 0;

  private readonly secret: NamedTarget & { readonly namespace: string };
  private readonly configurations: readonly NamedTarget[];

  constructor(private readonly options: Installation & { readonly signal: AbortSignal }) {
    const { namespace, name } = options;
    this.secret = { resource: resourceOf('Secret'), namespace, name: `${name}-tls` };
    const kinds = ['MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];
    this.configurations = kinds.map((kind) => configurationTarget(kind, name));
  }

  /** Calls `onChange` whenever one of the three changes, until the signal aborts. */
  watch(onChange: () => void): void {
    const { client, log, signal } = this.options;
    if (signal.aborted) return;
    for (const { resource, namespace, name } of [this.secret, ...this.configurations]) {
      const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
      const cache = new ObjectCache({ client, resource, namespace, fieldSelector, metadataOnly: true, log, onChange });
      onAbort(signal, () => cache.stop());
      cache.start();
    }
  }

  readSecret(): Promise<KubeObject | undefined> {
    return this.read(this.secret);
  }

  /** The webhook configurations that exist. */
  async readConfigurations(): Promise<KubeObject[]> {
    const configurations = await Promise.all(this.configurations.map((target) => this.read(target)));
    return configurations.filter((configuration) => configuration !== undefined);
  }

  /** Fails with a conflict unless the Secret is still as it was read. */
  async writeSecret(read: KubeObject | undefined, content: SecretContent): Promise<void> {
    const { client, signal } = this.options;
    const body = withContent(read ?? emptySecret(this.secret.namespace, this.secret.name), content);
    this.writes++;
    if (read) await client.update(this.secret, body, { signal }).catch(failedTo('update', this.secret));
    else await client.create(this.secret, body, { signal }).catch(failedTo('create', this.secret));
  }

  async patchConfiguration({ kind }: KubeObject, patch: object): Promise<void> {
    const { client, name, signal } = this.options;
    const target = configurationTarget(kind, name);
    this.writes++;
    await client.patch(target, 'json', patch, { signal }).catch(failedTo('update', target));
  }

  private read(target: NamedTarget): Promise<KubeObject | undefined> {
    const { client, signal } = this.options;
    return client.get(target, { signal }).catch(failedTo('read', target));
  }
}

function failedTo(verb: 'read' | 'create' | 'update', { resource, namespace, name }: NamedTarget) {
  return (error: unknown): never => {
    if (!(error instanceof ApiError)) throw error;
    // A 404 on an update means that the object was deleted after we read it, so it is retried like a conflict.
    const status = verb === 'update' && isNotFound(error) ? 409 : error.status;
    const object = `${resource.kind} ${namespace === undefined ? name : `${namespace}/${name}`}`;
    throw new ApiError(status, error.reason, `cannot ${verb} the ${object}: ${error.message}`, error.retryAfterMs);
  };
}
