// A unit test of the policies in the folder above. Run it with `node --test policy.test.mjs`.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath, URL } from 'node:url';
import { check, preview, readManifests } from 'kube-chaperone';

const manifests = await readManifests(fileURLToPath(new URL('..', import.meta.url)));

test('the manifests meet the policies', async () => {
  assert.deepEqual(await check(manifests), { findings: [] });
});

test('a Deployment in shop is billed to payments', async () => {
  const { objects } = await preview(manifests);
  const web = objects.find(({ kind }) => kind === 'Deployment');
  assert.equal(web.metadata.labels.team, 'payments');
});

test('a budget that would block a drain is caught', async () => {
  const budget = {
    apiVersion: 'policy/v1',
    kind: 'PodDisruptionBudget',
    metadata: { name: 'strict', namespace: 'shop' },
    spec: { maxUnavailable: 0, selector: { matchLabels: { app: 'web' } } },
  };
  const { findings } = await check([...manifests, budget]);
  assert.deepEqual(
    findings.map(({ object, reason }) => [object, reason]),
    [['Deployment/shop/web', 'BlockingBudget']],
  );
});
