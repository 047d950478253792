/** One reading of a cluster that serves `drainCheck`, `upgradeCheck` and `report`. Each kind is listed once. */
import { POLICY_KINDS } from '../analysis/report/requirements.js';
import { readBeside, readNodes, sharingParts } from '../commands/drain-check/read.js';
import { recordOf } from '../commands/drain-check/saved.js';
import { readObjects } from '../commands/report/read.js';
import { reportFields } from '../commands/report/record.js';
import { describeCluster, installedSettings, listPolicies, policySetOf } from '../commands/session.js';
import { needsBody, trimForDrain } from '../drain/facts.js';
import { DIGEST, type DigestedObject } from '../engine/ledger/declared.js';
import { readLedger, withLedger } from '../engine/ledger/ledger.js';
import { slotId } from '../engine/ledger/slot.js';
import { connectThrough, type KubeConfigLike } from '../kube/borrowed-connection.js';
import { KubeClient } from '../kube/client.js';
import { Interner } from '../kube/interner.js';
import type { Target } from '../kube/target.js';
import { isMap, own } from '../model/json.js';
import { keyOfObject } from '../model/keys.js';
import { builtInResource, kindId, kindOf, type KindId } from '../model/kinds.js';
import { DEFAULT_NAMESPACE } from '../model/names.js';
import { withMetadata, type KubeObject } from '../model/objects.js';
import { ClusterReader, type Keep, type ListOptions, type ReadingClient } from '../views/cluster-reader.js';
import { checkOptions, READ_OPTIONS } from './options.js';

/**
 * Reads the objects for `drainCheck`, `upgradeCheck` and `report`, trimmed to what those need. The first one records the
 * time, the kinds that were refused, and how Chaperone is installed.
 */
export async function readCluster(
  kubeConfig: KubeConfigLike,
  options: { readonly chaperoneNamespace?: string } = {},
): Promise<KubeObject[]> {
  checkOptions(options, READ_OPTIONS);
  const connection = await connectThrough(kubeConfig);
  const client = new KubeClient(connection);
  try {
    const flags = { chaperoneNamespace: options.chaperoneNamespace ?? DEFAULT_NAMESPACE, resource: [] };
    const [warn, interner, reader] = [(): void => undefined, new Interner(), new ClusterReader(client)];
    const policies = await listPolicies(reader, undefined, POLICY_KINDS);
    const { settings, managed } = await installedSettings(client, flags, warn);
    const { lists, extent } = await readObjects(
      { client, reader },
      {
        policies: policySetOf(policies, settings),
        managed,
        needsBody: (kind) => kind !== 'ConfigMap' && needsBody(kind),
        forLater: (trimmed, whole) => sharingParts(merged(trimForDrain(whole), withDigestApplied(trimmed)), interner),
      },
    );

    // This reader has its own record of refusals, so that a kind that only a report needs leaves no drain in doubt.
    const again = new SecondReader(client, lists);
    // Pods that are listed already have all that a drain needs, and a second copy would double the memory.
    const keep = lists.has('Pod') ? (pod: KubeObject) => pod : trimForDrain;
    const source = { client, reader: again, flags, warn };
    const { reading, pods, objects: others } = await readBeside(source, await readNodes(again), keep, true);
    const objects = others.concat(pods);
    const all = new Map([...lists.values()].flat().map((object) => [keyOfObject(object), object]));
    for (const object of objects) {
      const [key, kind] = [keyOfObject(object), kindOf(object)];
      const listed = all.get(key);
      // A drain reads a custom workload's scale and the autoscaler's ConfigMap by name, and so knows more of those.
      if (listed === undefined || kind === 'ConfigMap' || builtInResource(kind) === undefined)
        all.set(key, merged(object, listed));
    }

    const drainKinds = new Set(objects.map(kindOf));
    const notForDrains = extent.listed.filter((kind) => !drainKinds.has(kind));
    const cluster = describeCluster({ ...connection, contextName: kubeConfig.getCurrentContext?.() });
    return [
      { ...recordOf(reading), ...reportFields(cluster, extent), notForDrains },
      ...policies.objects.map((policy) => withMetadata(policy, 'managedFields', undefined)),
      ...all.values(),
    ];
  } finally {
    client.close();
  }
}

/** Answers from the lists that have been read already, so that pods are neither read twice nor at two moments. */
class SecondReader extends ClusterReader {
  constructor(
    client: ReadingClient,
    private readonly lists: ReadonlyMap<KindId, readonly KubeObject[]>,
  ) {
    super(client);
  }

  override async collect<T>(target: Target, keep: Keep<T>, options?: ListOptions): Promise<T[] | undefined> {
    const { resource, namespace } = target;
    const listed = this.lists.get(kindId(resource.group, resource.kind));
    if (listed === undefined) return super.collect(target, keep, options);
    return listed
      .filter(({ metadata }) => namespace === undefined || metadata.namespace === namespace)
      .flatMap((object) => keep(object) ?? []);
  }
}

/** Two trimmed copies of one value, as one copy. */
function merged<T>(first: T, second: T | undefined): T {
  if (first === second) return first;
  if (Array.isArray(first) && Array.isArray(second))
    return first.map((item: unknown, index) => merged<unknown>(item, second[index])) as T;
  if (!isMap(first) || !isMap(second)) return second ?? first;
  const keys = new Set([...Object.keys(first), ...Object.keys(second)]);
  const entries = [...keys].map((key) => [key, merged(own(first, key), own(second, key))] as const);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T;
}

/**
 * A ledger's entry no longer counts once the user's manifest declares its value. Only the digest of a trimmed object
 * knows which those are, and JSON cannot hold it, so they are taken out of the ledger.
 */
function withDigestApplied(object: DigestedObject): KubeObject {
  const declared = object[DIGEST]?.declared ?? [];
  if (declared.length === 0) return object;
  const { edits, companion } = readLedger(object);
  const standing = edits.filter((edit) => !declared.includes(slotId(edit)));
  return withLedger(object, standing, companion);
}
