/** In this process, so that a polluted prototype shows. FUZZ_SEED and FUZZ_RUNS make it search elsewhere, or longer. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { pino } from 'pino';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { deployment, policy, type Json } from '../../../dev/control-plane/index.js';
import { CLUSTER_FOLDER, REVIEWS_FOLDER, withDecodedPatch } from '../../../dev/fixtures/fixture.js';
import { SCENARIOS } from '../../../dev/fixtures/scenarios.js';
import { requestIn, responseTo } from '../../../src/admission/review.js';
import { createWebhooks, type Admit } from '../../../src/admission/webhooks.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import type { ClusterView } from '../../../src/engine/contract/behaviour.js';
import { formatLedger, parseLedger, undoEdits } from '../../../src/engine/ledger/ledger.js';
import { loadWorld } from '../../../src/files/world.js';
import { kindOf } from '../../../src/model/kinds.js';
import { LEDGER_ANNOTATION } from '../../../src/model/names.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { patched, reviewOf } from '../../support/serving.js';
import { folderWith } from '../../support/temporary-folder.js';
import { copyOf, damage, damaged, key, ledgerFor, text } from './mutations.js';

const RUN = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 1000) };

const web = deployment('shop', 'fuzzed', { replicas: 3 });
const widget = { ...web, apiVersion: 'example.com/v1', kind: 'Widget' };
const match = {
  kinds: ['Widget.example.com'],
  selector: { matchExpressions: [{ key: 'off', operator: 'DoesNotExist' }] },
};
const template = { labels: { team: 'web' }, target: 'PodTemplate', labelsPath: 'spec.template.metadata.labels' };
const children = { kinds: ['ConfigMap'], selector: { matchLabels: { team: 'edge' } } };
const POLICIES = [
  policy('MetadataPolicy', 'templates', { match, ...template }, 'shop'),
  policy('ClusterMetadataPolicy', 'forced', { match, annotations: { constructor: 'ours' }, onConflict: 'Overwrite' }),
  policy('ClusterInheritancePolicy', 'widgets', { match, annotations: [{ key: 'runmode', allowed: ['debug'] }] }),
  policy('ClusterDisruptionPolicy', 'widgets', { match, maxUnavailable: 1 }),
  policy('NodePoolLabelSet', 'edge', { labels: { team: 'edge' } }),
  policy('OwnershipClaim', 'web', { parent: { kind: 'Deployment', name: 'fuzzed' }, children }, 'shop'),
];
const REVIEWS: Json[] = [
  ...SCENARIOS.map(({ name }) => JSON.parse(readFileSync(join(REVIEWS_FOLDER, `${name}.request.json`), 'utf8'))),
  ...[web, widget].flatMap((object) => [reviewOf(object), reviewOf(object, object)]),
];

let admit: Admit;
let errors: string[];
beforeEach(async () => {
  const items = [
    ...POLICIES,
    ...[web, widget].map((each) => ({ ...each, metadata: { ...each.metadata, uid: each.kind } })),
  ];
  const more = folderWith({ 'more.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items }) });
  const settings = settingsFrom({ namespace: 'chaperone-system' });
  const { view } = await loadWorld([CLUSTER_FOLDER, more], BEHAVIOURS, settings);
  const withView = async <T>(_: unknown, run: (view: ClusterView) => T) => run(view);
  const log = pino({}, { write: (line) => void errors.push(line) });
  admit = createWebhooks({ self: 'chaperone', behaviours: BEHAVIOURS, withView, allows: async () => true }, log);
});

const builtIns = () =>
  [Object, Object.prototype, Array.prototype, Function.prototype, Object.prototype.toString].map((each) =>
    Reflect.ownKeys(each).map((name) => [name, Object.getOwnPropertyDescriptor(each, name)]),
  );
const pristine = builtIns();
afterEach(() => expect(builtIns()).toEqual(pristine));

/** Sends the review to both webhooks, checks what must hold for any input, and gives the internal errors. */
async function errorsFrom(review: Json): Promise<string[]> {
  errors = [];
  for (const webhook of ['mutate', 'validate'] as const) {
    const request = requestIn(copyOf(review));
    const { response } = withDecodedPatch(JSON.parse(responseTo(request.uid, await admit(webhook, request))));
    expect(response.uid).toBe(review.request.uid);
    expect(JSON.stringify(request)).toBe(JSON.stringify(review.request));
    expect((response.warnings ?? []).join('')).not.toMatch(/\p{Cc}/u);
    if (webhook === 'validate') expect(response.patch).toBeUndefined();
    else expect(response.allowed).toBe(true);
    if (response.patch) expect(() => patched(review.request.object, response.patch)).not.toThrow();
  }
  return errors;
}

