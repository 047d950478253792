import { expect, it } from 'vitest';
import { planAmong, policy, reasonsOf, stored } from '../../support/planning.js';

const replicaSet = (name: string, key: string) => ({
  ...stored('ReplicaSet', name),
  spec: { selector: { matchExpressions: [{ key, operator: 'Exists' }] } },
});

// A small namespace is scanned, and a crowded one goes through an index.
it.each([1, 80])('gives a pod no label that would have it adopted by one of %i ReplicaSets', (count) => {
  const sets = Array.from({ length: count }, (_, index) => replicaSet(`set-${index}`, `key-${index}`));
  const reasonsWith = (key: string) => {
    const labelling = policy('ClusterMetadataPolicy', 'label', { match: { kinds: ['Pod'] }, labels: { [key]: 'yes' } });
    return reasonsOf(planAmong(stored('Pod', 'bare'), labelling, ...sets));
  };
  expect(reasonsWith(`key-${count - 1}`)).toEqual(['SelectedLabel']);
  expect(reasonsWith('other')).toEqual([]);
});
