import { expect, it } from 'vitest';
import { DIGEST } from '../../../src/engine/ledger/declared.js';
import type { KubeObject, ObjectMeta } from '../../../src/model/objects.js';
import { RecentWrites } from '../../../src/reconciler/recent-writes.js';

const KEY = 'ConfigMap/shop/settings';

function version(metadata: ObjectMeta = {}): KubeObject {
  return {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { uid: 'a', resourceVersion: '1', labels: { team: 'web' }, ...metadata },
  };
}

function writing(expected?: KubeObject): RecentWrites {
  const recent = new RecentWrites(() => {});
  void recent.track(KEY, () => new Promise(() => {}), expected);
  return recent;
}

it('knows the expected version, even before the write is answered', () => {
  expect(writing(version()).isExpected(KEY, version({ resourceVersion: '2' }))).toBe(true);
});

it.each([
  ['another webhook has changed the label', version({ labels: { team: 'other' } })],
  ['another webhook has added an annotation', version({ annotations: { stamp: 'seen' } })],
  ['the object has been created again', version({ uid: 'b' })],
])('does not expect a version where %s', (_, reported) => {
  expect(writing(version()).isExpected(KEY, reported)).toBe(false);
});

it('does not expect a version that still has our field manager', () => {
  const object = {
    ...version(),
    [DIGEST]: { declared: [], applied: [], droppedAnnotationBytes: 0, hasOurManager: true },
  };
  expect(writing(object).isExpected(KEY, object)).toBe(false);
});

it('expects nothing of a write that names no version, or has failed', async () => {
  expect(writing().isExpected(KEY, version())).toBe(false);
  const recent = new RecentWrites(() => {});
  await expect(recent.track(KEY, () => Promise.reject(new Error('refused')), version())).rejects.toThrow('refused');
  expect(recent.isExpected(KEY, version())).toBe(false);
});
