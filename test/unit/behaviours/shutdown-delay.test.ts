import { describe, expect, it } from 'vitest';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { unlisted } from '../../../src/engine/contract/view.js';
import { auditsOf } from '../../../src/engine/planning/audit.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { reviewWrite } from '../../../src/engine/planning/review.js';
import { compilePolicy } from '../../../src/engine/policies/compile.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { ALICE, controlledBy, planAmong, policy, reasonsOf, stored, viewOf, workload } from '../../support/planning.js';

const RECORD = 'chaperone.dev/shutdown-delayed';
const kinds = ['Deployment', 'StatefulSet', 'Widget.example.com'];
const ruleWith = (spec: object = {}, name = 'delay') =>
  policy('ClusterDisruptionPolicy', name, { match: { kinds }, shutdownDelay: '5s', ...spec });
const rule = ruleWith();
const web = workload('Deployment', 'web');
const set = stored('ReplicaSet', 'web-abc', controlledBy(web));
const annotated = (value: string) =>
  workload('Deployment', 'web', { annotations: { 'chaperone.dev/shutdown-delay': value } });
const podOf = (owner: any, spec: object = {}, name = 'web-1'): any => {
  const metadata = { labels: { app: 'web' }, creationTimestamp: '2026-01-01T00:00:00Z', ...controlledBy(owner) };
  return stored('Pod', name, metadata, { containers: [{ name: 'app' }], ...spec });
};
const admit = (pod: any, ...objects: any[]): any => planWrite(pod, ALICE, viewOf(rule, web, set, ...objects)).object;
const sleepOf = (pod: any) => pod.spec.containers[0].lifecycle?.preStop?.sleep?.seconds;

describe("a new pod's shutdown delay", () => {
  it.each<[string, any[], number | undefined]>([
    ['the policy', [], 5],
    ["the workload's annotation", [annotated('1m30s')], 90],
    ['an opt-out', [annotated('0s')], undefined],
    ['an annotation that is not valid', [annotated('6m')], 5],
    ['a policy of higher priority', [ruleWith({ shutdownDelay: '9s', priority: 1 }, 'first')], 9],
    ['such a policy with no delay', [ruleWith({ shutdownDelay: undefined, priority: 1 }, 'first')], 5],
    ['an audited policy', [ruleWith({ mode: 'Audit' })], undefined],
    ['a paused policy', [ruleWith({ mode: 'Paused' })], undefined],
    ['an annotation with no policy', [ruleWith({ shutdownDelay: undefined }), annotated('9s')], undefined],
    ['a policy for other names', [ruleWith({ match: { kinds, names: ['db'] } })], undefined],
  ])('under %s', (_, objects, seconds) => {
    const pod = admit(podOf(set), ...objects);
    expect(sleepOf(pod)).toBe(seconds);
    expect(pod.spec.terminationGracePeriodSeconds).toBe(seconds && 30 + seconds);
    expect(pod.metadata.annotations?.[RECORD] !== undefined).toBe(seconds !== undefined);
  });

  it("reaches through an operator's StatefulSet, but not through its Job", () => {
    const widget = workload('Widget', 'widget');
    const only = ruleWith({ match: { kinds: ['Widget.example.com'] } });
    const [db, job] = ['StatefulSet', 'Job'].map((kind) => stored(kind, 'db', controlledBy(widget)));
    expect(sleepOf(admit(podOf(db), only, widget, db))).toBe(5);
    expect(sleepOf(admit(podOf(job), only, widget, job))).toBeUndefined();
    expect(sleepOf(admit(podOf(widget, { restartPolicy: 'Never' }), only, widget))).toBeUndefined();
  });

  it('leaves a grace period of 0 to a pod that its replacement would wait for', () => {
    const db = workload('StatefulSet', 'db');
    const atOnce = { terminationGracePeriodSeconds: 0 };
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    expect(admit(podOf(set, atOnce)).spec.terminationGracePeriodSeconds).toBe(5);
    const recreated = { ...web, spec: { ...(web.spec as object), strategy: { type: 'Recreate' } } };
    expect(sleepOf(admit(podOf(set, atOnce), recreated))).toBeUndefined();
    for (const pod of [podOf(db, atOnce), podOf(set, { ...atOnce, volumes })]) expect(admit(pod, db)).toEqual(pod);
  });

  it('is the same after a second call, and follows the policy on a restored pod', () => {
    const once = admit(podOf(set, { terminationGracePeriodSeconds: 10 }));
    expect(admit(once)).toEqual(once);
    expect(admit(once, annotated('8s')).spec).toMatchObject({ terminationGracePeriodSeconds: 18 });
    expect(admit(once, annotated('0s')).spec).toEqual(podOf(set, { terminationGracePeriodSeconds: 10 }).spec);
  });

  it.each(['junk', '{"by":"x","seconds":5,"gracePeriodSeconds":35,"containers":["app"]}'])(
    'does not believe the record %s on a pod with no sleep',
    (record) => {
      const pod = podOf(set);
      pod.metadata.annotations = { [RECORD]: record };
      expect(admit(pod)).toEqual(admit(podOf(set)));
    },
  );

  it('is left out if its record would pass the limit on annotations', () => {
    const pod = podOf(set);
    pod.metadata.annotations = { large: 'x'.repeat(256 * 1024 - 10) };
    expect(admit(pod)).toEqual(pod);
  });

  it('is never added to a stored pod', () => {
    const pod = podOf(set);
    expect(planAmong(pod, rule, web, set).object).toBe(pod);
    expect(planWrite(pod, { ...ALICE, oldObject: pod }, viewOf(rule, web, set)).object).toEqual(pod);
  });
});

