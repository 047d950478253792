import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { digestOf } from '../../../src/engine/ledger/declared.js';
import { withoutUnreadFields } from '../../../src/views/unread-fields.js';

const pruned = (value: unknown, metadataOnly: boolean) =>
  JSON.parse(withoutUnreadFields(Buffer.from(JSON.stringify(value)), metadataOnly).toString());

const text = fc.string({ unit: fc.constantFrom('"f:spec":{', '{', '}', '\\', '"', 'é', 'x'), maxLength: 6 });
const { fields } = fc.letrec((tie) => ({
  fields: fc.dictionary(
    fc.oneof(
      fc.constantFrom('f:spec', 'f:status', 'f:data', 'f:containers', 'f:labels', '.'),
      text.map((name) => `k:${JSON.stringify({ name })}`),
    ),
    fc.oneof({ maxDepth: 4 }, fc.constant({}), tie('fields')),
    { maxKeys: 4 },
  ),
}));

it.each([
  [true, ['f:spec', 'f:status']],
  [false, ['f:containers', 'f:status']],
])('empties the unread field sets and nothing else (metadata only: %s)', (metadataOnly, unread) => {
  fc.assert(
    fc.property(fc.array(fc.record({ before: text, fieldsV1: fields, after: text })), (items) => {
      const expected = JSON.parse(JSON.stringify(items), (key, value) => (unread.includes(key) ? {} : value));
      expect(pruned(items, metadataOnly)).toEqual(expected);
    }),
  );
});

it('keeps who applied a label, whatever its name, and the labels of a pod template', () => {
  const labels = { spec: 'a', status: 'b', containers: 'c' };
  const managed = { 'f:metadata': { 'f:labels': { 'f:spec': {}, 'f:status': {}, 'f:containers': {} } } };
  const template = { ...managed, 'f:spec': { 'f:containers': { 'k:{"name":"app"}': { '.': {} } } } };
  const fieldsV1 = { ...managed, 'f:spec': { 'f:template': template } };
  const metadata = { labels, managedFields: [{ manager: 'argocd', operation: 'Apply', fieldsV1 }] };
  const deployment = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { template: { metadata: { labels } } },
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata };

  expect(digestOf(pruned(deployment, false))?.applied).toHaveLength(6);
  expect(digestOf(pruned(pod, true))?.applied).toEqual(['label spec', 'label status', 'label containers']);
});

it('shrinks what a real API server wrote', () => {
  const { metadata } = JSON.parse(readFileSync('test/fixtures/reviews/mutate-generate-name.request.json', 'utf8'))
    .request.object;
  const [entry] = metadata.managedFields;
  expect(entry.fieldsV1['f:spec']).not.toEqual({});
  expect(pruned(metadata, true)).toEqual({
    ...metadata,
    managedFields: [{ ...entry, fieldsV1: { ...entry.fieldsV1, 'f:spec': {} } }],
  });
});

it('does not turn an answer that was cut short into JSON', () => {
  const cut = withoutUnreadFields(Buffer.from('{"items":[{"f:spec":{"f:a":{}'), true);
  expect(() => JSON.parse(cut.toString())).toThrow();
});