const withRequest = (review: Json, fields: Json): Json => ({ ...review, request: { ...review.request, ...fields } });

/** The same object with other metadata of the types that the API server enforces, and any spec if it is custom. */
function variantOf(object: Json): fc.Arbitrary<Json> {
  const strings = fc.dictionary(key, text, { maxKeys: 3 });
  const reference = fc.record({
    apiVersion: fc.constantFrom('apps/v1', 'v1', 'example.com/v1', 'constructor/v1'),
    kind: fc.constantFrom('Deployment', 'ReplicaSet', 'Widget', 'constructor', '__proto__'),
    name: fc.constantFrom('web', 'fuzzed', 'a b', '__proto__'),
    uid: fc.constantFrom('uid-1', 'Deployment', 'Widget', '__proto__'),
    controller: fc.boolean(),
  });
  // The API server rewrites managed fields before admission, so each of their keys has a prefix.
  const member = fc.oneof(
    key.map((name) => `f:${name}`),
    fc.constantFrom('.', 'k:{"uid":"uid-1"}'),
  );
  const fields = fc.dictionary(
    fc.constantFrom('f:labels', 'f:annotations', 'f:ownerReferences'),
    fc.dictionary(member, fc.constant({})),
  );
  const manager = fc.record({
    manager: fc.constantFrom('chaperone', 'kubectl', '__proto__'),
    operation: fc.constantFrom('Apply', 'Update'),
    fieldsV1: fc.record({ 'f:metadata': fields }, { requiredKeys: [] }),
  });
  const lists = {
    ownerReferences: fc.array(reference, { maxLength: 2 }),
    managedFields: fc.array(manager, { maxLength: 2 }),
  };
  const ledger = fc.record({ [LEDGER_ANNOTATION]: ledgerFor(kindOf(object)) }, { requiredKeys: [] });
  const { metadata, spec } = object;
  return fc
    .tuple(strings, strings, ledger, fc.record(lists, { requiredKeys: [] }), damage)
    .map(([labels, notes, forged, rest, steps]) => ({
      ...object,
      ...(object.apiVersion.includes('.') && { spec: damaged({ spec }, steps).spec }),
      metadata: {
        ...metadata,
        ...rest,
        labels: { ...metadata.labels, ...labels },
        annotations: { ...metadata.annotations, ...notes, ...forged },
      },
    }));
}

it('answers a review that is damaged anywhere', async () => {
  const property = fc.asyncProperty(fc.constantFrom(...REVIEWS), damage, async (review, steps) => {
    await errorsFrom({ ...review, request: { ...damaged(review.request, steps), uid: review.request.uid } });
  });
  await fc.assert(property, RUN);
});

it('meets no internal error on an object that an API server could send', async () => {
  const variants = REVIEWS.map((review) => {
    const { object, oldObject } = review.request;
    const old = oldObject ? fc.oneof(fc.constant(oldObject), variantOf(oldObject)) : fc.constant(null);
    const writer = fc.constantFrom(
      {},
      {},
      { subResource: 'status' },
      { userInfo: { username: 'chaperone' }, options: { fieldManager: 'chaperone' } },
    );
    return fc
      .tuple(variantOf(object), old, writer)
      .map(([object, oldObject, rest]) => withRequest(review, { object, oldObject, ...rest }));
  });
  await fc.assert(
    fc.asyncProperty(fc.oneof(...variants), async (review) => {
      expect(await errorsFrom(review)).toEqual([]);
    }),
    RUN,
  );
});

it('meets no internal error on a policy with any spec', async () => {
  const policies = fc.oneof(...POLICIES.map(variantOf));
  await fc.assert(
    fc.asyncProperty(policies, async (object) => {
      expect(await errorsFrom(reviewOf(object))).toEqual([]);
    }),
    RUN,
  );
});

it('reads any ledger as entries that it can write back and undo, or as none', () => {
  const kind = kindOf(widget);
  const states = new Set<string>();
  const property = fc.property(ledgerFor(kind), fc.option(fc.nat(200)), (whole, cut) => {
    const { state, edits, companion } = parseLedger(whole.slice(0, cut ?? undefined), kind);
    states.add(state);
    if (state !== 'read') expect(edits).toEqual([]);
    const written = formatLedger(kind, edits, companion);
    if (written === undefined) return;
    expect(formatLedger(kind, parseLedger(written, kind).edits, companion)).toBe(written);
    const before = JSON.stringify(widget);
    expect(undoEdits(widget, edits).metadata.name).toBe('fuzzed');
    expect(JSON.stringify(widget)).toBe(before);
  });
  fc.assert(property, { ...RUN, numRuns: 5 * RUN.numRuns });
  expect([...states].sort()).toEqual(['foreign', 'read', 'unreadable']);
});
