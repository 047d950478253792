/**
 * One replica's part in giving each webhook a secret path, and in replacing it. As with the certificate, there is no
 * leader: every write has a precondition, and each replica times a path from when it first saw it.
 */
import { randomBytes } from 'node:crypto';
import type { Operation } from 'fast-json-patch';
import type { Logger } from 'pino';
import { smallest } from '../model/lists.js';
import type { KubeObject } from '../model/objects.js';
import {
  asCalled,
  CONFIGURATION_KINDS,
  parsePath,
  registrationsIn,
  SECRET_BYTES,
  type Registration,
} from '../model/webhook-paths.js';
import type { TrustStore } from './trust-store.js';

/**
 * The field manager for paths. It differs from that of `caBundle`, so its `managedFields` entry can be dropped whole.
 */
export const PATH_MANAGER = 'chaperone-paths';

export interface PathTimings {
  /**
   * How long a fail-closed webhook keeps a path. It is short, because a failed call shows the path to the requester.
   */
  readonly failClosedMs: number;
  /** How long a fail-open webhook keeps a path. A failed call shows that path only in the API server's logs. */
  readonly failOpenMs: number;
  /** How often to check for old replicas while a webhook has an interim path. */
  readonly interimMs: number;
}

export interface PathRotationOptions extends PathTimings {
  readonly store: TrustStore;
  readonly log: Logger;
  readonly now: () => number;
  /** Whether a replica that knows only the plain routes may still be called. */
  readonly hasOldReplicas: () => Promise<boolean>;
  readonly onConfiguration: (kind: string, configuration: KubeObject | undefined) => void;
}

/**
 * The path to use while old replicas run: a plain route with a trailing slash. The API server drops the slash when it
 * calls, so old replicas answer. The slash marks the path as ours to replace, unlike a plain route that a user has set.
 */
function interimPath({ webhook }: Registration): string {
  return `/${webhook}/`;
}

function needsSecret(registration: Registration): boolean {
  const { hasService, path } = registration;
  return hasService && (asCalled(path) === '' || path === interimPath(registration));
}

export function lacksPath(configuration: KubeObject): boolean {
  return registrationsIn(configuration).some(({ hasService, path }) => hasService && asCalled(path) === '');
}

function hasSecret({ hasService, path }: Registration): boolean {
  return hasService && parsePath(path)?.isSecret === true;
}

export class PathRotation {
  /** When each secret path is to be replaced. */
  private dueAt = new Map<string, number>();
  private reportedPlain = '';
  /**
   * Whether the fail-closed paths may have leaked. They may have at start, since this replica may be ending an outage.
   */
  private mayBeShown = true;

  constructor(private readonly options: PathRotationOptions) {}

  /** Makes the fail-closed paths due at the next step. */
  expireFailClosed(): void {
    this.mayBeShown = true;
  }

  /** Does whatever is due. Returns the milliseconds until more is, or Infinity. */
  async step(): Promise<number> {
    const { store, now, onConfiguration, hasOldReplicas, interimMs } = this.options;
    // Calls fail while a path is missing, so the two reads do not wait for each other.
    const oldReplicas = Promise.allSettled([hasOldReplicas()]);
    const configurations = await store.readConfigurations();
    for (const kind of CONFIGURATION_KINDS) {
      onConfiguration(
        kind,
        configurations.find((each) => each.kind === kind),
      );
    }
    const registrations = configurations.flatMap(registrationsIn);
    this.schedule(registrations);
    this.reportPlain(registrations);

    // If the pods cannot be listed, we cannot choose between an interim and a secret path for a webhook that has
    // neither yet. Existing secret paths are still replaced.
    const [old] = await oldReplicas;
    if (old.status === 'rejected' && registrations.some(needsSecret)) throw old.reason;
    const isInterim = old.status === 'fulfilled' && old.value;
    const results = await Promise.allSettled(configurations.map((each) => this.ensurePaths(each, isInterim)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    return Math.min(isInterim ? interimMs : Infinity, smallest(this.dueAt.values()) - now());
  }

  private schedule(registrations: readonly Registration[]): void {
    const { now, failClosedMs, failOpenMs } = this.options;
    const failClosedLeftMs = this.mayBeShown ? 0 : failClosedMs;
    this.mayBeShown = false;
    this.dueAt = new Map(
      registrations.filter(hasSecret).map(({ path, failsClosed }) => {
        const latest = now() + (failsClosed ? failClosedLeftMs : failOpenMs);
        return [path, Math.min(this.dueAt.get(path) ?? Infinity, latest)];
      }),
    );
  }

  private reportPlain(registrations: readonly Registration[]): void {
    const webhooks = registrations
      .filter(({ path }) => parsePath(asCalled(path))?.isSecret === false)
      .map(({ name }) => name);
    if (webhooks.length > 0 && webhooks.join() !== this.reportedPlain)
      this.options.log.warn({ webhooks }, 'plain routes are open to any caller');
    this.reportedPlain = webhooks.join();
  }

  private wantedPath(registration: Registration, isInterim: boolean): string {
    const fresh = (): string => `/${registration.webhook}/${randomBytes(SECRET_BYTES).toString('hex')}`;
    // A rollback can bring old replicas back without changing the configurations, so secret paths are given up here.
    if (isInterim && hasSecret(registration)) return interimPath(registration);
    if (needsSecret(registration)) return isInterim ? interimPath(registration) : fresh();
    return (this.dueAt.get(registration.path) ?? Infinity) <= this.options.now() ? fresh() : registration.path;
  }

  private async ensurePaths(configuration: KubeObject, isInterim: boolean): Promise<void> {
    const { store, log, onConfiguration } = this.options;
    const { kind } = configuration;
    const registrations = registrationsIn(configuration);
    const edits = registrations.flatMap((registration, index): Operation[] => {
      const value = this.wantedPath(registration, isInterim);
      const path = `/webhooks/${index}/clientConfig/service/path`;
      return value === registration.path ? [] : [{ op: 'add', path, value }];
    });
    let current = configuration;
    if (edits.length > 0) {
      current = await store.patchConfiguration(configuration, edits, PATH_MANAGER);
      onConfiguration(kind, current);
      log[isInterim || registrations.some(needsSecret) ? 'info' : 'debug'](
        { kind, isInterim },
        'webhook paths written',
      );
    }

    // While our field manager holds a path, a server-side apply that sets a plain route conflicts, as in a Helm 4
    // rollback. A write always takes the fields that it changes, so giving them up needs a second write.
    const managers = current.metadata.managedFields ?? [];
    const others = managers.filter(({ manager }) => manager !== PATH_MANAGER);
    if (others.length === managers.length) return;
    // The API server ignores an empty list, and takes one empty entry to mean none.
    const value = others.length > 0 ? others : [{}];
    await store.patchConfiguration(current, [{ op: 'replace', path: '/metadata/managedFields', value }], PATH_MANAGER);
  }
}
