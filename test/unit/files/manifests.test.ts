import { Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { readManifests } from '../../../src/files/manifests.js';
import { InputError } from '../../../src/model/errors.js';

const read = (text: string) => readManifests(['-'], { stdin: Readable.from([text]) });

async function faultsOf(text: string): Promise<string[]> {
  const error = await read(text).catch((caught) => caught);
  expect(error).toBeInstanceOf(InputError);
  return error.message.split('\n');
}

it('flattens nested Lists, and locates their items', async () => {
  const manifests = await read(`apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
  - apiVersion: apps/v1
    kind: DeploymentList
    items:
      - metadata:
          name: b
  - {apiVersion: v1, kind: List, items: null}
`);
  expect(manifests.map(({ object }) => object)).toEqual([
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'b' } },
  ]);
  expect(manifests.map(({ source }) => source)).toEqual(['<stdin>:4', '<stdin>:8']);
  expect(manifests[1]?.locate(['metadata', 'name'])).toBe('<stdin>:9');
});

it('refuses one page of a longer list', async () => {
  const page = (token: string) => JSON.stringify({ kind: 'PodList', metadata: { continue: token }, items: [] });
  expect(await faultsOf(page('abc'))).toEqual([expect.stringContaining('metadata.continue: this is only one page')]);
  expect(await read(page(''))).toEqual([]);
});

it.each(['*hunter2', '!hunter2!x', '!hunter2%'])("does not repeat a Secret's unquoted value %s", async (password) => {
  expect(await faultsOf(`apiVersion: v1\nkind: Secret\nstringData:\n  password: ${password}`)).toEqual([
    expect.stringMatching(/^<stdin>:\d: an alias or a tag cannot be read; quote a value that starts with "\*" or "!"$/),
  ]);
});

it('drops nulls from metadata only, and adds no namespace', async () => {
  const [manifest] = await read(`apiVersion: apps/v1
kind: Deployment
metadata: {generateName: web-, namespace: "", labels: null, creationTimestamp: null, annotations: {a: null}}
spec: {replicas: null, template: {metadata: {labels: null}}}
`);
  expect(manifest?.object).toStrictEqual({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { generateName: 'web-', annotations: { a: '' } },
    spec: { replicas: null, template: { metadata: {} } },
  });
});

it('lists every fault with its file, line and field', async () => {
  const faults = await faultsOf(`apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    enabled: yes
    example.com/version: 1.0
spec:
  template:
    metadata:
      labels:
        team: two words
---
a: *b
---
apiVersion: v1
metadata: {}
---
just text
`);
  expect(faults).toEqual([
    '<stdin>:6: metadata.labels.enabled: must be a string, but is read as the boolean true; quote it',
    '<stdin>:7: metadata.labels["example.com/version"]: must be a string, but is read as the number 1; quote it',
    expect.stringMatching(/^<stdin>:12: spec.template.metadata.labels.team: a label value must/),
    '<stdin>:14: unidentified alias "b"',
    '<stdin>:16: kind: is required',
    '<stdin>:17: metadata.name: name or generateName is required',
    expect.stringMatching(/^<stdin>:19: not a Kubernetes object/),
  ]);
});

it.each([
  ['{name: 123}', 'metadata.name: must be a string'],
  ['{name: a/b}', 'metadata.name: a name must'],
  ['{name: a, namespace: Shop}', 'metadata.namespace: must be'],
  ['{name: a, labels: [a]}', 'metadata.labels: must be a map, not a list'],
  ['{name: a, labels: {__proto__: a}}', 'metadata.labels.__proto__: a key must'],
  ['{name: a, annotations: {a: {b: c}}}', 'metadata.annotations.a: must be a string, not a map'],
  [`{name: a, annotations: {a: ${'é'.repeat(128 * 1024)}}}`, 'metadata.annotations: hold 262145 bytes'],
  ['{name: a, finalizers: a}', 'metadata.finalizers: must be a list'],
  ['{name: a, ownerReferences: [null]}', 'metadata.ownerReferences[0]: is required'],
  [
    '{name: a, ownerReferences: [{apiVersion: v1, kind: Pod, name: p}]}',
    'metadata.ownerReferences[0].uid: is required',
  ],
])('refuses bad metadata %#', async (metadata, fault) => {
  expect(await faultsOf(`apiVersion: v1\nkind: Pod\nmetadata: ${metadata}`)).toEqual([
    expect.stringContaining(`<stdin>:3: ${fault}`),
  ]);
});

it('checks the pod template of a CronJob, but does not guess at a custom kind', async () => {
  const spec = 'spec: {jobTemplate: {spec: {template: {metadata: {labels: {a: 1}}}}}}';
  expect(await faultsOf(`apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\n${spec}`)).toEqual([
    expect.stringContaining(':4: spec.jobTemplate.spec.template.metadata.labels.a: must be a string'),
  ]);
  expect(await read(`apiVersion: example.com/v1\nkind: CronJob\nmetadata: {name: a}\n${spec}`)).toHaveLength(1);
});

it('names a fault on the way to a template once', async () => {
  expect(await faultsOf('apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: []')).toEqual([
    '<stdin>:4: spec: must be a map, not a list',
  ]);
});

it('locates a fault inside a JSON List', async () => {
  const item = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', labels: { constructor: 1 } } };
  expect(await faultsOf(JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [item] }, null, 2))).toEqual([
    expect.stringContaining('<stdin>:11: items[0].metadata.labels.constructor: must be a string'),
  ]);
});

it('reports quoted replicas once', async () => {
  expect(await faultsOf('apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {replicas: "3"}')).toEqual([
    '<stdin>:4: spec.replicas: must be a whole number, 0 or more, with no quotes',
  ]);
});
