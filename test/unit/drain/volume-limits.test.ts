/** A node's limit on attached volumes, from the input to the finding. The real scheduler judges the filter itself. */
import { expect, it } from 'vitest';
import type { Json } from '../../../dev/control-plane/index.js';
import { drainCheck, upgradeCheck } from '../../../src/index.js';

const DRIVER = 'ebs.csi.aws.com';
const CSI = { csi: { driver: DRIVER, volumeHandle: 'handle' } };
const OPTIONS = { nodes: ['a'], complete: true };

const object = (apiVersion: string, kind: string, metadata: Json, rest: Json): Json => ({
  apiVersion,
  kind,
  metadata: { uid: `${kind}-${metadata.name}`, ...metadata },
  ...rest,
});
const node = (name: string): Json => object('v1', 'Node', { name }, { status: { allocatable: { pods: '110' } } });
const limit = (name: string, count: unknown, driver = DRIVER): Json =>
  object('storage.k8s.io/v1', 'CSINode', { name }, { spec: { drivers: [{ name: driver, allocatable: { count } }] } });
const claim = (name: string, source: Json = CSI): Json[] => [
  object('v1', 'PersistentVolumeClaim', { namespace: 'shop', name }, { spec: { volumeName: name } }),
  object('v1', 'PersistentVolume', { name }, { spec: source }),
];
const claiming = (claimName: string): Json => ({ persistentVolumeClaim: { claimName } });

/** A StatefulSet with one Ready pod. */
function database(name: string, nodeName: string, ...sources: Json[]): Json[] {
  const owner = object('apps/v1', 'StatefulSet', { namespace: 'shop', name }, { spec: { replicas: 1 } });
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences = [{ apiVersion, kind, name, uid: metadata.uid, controller: true }];
  const spec = { nodeName, volumes: sources.map((source, index) => ({ name: `v${index}`, ...source })) };
  const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  return [owner, object('v1', 'Pod', { namespace: 'shop', name: `${name}-0`, ownerReferences }, { spec, status })];
}

const MOVING = [node('a'), node('b'), ...database('moving', 'a', claiming('one')), ...claim('one')];
const STAYING = [...database('staying', 'b', claiming('two')), ...claim('two')];

it('strands a pod whose only other node is at its limit', async () => {
  const { passed, nodes } = await drainCheck([...MOVING, ...STAYING, limit('b', 1)], OPTIONS);
  expect([passed, nodes[0]!.verdict]).toEqual([false, 'Strands']);
  expect(nodes[0]!.findings[0]).toMatchObject({
    reason: 'NoPlace',
    message: `moving-0 fits no node (2 nodes: 1 cordoned, 1 exceeding the max volume count of ${DRIVER})`,
    fix: 'add a node, or use a type of node that can attach more volumes',
  });
});

it.each([
  ['room for one more', 'Drains', [...STAYING, limit('b', 2)]],
  ['a limit on another driver', 'Drains', [...STAYING, limit('b', 1, 'other.example.com')]],
  ['no count', 'Drains', [...STAYING, limit('b', undefined)]],
  ['the same volume attached', 'Drains', [...database('staying', 'b', claiming('one')), limit('b', 1)]],
  ['room for one of two pods', 'Strands', [...database('also', 'a', claiming('two')), ...claim('two'), limit('b', 1)]],
  ['an in-tree volume', 'Strands', [...STAYING, ...claim('two', { awsElasticBlockStore: {} }), limit('b', 1)]],
  ['an inline disk', 'Strands', [...database('staying', 'b', { awsElasticBlockStore: {} }), limit('b', 1)]],
  [
    'an ephemeral volume',
    'Strands',
    [...database('staying', 'b', { ephemeral: {} }), ...claim('staying-0-v0'), limit('b', 1)],
  ],
])('where the other node has %s, the verdict is %s', async (_, verdict, objects) => {
  expect((await drainCheck([...MOVING, ...objects], OPTIONS)).nodes[0]!.verdict).toBe(verdict);
});

it.each([
  [1, 'Strands'],
  [2, 'Drains'],
])("gives a new node its sibling's limit of %i", async (count, verdict) => {
  const pods = database('wide', 'a', claiming('one'), claiming('two'));
  const objects = [node('a'), limit('a', count), ...pods, ...claim('one'), ...claim('two')];
  expect((await upgradeCheck(objects, { platform: 'gke', complete: true })).verdict).toBe(verdict);
});

it.each([
  ['a CSI volume', MOVING, ['csinodes']],
  ['an inline disk', [node('a'), node('b'), ...database('moving', 'a', { gcePersistentDisk: {} })], ['csinodes']],
  ['no CSI volume', [...MOVING, ...claim('one', { nfs: {} })], []],
])('misses the CSINodes or not, in an input with %s', async (_, objects, unread) => {
  expect(await drainCheck(objects, OPTIONS)).toMatchObject({ unread, passed: unread.length === 0 });
});

it('refuses a count that is not a number', async () => {
  await expect(drainCheck([...MOVING, limit('b', '25')], OPTIONS)).rejects.toThrow(
    'CSINode.storage.k8s.io/b: spec.drivers[0].allocatable.count',
  );
});
