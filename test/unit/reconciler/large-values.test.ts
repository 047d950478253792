import { describe, expect, it } from 'vitest';
import { found, unknown } from '../../../src/engine/contract/view.js';
import { appliedIn, digestOf } from '../../../src/engine/ledger/declared.js';
import { readLedger } from '../../../src/engine/ledger/ledger.js';
import { Interner } from '../../../src/kube/interner.js';
import { own, valueAt } from '../../../src/model/json.js';
import { LAST_APPLIED_ANNOTATION, LEDGER_ANNOTATION } from '../../../src/model/names.js';
import { controllerOf, type KubeObject, type StringMap } from '../../../src/model/objects.js';
import { inFull, OmittedValueError } from '../../../src/model/omitted.js';
import { selects } from '../../../src/model/selector.js';
import { Outcomes } from '../../../src/reconciler/outcomes.js';
import { RecentWrites } from '../../../src/reconciler/recent-writes.js';
import { reasonFor } from '../../../src/reconciler/write-errors.js';
import { SearchedInFull } from '../../../src/views/full-objects.js';
import { looksTheSame, trim } from '../../../src/views/trim.js';

const INFO = { group: 'a.io', version: 'v1', kind: 'Widget', plural: 'widgets', namespaced: true, managed: true };
const LARGE = 'x'.repeat(100_000);
const widget = (annotations: Record<string, string>, spec = {}): KubeObject => ({
  apiVersion: 'a.io/v1',
  kind: 'Widget',
  metadata: { name: 'web', annotations },
  spec,
});
const cached = (object: KubeObject): KubeObject => trim(object, INFO, [], new Interner());

it('leaves out large texts and lists, and many values of a middle size', () => {
  const many = Object.fromEntries(Array.from({ length: 50 }, (_, index) => [`key-${index}`, 'x'.repeat(4000)]));
  const object = cached(widget({ ...many, team: 'shop' }, { script: LARGE, rules: Array(20_000).fill('allow') }));
  expect(JSON.stringify(object).length).toBeLessThan(12_000);
  expect(inFull(object.metadata.annotations?.team)).toBe('shop');
  expect(() => inFull(object.spec)).toThrow(OmittedValueError);
});

it('keeps a large selector while the object is not bulky', () => {
  const selector = { matchExpressions: [{ key: 'app', operator: 'In', values: Array(500).fill('web') }] };
  expect(cached(widget({ report: LARGE }, { selector })).spec).toEqual({ selector });
});

