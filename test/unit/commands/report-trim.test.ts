import { expect, it } from 'vitest';
import { Trimmer } from '../../../src/commands/report/trim.js';
import { resourceOf } from '../../../src/model/kinds.js';

it('holds the labels and owners that the pods of a workload have in common once', () => {
  const trimmer = new Trimmer();
  const [first, second] = ['web-1', 'web-2'].map((name) => {
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'ReplicaSet', name: 'web', uid: '1', controller: true }];
    const metadata = { name, namespace: 'shop', labels: { app: 'web' }, ownerReferences };
    return trimmer.trim({ apiVersion: 'v1', kind: 'Pod', metadata }, { ...resourceOf('Pod'), managed: true }).metadata;
  });
  expect(first).toMatchObject({ labels: { app: 'web' }, ownerReferences: [{ name: 'web' }] });
  expect(second?.labels).toBe(first?.labels);
  expect(second?.ownerReferences).toBe(first?.ownerReferences);
});
