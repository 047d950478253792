import { describe, expect, it } from 'vitest';
import { explanationOf } from '../../../src/analysis/explain/explanation.js';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { exemptionFor } from '../../../src/behaviours/requirements/exemptions.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { obstaclesOf, reviewPolicy, reviewWrite } from '../../../src/engine/planning/review.js';
import { compilePolicy } from '../../../src/engine/policies/compile.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { formatFault } from '../../../src/model/faults.js';
import { ALICE, controlledBy, planAmong, policy, reasonsOf, stored, viewOf, workload } from '../../support/planning.js';

const ruleOn = (kind: string, require: object, more: object = {}) =>
  policy('ClusterMetadataPolicy', 'rule', {
    match: { kinds: [kind] },
    require: { action: 'Deny', ...require },
    ...more,
  });
const settings = (labels?: any, annotations?: any) => stored('ConfigMap', 'settings', { labels, annotations });
const webWith = (labels: any, annotations?: any): any => {
  const web: any = workload('Deployment', 'web');
  web.spec.template.metadata = { labels: { app: 'web', ...labels }, annotations };
  return web;
};
/** The reasons for which a write is refused, once the mutating webhook has had it. */
function refusals(object: any, oldObject: any, ...others: any[]) {
  const [view, request] = [viewOf(...others), { ...ALICE, oldObject }];
  return reviewWrite(planWrite(object, request, view).object, request, view).faults.map(({ reason }) => reason);
}

describe('a rule', () => {
  const cost = { labels: [{ key: 'cost', pattern: '^cc-[0-9]+$' }] };
  const tier = { labels: [{ key: 'tier', values: ['gold'], optional: true }] };
  const profiles = { annotations: [{ key: 'profile/*', values: ['default'], optional: true }] };
  const snippets = { forbid: { annotations: [{ key: 'nginx/*-snippet' }] } };
  const disabled = { forbid: { annotations: [{ key: 'inject', values: ['disabled'] }] } };
  const alias = { forbid: { annotations: [{ key: '*', pattern: 'alias\\s' }] } };
  const anything = { forbid: { annotations: [{ key: '*' }] } };

  // prettier-ignore
  it.each<[string, object, any, string[]]>([
    ['takes a value that matches its pattern', cost, settings({ cost: 'cc-12' }), []],
    ['refuses one that does not', cost, settings({ cost: 'cc-x' }), ['MissingRequired']],
    ['still requires the key', cost, settings(), ['MissingRequired']],
    ['finds a pattern anywhere', { labels: [{ key: 'cost', pattern: '[0-9]' }] }, settings({ cost: 'a1b' }), []],
    ['does not let a line break end the value', { annotations: cost.labels }, settings({}, { cost: 'cc-1\n' }), ['MissingRequired']],
    ['passes an absent optional key', tier, settings(), []],
    ['judges a present one', tier, settings({ tier: 'tin' }), ['MissingRequired']],
    ['judges each key under a wildcard', profiles, settings({}, { 'profile/a': 'default', 'profile/b': 'x', other: 'x' }), ['MissingRequired']],
    ['forbids each key under a wildcard', snippets, settings({}, { 'nginx/a-snippet': '', 'nginx/b-snippet': 'x', 'nginx/c': '' }), ['Forbidden', 'Forbidden']],
    ['does not take a label for an annotation', disabled, settings({ inject: 'disabled' }), []],
    ['forbids a listed value', disabled, settings({}, { inject: 'disabled' }), ['Forbidden']],
    ['passes another', disabled, settings({}, { inject: 'enabled' }), []],
    ['forbids by pattern', alias, settings({}, { a: 'x alias /', b: 'aliased' }), ['Forbidden']],
    ['does not pass a value that is too long to match', alias, settings({}, { a: 'x'.repeat(200_000) }), ['Forbidden']],
    ['does not blame a short value for a long one', { annotations: [{ key: 'big', pattern: '^x*$' }, ...cost.labels] }, settings({}, { big: 'x'.repeat(83_330), cost: 'cc-1' }), []],
    ["leaves out kubectl's and Chaperone's keys", anything, settings({}, { 'kubectl.kubernetes.io/last-applied-configuration': '{}', 'chaperone.dev/pdb': 'off' }), []],
    ["spares a ControllerRevision's own label", { forbid: { labels: [{ key: '*' }] } }, settings({ 'controller.kubernetes.io/hash': 'a' }), []],
    ["forbids Chaperone's keys by name", { forbid: { annotations: [{ key: 'chaperone.dev/*' }] } }, settings({}, { 'chaperone.dev/pdb': 'off' }), ['Forbidden']],
  ])('%s', (_, require, object, reasons) => {
    const rule = ruleOn('ConfigMap', require);
    expect(refusals(object, undefined, rule)).toEqual(reasons);
    expect(reasonsOf(planAmong(object, rule))).toEqual(reasons);
  });

  it("judges a forbidden key on the workload, adds its author's message, and spares the pod", () => {
    const rule = ruleOn('Pod', { ...disabled, message: 'See the wiki.\n' });
    const web = webWith({}, { inject: 'disabled' });
    expect(reviewWrite(web, ALICE, viewOf(rule)).faults.map(formatFault)).toEqual([
      'spec.template.metadata.annotations.inject: ClusterMetadataPolicy/rule: the value "disabled" of the annotation "inject" is forbidden on its pods; change or remove it in the pod template. See the wiki.',
    ]);
    const set = stored('ReplicaSet', 'web-a', controlledBy(web));
    const pod = stored('Pod', 'web-a-1', { annotations: { inject: 'disabled' }, ...controlledBy(set) });
    expect(refusals(pod, undefined, rule, web, set)).toEqual([]);
    expect(planAmong(pod, rule, web, set)).toMatchObject({ skips: [], judged: [] });
  });

  it("does not forbid the labels that a workload's controller adds", () => {
    const rule = ruleOn('Pod', { forbid: { labels: [{ key: '*kubernetes.io/*' }] } });
    for (const kind of ['Job', 'StatefulSet']) expect(refusals(workload(kind, 'web'), undefined, rule)).toEqual([]);
  });

  it("never quotes a Secret's annotation", () => {
    const secret = stored('Secret', 'key', { annotations: { copy: 'alias hunter2' } });
    expect(planAmong(secret, ruleOn('Secret', alias)).skips).toMatchObject([
      { message: 'the value (hidden) of the annotation "copy" is forbidden; change or remove it' },
    ]);
  });

  it('lets an object keep a forbidden key, but gain no other', () => {
    const rule = ruleOn('ConfigMap', snippets);
    const old = settings({}, { 'nginx/a-snippet': 'x' });
    expect(refusals(settings({ a: 'b' }, old.metadata.annotations), old, rule)).toEqual([]);
    expect(refusals(settings({}, { ...old.metadata.annotations, 'nginx/b-snippet': 'x' }), old, rule)).toEqual([
      'Forbidden',
    ]);
  });

  it('does not count a key that a policy removes', () => {
    const rule = ruleOn('ConfigMap', disabled, { removeAnnotations: ['inject'] });
    expect(reasonsOf(planAmong(settings({}, { inject: 'disabled' }), rule))).toEqual([]);
  });
});

