import { describe, expect, it } from 'vitest';
import { Restorations } from '../../../src/admission/restorations.js';
import { withLedger } from '../../../src/engine/ledger/ledger.js';
import { readSlot, writeSlot } from '../../../src/engine/ledger/slot.js';
import { planObject } from '../../../src/engine/planning/plan.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { POD_TEMPLATE_LABELS } from '../../../src/model/workloads.js';
import { ALICE, controlledBy, policy, reasonsOf, stored, viewOf, workload } from '../../support/planning.js';

const team = policy('MetadataPolicy', 'team', { match: { kinds: ['ConfigMap'] }, labels: { team: 'a' } });
const mesh = policy('MetadataPolicy', 'mesh', {
  match: { kinds: ['Deployment'] },
  target: 'PodTemplate',
  labels: { mesh: 'on' },
});

describe('a writer that keeps undoing an edit', () => {
  const oldObject = stored('ConfigMap', 'a');

  it.each([
    ['an operator in a loop', 'operator', 100, true],
    ['a periodic resync', 'operator', 30_000, false],
    ['kubectl', 'kubectl-replace', 100, false],
  ])('is yielded to or not: %s', (_, fieldManager, gapMs, yields) => {
    let now = 0;
    const restorations = new Restorations(() => now);
    const request = { ...ALICE, oldObject, fieldManager };
    for (let count = 0; count < 8; count++, now += gapMs) restorations.record(request);
    expect(restorations.shouldYield(request)).toBe(yields);
    expect(restorations.shouldYield({ ...request, username: 'bob' })).toBe(false);
  });

  it('cannot use that to store a value for the reconciler to write', () => {
    const view = viewOf(team);
    const edited = planObject(oldObject, view).object;
    const forged = { at: 'label', key: 'tier', set: 'x', was: 'privileged', by: 'ClusterMetadataPolicy/gone' } as const;
    const sent = withLedger(writeSlot(edited, forged, 'x'), [forged]);
    const admitted = planWrite(sent, { ...ALICE, oldObject: edited, mustYield: true }, view).object;
    expect(planObject(admitted, view).object.metadata.labels).toEqual({ team: 'a', tier: 'x' });
  });
});

describe('a new workload with a ledger', () => {
  it.each([
    ['MetadataPolicy/shop/x', 'ours'],
    ['MetadataPolicy/sandbox/x', 'theirs'],
  ])('that names %s has the template label %s', (by, value) => {
    const edit = { at: 'template', path: POD_TEMPLATE_LABELS, key: 'tier', set: 'ours', was: 'theirs', by } as const;
    const restored = withLedger(writeSlot(workload('Deployment', 'web'), edit, 'ours'), [edit]);
    expect(readSlot(planWrite(restored, ALICE, viewOf()).object, edit)).toBe(value);
  });

  it('that its controller copied keeps its template', () => {
    const parent = withLedger(stored('Widget', 'w'), [
      { at: 'label', key: 'a', set: 'b', by: 'MetadataPolicy/shop/x' },
    ]);
    const child = workload('Deployment', 'web', { ...controlledBy(parent), annotations: parent.metadata.annotations });
    const plan = planWrite(child, ALICE, viewOf(mesh, parent));
    expect([plan.object, reasonsOf(plan)]).toEqual([child, ['CopiedLedger']]);
  });
});
