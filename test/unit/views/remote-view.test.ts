import { expect, it } from 'vitest';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { appliedIn } from '../../../src/engine/ledger/declared.js';
import { PolicySet } from '../../../src/engine/policies/policy-set.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { builtInCatalog, managedResources } from '../../../src/views/catalog.js';
import { ClusterReader, MAX_SEPARATE_READS } from '../../../src/views/cluster-reader.js';
import { RemoteView } from '../../../src/views/remote-view.js';
import { CONFIG_MAPS, scriptedServer } from '../../support/scripted-server.js';

const NAMESPACES = Array.from({ length: 2 * MAX_SEPARATE_READS }, (_, index) => `team-${index}`);
const managedFields = [{ manager: 'helm', fieldsV1: { 'f:metadata': { 'f:labels': { 'f:team': {} } } } }];
const objectIn = (namespace: string) => ({
  metadata: { namespace, name: 'settings', labels: { team: 'a', other: 'b' }, managedFields },
});

/** Each namespace has one ConfigMap. */
async function open(statusOfAll = 200) {
  const { client, requests } = await scriptedServer(({ path }, response) => {
    const [, namespace, name] = /namespaces\/([^/]+)\/configmaps(\/settings)?$/.exec(path) ?? [];
    if (namespace !== undefined) return name ? objectIn(namespace) : { items: [objectIn(namespace)] };
    return statusOfAll === 200 ? { items: NAMESPACES.map(objectIn) } : void response.writeHead(statusOfAll).end('{}');
  });
  const [reader, catalog] = [new ClusterReader(client), builtInCatalog(managedResources([]))];
  const view = new RemoteView({ reader, catalog, settings: settingsFrom(), policies: new PolicySet(BEHAVIOURS, []) });
  return { view, reader, requests };
}

const QUESTIONS = {
  get: (view: RemoteView, namespace: string) => view.get({ kind: 'ConfigMap', namespace, name: 'settings' }),
  find: (view: RemoteView, namespace: string) => view.find({ kind: 'ConfigMap', namespace }),
};

it.each([
  ['get', 200, MAX_SEPARATE_READS + 1],
  ['find', 200, MAX_SEPARATE_READS + 1],
  ['get', 403, NAMESPACES.length + 1],
  ['find', 403, NAMESPACES.length + 1],
] as const)('tries one list after many of %s (status %i)', async (question, status, count) => {
  const { view, reader, requests } = await open(status);
  for (const namespace of NAMESPACES)
    expect(await view.run(() => QUESTIONS[question](view, namespace))).toMatchObject({ state: 'found' });
  expect([requests.length, reader.unread.size]).toEqual([count, 0]);
});

it.each([404, 500])('goes on with separate reads if the one list fails with %i', async (status) => {
  const { view, reader } = await open(status);
  for (const namespace of NAMESPACES)
    expect(await view.run(() => QUESTIONS.get(view, namespace))).toMatchObject({ state: 'found' });
  expect(await reader.collectIn(CONFIG_MAPS, NAMESPACES, (object) => object)).toHaveLength(NAMESPACES.length);
});

it.each(['get', 'find'] as const)('sends one request for plans that %s the same side by side', async (question) => {
  const { view, requests } = await open();
  const answers = await Promise.all([1, 2, 3].map(() => view.run(() => QUESTIONS[question](view, 'team-0'))));
  expect(answers.map(({ state }) => state)).toEqual(['found', 'found', 'found']);
  expect(requests).toHaveLength(1);
});

it("holds no managedFields, and still knows which keys are from the user's manifest", async () => {
  const { view } = await open();
  const [first, second] = (await view.list({ ...CONFIG_MAPS, managed: true }, undefined)) ?? [];
  expect(first?.metadata.managedFields).toBeUndefined();
  expect(first?.metadata.labels).toBe(second?.metadata.labels);
  expect(['team', 'other'].map((key) => appliedIn(first!)({ at: 'label', key }))).toEqual([true, false]);
});