describe('an immutable key', () => {
  const immutable = { labels: [{ key: 'cost', values: ['cc-*'], immutable: true, optional: true }] };
  const rule = ruleOn('ConfigMap', immutable);
  const setter = (cost: string) =>
    policy('MetadataPolicy', 'cost', { match: { kinds: ['ConfigMap'] }, labels: { cost } });

  it.each([
    [undefined, 'cc-1', []],
    ['cc-1', 'cc-1', []],
    ['cc-1', 'cc-2', ['Immutable']],
    ['cc-1', undefined, ['Immutable']],
    ['wrong', 'cc-1', []],
  ])('that goes from %s to %s gives %j', (from, to, reasons) => {
    expect(refusals(settings(to && { cost: to }), settings(from && { cost: from }), rule)).toEqual(reasons);
  });

  it("does not stop Chaperone's own change in a user's write, but does stop the user's", () => {
    const old = planAmong(settings(), setter('cc-1')).object;
    expect(refusals(old, old, rule, setter('cc-2'))).toEqual([]);
    expect(refusals(old, old, rule)).toEqual([]);
    const changed = { ...old, metadata: { ...old.metadata, labels: { cost: 'cc-3' } } };
    expect(refusals(changed, old, rule, setter('cc-1'))).toEqual(['Immutable']);
    expect(refusals(settings(), settings({ cost: 'cc-3' }), rule, setter('cc-1'))).toEqual(['Immutable']);
  });

  it('is judged on the template, where a rollback may change it', () => {
    const [old, next] = [webWith({ cost: 'cc-2' }), webWith({ cost: 'cc-1' })];
    const onPods = ruleOn('Pod', immutable);
    expect(refusals(next, old, onPods)).toEqual(['Immutable']);
    const revision = stored('ReplicaSet', 'web-a', { labels: { app: 'web' }, ...controlledBy(old) }, next.spec);
    expect(refusals(next, old, onPods, revision)).toEqual([]);
  });

  it('cannot be changed through what claims inherit, or by an expiry', () => {
    const passing = (spec: object) =>
      policy('ClusterInheritancePolicy', 'pass', { match: { kinds: ['StatefulSet'] }, ...spec });
    const dbWith = (metadata: object): any => {
      const db: any = workload('StatefulSet', 'db', metadata);
      return { ...db, spec: { ...db.spec, volumeClaimTemplates: [{ metadata: { name: 'data' } }] } };
    };
    const toClaims = passing({ to: ['PersistentVolumeClaim'], labels: [{ key: 'cost' }] });
    const [old, next] = ['cc-1', 'cc-2'].map((cost) => dbWith({ labels: { cost } }));
    expect(refusals(next, old, ruleOn('PersistentVolumeClaim', immutable), toClaims)).toEqual(['Immutable']);

    const expiring = dbWith({ annotations: { cost: 'cc-1', 'chaperone.dev/expires': 'cost=2999-01-01T00:00:00Z' } });
    const rules = [ruleOn('Pod', { annotations: immutable.labels }), passing({ annotations: [{ key: 'cost' }] })];
    expect(refusals(expiring, dbWith({ annotations: { cost: 'cc-1' } }), ...rules)).toEqual(['Immutable']);
    expect(refusals(expiring, expiring, ...rules)).toEqual([]);
  });

  it('gives a warning under Warn, and nothing for an exempt object', () => {
    const review = (require: object) =>
      reviewWrite(
        settings({ cost: 'cc-2' }),
        { ...ALICE, oldObject: settings({ cost: 'cc-1' }) },
        viewOf(ruleOn('ConfigMap', { ...immutable, ...require })),
      );
    expect(review({ action: 'Warn' })).toEqual({ faults: [], warnings: [expect.stringContaining('is immutable')] });
    expect(review({ exempt: [{ namespace: 'shop', name: 'settings', reason: 'moving' }] })).toEqual({
      faults: [],
      warnings: [],
    });
  });
});