describe('the running pods that lack the delay', () => {
  const lacking = (plan: any) => plan.skips.find(({ newPods }: any) => newPods)?.newPods.lacking ?? 0;
  const stranger = stored('ReplicaSet', 'other');
  const pods = [
    podOf(set, {}, 'old'),
    admit(podOf(set, {}, 'shorter'), annotated('2s')),
    admit(podOf(set, {}, 'longer'), annotated('9s')),
    podOf(set, { containers: [{ name: 'app', lifecycle: { preStop: { exec: {} } } }] }, 'own'),
    { ...podOf(set, {}, 'evicted'), status: { phase: 'Failed' } },
    podOf(stranger, {}, 'stranger'),
  ];

  it("are the workload's own, with no delay or a shorter one", () => {
    expect(lacking(planAmong(web, rule, web, set, stranger, ...pods))).toBe(2);
  });

  it('are named among what an audited policy would change', () => {
    const view = viewOf(ruleWith({ mode: 'Audit' }), web, set, stranger, ...pods);
    const [audit] = auditsOf(planObject(web, view), view);
    expect(audit?.wouldChange).toContain('give each new pod a shutdown delay of 5s; 2 running pods do not have it yet');
  });

  it("are found through the StatefulSet of an operator's resource that has no selector", () => {
    const herd = stored('Widget', 'herd', {}, { replicas: 2 });
    const only = ruleWith({ match: { kinds: ['Widget.example.com'] } });
    const inner = workload('StatefulSet', 'web', controlledBy(herd));
    const both = [podOf(inner, {}, 'old'), admit(podOf(inner, {}, 'new'), only, herd, inner)];
    expect(lacking(planAmong(herd, only, herd, inner, ...both))).toBe(1);
    const optedOut = {
      ...inner,
      metadata: { ...inner.metadata, annotations: { 'chaperone.dev/shutdown-delay': '0s' } },
    };
    expect(lacking(planAmong(herd, only, herd, optedOut, ...both))).toBe(0);
  });

  it('are all of them while pods cannot be read', () => {
    const view = viewOf(rule, web, set);
    const find = view.find.bind(view);
    view.find = (query) => (query.kind === 'Pod' ? unlisted('Pod') : find(query));
    expect(lacking(planObject(web, view))).toBe(3);
  });

  it('are none for a workload that opts out, which gets a reason', () => {
    const plan = planAmong(annotated('0s'), rule, annotated('0s'), set, ...pods.slice(0, 1));
    expect([lacking(plan), reasonsOf(plan)]).toEqual([0, ['ShutdownDelaySkipped']]);
  });
});

describe('the length of a delay', () => {
  it.each([
    ['1s', true],
    ['5m', true],
    ['0s', false],
    ['301s', false],
    ['500ms', false],
    ['5', false],
    ['', false],
  ])('%j is valid: %s', (text, isValid) => {
    expect(compilePolicy(ruleWith({ shutdownDelay: text }), BEHAVIOURS, settingsFrom()).valid).toBe(isValid);
    expect(reviewWrite(annotated(text), ALICE, viewOf(rule)).faults.length === 0).toBe(isValid || text === '0s');
  });
});