describe('a bulky object', () => {
  const short = Object.fromEntries(Array.from({ length: 5000 }, (_, index) => [`key-${index}`, 'value']));
  const owners = Object.keys(short).map((name) => ({ apiVersion: 'v1', kind: 'Pod', name, uid: name }));
  const withMetadata = (metadata: object): KubeObject => ({ ...widget({}), metadata: { name: 'web', ...metadata } });
  const selecting = (selector: object): KubeObject => widget({}, { replicas: 2, selector });
  const selectsWeb = ({ spec }: KubeObject) => selects(valueAt(spec, ['selector']) as object, { app: 'web' });
  const values = Object.keys(short);

  it.each<[string, KubeObject, (object: KubeObject) => unknown]>([
    ['labels', withMetadata({ labels: short }), ({ metadata }) => own(metadata.labels, 'team')],
    ['annotations', widget(short), ({ metadata }) => ({ ...metadata.annotations })],
    ['ledger', widget({ [LEDGER_ANNOTATION]: LARGE }), readLedger],
    ['owners', withMetadata({ ownerReferences: owners }), controllerOf],
    ['selector labels', selecting({ matchLabels: short }), selectsWeb],
    ['selector values', selecting({ matchExpressions: [{ key: 'app', operator: 'NotIn', values }] }), selectsWeb],
    ['spec', widget({}, short), (object) => JSON.stringify(object)],
  ])('stops whatever reads its %s', (_, object, read) => {
    expect(() => read(object)).not.toThrow();
    expect(() => read(cached(object))).toThrow(OmittedValueError);
  });

  it('may be nested as deeply as the API server allows', () => {
    const rules: unknown = JSON.parse('['.repeat(9000) + ']'.repeat(9000));
    const object = cached(widget({ team: 'shop' }, { rules }));
    expect(object.metadata.annotations).toEqual({ team: 'shop' });
    expect(() => inFull(object.spec)).toThrow(OmittedValueError);
  });

  it('keeps what is beside the bulk', () => {
    const object = cached(widget({ team: 'shop' }, { replicas: 2, selector: { matchLabels: short } }));
    expect([object.metadata.annotations, valueAt(object, ['spec', 'replicas'])]).toEqual([{ team: 'shop' }, 2]);
  });

  it('keeps the small fields of a map whose light parts add up to too much', () => {
    const some = Object.fromEntries(Object.entries(short).slice(0, 60));
    const object = cached(widget(short, { replicas: 2, selector: { matchLabels: some }, template: { labels: some } }));
    expect(valueAt(object, ['spec', 'replicas'])).toBe(2);
  });

  it('can be matched with our own write at each change, however many keys its manifest declares', () => {
    for (let count = 90; count < 120; count++) {
      const labels = Object.fromEntries(Object.entries(short).slice(0, count));
      const annotations = { ...short, [LAST_APPLIED_ANNOTATION]: JSON.stringify({ metadata: { labels } }) };
      const object = cached(withMetadata({ labels, annotations }));
      expect(new RecentWrites(() => {}).isExpected('Widget.a.io/web', object)).toBe(false);
    }
  });

  it('leaves out the list of keys that a manifest declares', () => {
    const applied = JSON.stringify({ metadata: { labels: short } });
    const object = cached(withMetadata({ labels: short, annotations: { [LAST_APPLIED_ANNOTATION]: applied } }));
    expect(() => appliedIn(object)({ at: 'label', key: 'key-1' })).toThrow(OmittedValueError);
  });

  it('looks changed exactly when it is', () => {
    const before = cached(widget(short));
    const next = (object: KubeObject) => trim(object, INFO, [], new Interner(), { alike: before });
    expect(looksTheSame(before, next(widget({ ...short })))).toBe(true);
    expect(looksTheSame(before, next(widget({ ...short, 'key-7': 'other' })))).toBe(false);
    expect(looksTheSame(before, next(widget({ team: 'shop' })))).toBe(false);
  });

  it('is kept in full for the next search, until later ones weigh as much as a search may', () => {
    const [searched, object] = [new SearchedInFull(), widget(short)];
    const bulky = cached(object);
    for (let index = 0; index < 40; index++) searched.add(String(index), bulky, found(object));
    searched.add('failed', bulky, unknown('it could not be read'));
    expect(['0', '39', 'failed'].map((each) => searched.get(each))).toEqual([undefined, found(object), undefined]);
  });

  it('requeues each plan that searched for its kind', () => {
    const outcomes = new Outcomes();
    const selector = { matchLabels: { 'key-1': 'value' } };
    outcomes.setQueries('Deployment/shop/web', [{ kind: 'Widget.a.io', namespace: 'shop', selector }]);
    outcomes.setQueries('Deployment/shop/api', [{ kind: 'Pod', namespace: 'shop', selector }]);
    const versions = [cached(withMetadata({ labels: short }))];
    expect(outcomes.searchingFor('Widget.a.io', 'shop', versions)).toEqual(['Deployment/shop/web']);
  });
});

// Work that grew with the product of the two sizes would take minutes on each of these.
describe('trimming', () => {
  const keys = (length: number, value: unknown) =>
    Object.fromEntries(Array.from({ length }, (_, index) => [`k${index}`, value]));

  it('handles many values below a long path', () => {
    const below = { ...keys(30_000, 1), ...keys(1500, 'x'.repeat(300)) };
    const spec = Array.from({ length: 150 }).reduce<object>((inner) => ({ ['p'.repeat(4000)]: inner }), below);
    expect(() => inFull(cached(widget({}, spec)).spec)).toThrow(OmittedValueError);
  });

  it('handles many keys with many managers', () => {
    const managedFields = Array.from({ length: 10_000 }, (_, index) => ({
      manager: `m${index}`,
      operation: 'Apply',
      fieldsV1: { 'f:metadata': { 'f:labels': { [`f:k${index}`]: {} } } },
    }));
    const object = { ...widget({}), metadata: { labels: keys(40_000, 'v') as StringMap, managedFields } };
    expect(digestOf(object)?.applied).toEqual(managedFields.map((_, index) => `label k${index}`));
  });
});

it('sees a change to a value that it left out', () => {
  const before = cached(widget({ report: `${LARGE}a` }));
  expect(looksTheSame(before, cached(widget({ report: `${LARGE}a` })))).toBe(true);
  expect(looksTheSame(before, cached(widget({ report: `${LARGE}b` })))).toBe(false);
});

it('takes a value that could not be read for unknown, and not for an internal error', () => {
  expect(reasonFor(new OmittedValueError('')).severity).toBe('unknown');
});
