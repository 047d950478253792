import { describe, expect, it } from 'vitest';
import { BEHAVIOURS } from '../../../src/behaviours/index.js';
import { holdEviction } from '../../../src/behaviours/surge/eviction.js';
import { withController, withNote } from '../../../src/behaviours/surge/note.js';
import type { EvictionHold } from '../../../src/engine/contract/subject.js';
import { unlisted } from '../../../src/engine/contract/view.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { controllerOf } from '../../../src/model/objects.js';
import { settingsFrom } from '../../../src/model/settings.js';
import { StaticView } from '../../../src/views/static-view.js';
import { controlledBy, policy, reasonsOf, stored, viewOf, workload } from '../../support/planning.js';

const rule = policy('ClusterDisruptionPolicy', 'surge', { match: { kinds: ['Deployment'] }, surge: {} });
const web = workload('Deployment', 'web', {}, 1);
const labels = { app: 'web', 'pod-template-hash': 'abc' };
const set = stored('ReplicaSet', 'web-abc', { labels, ...controlledBy(web) });
const status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const pod = { ...stored('Pod', 'web-1', { labels, ...controlledBy(set) }), status };
const eviction = { namespace: 'shop', name: 'web-1' };

function noted() {
  const hold = holdEviction(eviction, viewOf(rule, web, set, pod));
  return withController((hold as EvictionHold).write!.after, 'Deployment', web.metadata);
}

describe('a surge that is under way', () => {
  it('holds the eviction when the other pods cannot be listed, until its deadline', () => {
    const view = viewOf(rule, web, set, noted());
    const find = view.find.bind(view);
    Object.assign(view, { find: (query: any) => (query.name ? find(query) : unlisted('Pod')) });
    expect(holdEviction(eviction, view)).toHaveProperty('message');
    view.now += 601_000;
    expect(holdEviction(eviction, view)).toBeUndefined();
  });

  it('is reversed when its namespace comes to be excluded', () => {
    const released = noted();
    const view = new StaticView([rule, web, set, released], BEHAVIOURS, settingsFrom({ excludeNamespace: ['shop'] }));
    expect(controllerOf(planObject(released, view).object)?.kind).toBe('ReplicaSet');
  });
});

describe('a pod whose controller is a Deployment, with no note', () => {
  const released = withNote(noted(), undefined);

  it('is handed back only under a surge policy', () => {
    expect(controllerOf(planObject(released, viewOf(rule, web, set)).object)?.kind).toBe('ReplicaSet');
    expect(planObject(released, viewOf(web, set)).object).toBe(released);
  });

  it('is reported when its ReplicaSet is gone', () => {
    expect(reasonsOf(planObject(released, viewOf(rule, web)))).toEqual(['ReleasedPod']);
  });
});