describe('an exemption', () => {
  it('is, among many that name an object, the first of those that last longest', () => {
    const exempt = [
      ...Array.from({ length: 50 }, (_, index) => ({ namespace: '*', name: `*-t${index}-*`, reason: 'another' })),
      { namespace: 'shop', name: 'settings', reason: 'shorter', until: '2999-01-01T00:00:00Z' },
      { namespace: '*ho*', name: '*tti*', reason: 'first' },
      { namespace: 'shop', name: 'settings', reason: 'second' },
    ];
    const view = viewOf(ruleOn('ConfigMap', { labels: [{ key: 'cost' }], exempt }));
    expect(exemptionFor(view.policies.all[0] as any, settings(), view)?.reason).toBe('first');
  });

  const END = '2999-01-01T00:00:00Z';
  const ruleWith = (entry: object) =>
    ruleOn('Pod', {
      labels: [{ key: 'cost' }],
      exempt: [{ namespace: 'shop', name: 'web', reason: 'legacy', ...entry }],
    });
  const web = webWith({});
  const cluster = ['kube-system', 'shop'].map((name) => stored('Namespace', name));

  it.each<[object, boolean, string[]]>([
    [{}, true, []],
    [{ kind: 'Deployment', namespace: 's*', name: 'w*', until: END }, true, []],
    [{ kind: 'StatefulSet' }, false, ['ExemptionUnused']],
    [{ name: 'web-*' }, false, ['ExemptionUnused']],
    [{ namespace: 'gone' }, false, ['ExemptionUnused']],
    [{ namespace: undefined }, false, ['ExemptionUnused']],
    [{ until: '2020-01-01T00:00:00+02:00' }, false, ['ExemptionEnded']],
  ])('with %j holds: %s, and is reported as %j', (entry, holds, reported) => {
    const view = viewOf(ruleWith(entry), web, stored('ReplicaSet', 'web-a', controlledBy(web)), ...cluster);
    expect(refusals(web, undefined, ruleWith(entry))).toEqual(holds ? [] : ['MissingRequired']);
    expect(reasonsOf(planObject(web, view))).toEqual([holds ? 'Exempted' : 'MissingRequired']);
    expect(obstaclesOf(view.policies.all[0] as any, view).map(({ reason }) => reason)).toEqual(reported);
  });

  it('is not called unused for a custom workload, or for a namespace that the files do not have', () => {
    const reported = (entry: object, ...objects: any[]) => {
      const view = viewOf(ruleWith(entry), ...objects);
      return obstaclesOf(view.policies.all[0] as any, view);
    };
    expect(reported({}, workload('Rollout', 'web'), ...cluster)).toEqual([]);
    expect(reported({ namespace: 'other' }, web, cluster[1])).toEqual([]);
  });

  it("asks for a plan at its end, covers the workload's pods, and is explained", () => {
    const set = stored('ReplicaSet', 'web-a', controlledBy(web));
    const view = viewOf(ruleWith({ until: END }), web, set);
    expect(planObject(web, view)).toMatchObject({ requeueAt: Date.parse(END), judged: [{ isExempt: true }] });
    expect(planObject(stored('Pod', 'web-a-1', controlledBy(set)), view).skips).toEqual([]);
    expect(explanationOf(web, view).sections.find(({ field }) => field === 'requirements')?.lines).toEqual([
      `ClusterMetadataPolicy/rule: label "cost", required on its pods: exempt until ${END}: legacy`,
    ]);
    view.now = Date.parse(END);
    expect(reasonsOf(planObject(web, view))).toEqual(['MissingRequired']);
  });

  it("tells a namespace's policy nothing of another namespace", () => {
    const payroll = { ...web, metadata: { ...web.metadata, namespace: 'kube-system' } };
    const view = viewOf(
      policy('MetadataPolicy', 'probe', ruleWith({ namespace: 'kube-system' }).spec as object),
      payroll,
      ...cluster,
    );
    expect(obstaclesOf(view.policies.all[0] as any, view)).toMatchObject([{ reason: 'ExemptionUnused' }]);
  });

  it('cannot be granted by another policy', () => {
    const tenants = policy('MetadataPolicy', 'mine', ruleWith({}).spec as object);
    expect(refusals(web, undefined, ruleWith({ name: 'other' }), tenants)).toEqual(['MissingRequired']);
  });
});

