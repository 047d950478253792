import type { Operation } from 'fast-json-patch';
import type { Logger } from 'pino';
import { ObjectCache, type CacheOptions } from '../kube/cache.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError, isNotFound } from '../kube/errors.js';
import type { Target } from '../kube/target.js';
import { onAbort } from '../kube/waiting.js';
import { pluralOf, resourceOf } from '../model/kinds.js';
import { FIELD_MANAGER } from '../model/names.js';
import type { KubeObject } from '../model/objects.js';
import { CONFIGURATION_KINDS } from '../model/webhook-paths.js';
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
  /** The name of the Service and of both webhook configurations. The Secret is `<name>-tls`. */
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
    this.configurations = CONFIGURATION_KINDS.map((kind) => configurationTarget(kind, name));
  }

  /** Calls `onChange` whenever the Secret changes, until the signal aborts. */
  watchSecret(onChange: () => void): void {
    this.watch(this.secret, { metadataOnly: true, onChange });
  }

  /** The same for the webhook configurations. One that has been deleted is undefined. */
  watchConfigurations(onChange: (kind: string, configuration: KubeObject | undefined) => void): void {
    for (const target of this.configurations) {
      this.watch(target, { metadataOnly: false, onChange: (_, after) => onChange(target.resource.kind, after) });
    }
  }

  readSecret(): Promise<KubeObject | undefined> {
    return this.read(this.secret);
  }

  readConfiguration(kind: string, timeoutMs: number): Promise<KubeObject | undefined> {
    return this.read(configurationTarget(kind, this.options.name), timeoutMs);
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

  /** Fails with a conflict unless the configuration is still as it was read. Returns it as it now is. */
  patchConfiguration(read: KubeObject, edits: readonly Operation[], fieldManager = FIELD_MANAGER): Promise<KubeObject> {
    const { client, name, signal } = this.options;
    const target = configurationTarget(read.kind, name);
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: read.metadata.resourceVersion },
      ...edits,
    ];
    this.writes++;
    return client.patch(target, 'json', patch, { signal, query: { fieldManager } }).catch(failedTo('update', target));
  }

  private read(target: NamedTarget, timeoutMs?: number): Promise<KubeObject | undefined> {
    const { client, signal } = this.options;
    return client.get(target, { signal, timeoutMs }).catch(failedTo('read', target));
  }

  private watch(
    { resource, namespace, name }: NamedTarget,
    how: Pick<CacheOptions, 'metadataOnly' | 'onChange'>,
  ): void {
    const { client, log, signal } = this.options;
    if (signal.aborted) return;
    const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const cache = new ObjectCache({ client, resource, namespace, fieldSelector, log, ...how });
    onAbort(signal, () => cache.stop());
    cache.start();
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
