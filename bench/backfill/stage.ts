import { readFile } from 'node:fs/promises';
import {
  bodyOf,
  eventually,
  policy,
  type ControlPlane,
  type Installation,
  type Json,
  type Replica,
} from '../../dev/control-plane/index.js';
import { startDirectReplica } from '../latency/direct-replica.js';

export interface Stage {
  readonly plane: ControlPlane;
  readonly chaperone: Installation;
  /** The header that authenticates as Chaperone's ServiceAccount. */
  readonly authorization: string;
  /** Where the ConfigMaps are. */
  readonly namespace: string;
  readonly objects: number;
}

export async function authorizationOf(chaperone: Installation): Promise<string> {
  const { users } = JSON.parse(await readFile(await chaperone.writeKubeconfig(), 'utf8'));
  return `Bearer ${users[0].user.token}`;
}

export function labelPolicy({ namespace }: Stage, label: string): Json {
  return policy('MetadataPolicy', label, { match: { kinds: ['ConfigMap'] }, labels: { [label]: 'done' } }, namespace);
}

/** A fresh replica that has looked at every object and has nothing left to do. */
export async function restartAsLeader(
  { plane, chaperone }: Pick<Stage, 'plane' | 'chaperone'>,
  args: readonly string[] = [],
): Promise<Replica> {
  await chaperone.kill();
  await plane.api.raw.delete(leaseOf(chaperone));
  const replica = await startDirectReplica(plane, chaperone, args);
  await eventually(
    async () =>
      replica.logs().some(({ msg }) => msg === 'reconciling') && (await replica.metric('chaperone_queue_depth')) === 0,
    { what: 'the reconciler to be idle', timeoutMs: 120_000, intervalMs: 200 },
  );
  return replica;
}

/** A fresh replica that serves admission and reconciles nothing, since the Lease is taken. */
export async function restartAsFollower({ plane, chaperone }: Stage): Promise<Replica> {
  await chaperone.kill();
  const spec = { holderIdentity: 'benchmark', leaseDurationSeconds: 3600 };
  await plane.api.apply({ ...leaseOf(chaperone), spec }, { force: true });
  return startDirectReplica(plane, chaperone);
}

function leaseOf({ namespace }: Installation): Json {
  return { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'chaperone', namespace } };
}

/** The API server's own count of requests to write a ConfigMap, failed ones too. */
export async function configMapWrites({ plane }: Stage): Promise<number> {
  const metrics: string = bodyOf(await plane.api.raw.send('GET', '/metrics'));
  return metrics
    .split('\n')
    .filter((line) => /^apiserver_request_total\{.*dry_run="".*resource="configmaps"/.test(line))
    .filter((line) => !/verb="(GET|LIST|WATCH)"/.test(line))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);
}