describe('a policy', () => {
  const labelled = (rule: object, forbidden?: object) => ({
    labels: [{ key: 'a', ...rule }],
    forbid: forbidden && { labels: [forbidden] },
  });
  const reviewOf = (require: object, more?: object) => {
    const view = viewOf();
    return reviewPolicy(compilePolicy(ruleOn('ConfigMap', require, more), BEHAVIOURS, view.settings), view);
  };

  // prettier-ignore
  it.each<[string, object, object?]>([
    ['labels[0].pattern: cannot be set together with values', labelled({ pattern: 'a', values: ['a'] })],
    ['labels[0].pattern: is not valid RE2', labelled({ pattern: '(?=a)' })],
    ['labels[0].pattern: is too large', labelled({ pattern: '.{900}.{900}' })],
    ['labels[0].pattern: cannot both ignore case', labelled({ pattern: '(?i)[B-\\x{1E942}]' })],
    ['has 2001 characters in its patterns', labelled({ pattern: 'a'.repeat(2001) })],
    ['labels[0].key: may have a wildcard only with optional', labelled({ key: 'a*' })],
    ['labels[0].key: is also forbidden', labelled({}, { key: '*' })],
    ['labels[0].key: is also forbidden', labelled({ pattern: 'x' }, { key: 'a', pattern: 'x' })],
    ['labels[0].values: are all forbidden', labelled({ values: ['x1', 'x*'] }, { key: 'a', values: ['x*'] })],
    ['spec.labels.b: sets the label "b", which spec.require.forbid forbids', labelled({}, { key: 'b' }), { labels: { b: 'x' } }],
    ['spec.labelsFromNamespace[0]: sets the label "b"', labelled({}, { key: 'b' }), { labelsFromNamespace: ['b'] }],
    ['spec.labels.a: sets "x", which spec.require does not allow', labelled({ pattern: '^cc' }), { labels: { a: 'x' } }],
    ['key: is a record', { forbid: { annotations: [{ key: 'chaperone.dev/ledger' }] } }],
    ['exempt[0].reason: is required', { exempt: [{ name: 'web' }] }],
    ['exempt[0].until: must be a time', { exempt: [{ name: 'web', reason: 'x', until: '2027-04-01' }] }],
    ['exempt[0].name: must not have a slash', { exempt: [{ name: 'shop/web', reason: 'x' }] }],
    ['message: must be one line', { message: 'a\nb' }],
  ])('is refused with %s', (fault, require, more) => {
    expect(reviewOf(require, more).faults.map(formatFault)).toEqual([expect.stringContaining(fault)]);
  });

  it('may forbid some of the values that it requires, and default to a value that is not among them', () => {
    const require = labelled({ values: ['x*', 'y'] }, { key: 'a', values: ['x1', 'y'] });
    expect(reviewOf(require, { labels: { a: 'unassigned' } })).toEqual({ faults: [], warnings: [] });
  });
});
