/** What users wrote. Only UIDs are taken from the server's answers, so no edit of Chaperone's can get in. */
import type { Json } from '../control-plane/index.js';

export const NAMESPACES = ['soak-a', 'soak-b', 'soak-rolling'];
/** The only namespace where a policy asks for rollouts. */
export const ROLLING_NAMESPACE = 'soak-rolling';
/** The custom kind. Its controller is the `Copier`. */
export const ROLLOUT = 'Rollout.example.com';
export const WORKLOAD_KINDS = ['Deployment', 'StatefulSet', ROLLOUT];
export const POOLS = ['blue', 'green'];
export const POOL_LABEL = 'chaperone.dev/pool';
export const OWNER_ANNOTATION = 'chaperone.dev/owner';

export interface Written {
  readonly manifest: Json;
  readonly uid: string;
  /** Its user writes it with server-side apply. */
  readonly applied: boolean;
  /** The owners that its annotation has named since the last check. It may still refer to any of them. */
  readonly namedOwners: Set<string>;
  /** A user deleted one of those, so the garbage collector may take it. */
  collectable: boolean;
}

export interface UserRecord {
  /** By `idOf`. */
  readonly objects: Map<string, Written>;
  readonly policies: Map<string, Json>;
  pause?: Pause;
}

/** The moment at which some policies were paused, and what users have done since. */
export interface Pause {
  readonly before: UserRecord;
  /** Of every object that existed then, pods included. */
  readonly uids: ReadonlySet<string>;
  /** The policies that have been written or deleted since. */
  readonly rewritten: Set<string>;
  /** An object's ID, a space, and a key, `replicas` or `existence`. */
  readonly touched: Set<string>;
}

/** The kind as policies name it. */
export function kindOf({ kind }: Json): string {
  return kind === 'Rollout' ? ROLLOUT : kind;
}

export function idOf(object: Json): string {
  return [kindOf(object), object.metadata.namespace, object.metadata.name].filter(Boolean).join('/');
}

export function lookUp(record: UserRecord, kind: string, name: string, namespace?: string): Written | undefined {
  return record.objects.get(idOf({ kind, metadata: { name, namespace } }));
}
