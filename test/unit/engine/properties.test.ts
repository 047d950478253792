import fc from 'fast-check';
import fastJsonPatch from 'fast-json-patch';
import { describe, expect, it } from 'vitest';
import { readLedger } from '../../../src/engine/ledger/ledger.js';
import { writeSlot } from '../../../src/engine/ledger/slot.js';
import { jsonPatch, mergePatch } from '../../../src/engine/planning/patch.js';
import { planObject, type Plan } from '../../../src/engine/planning/plan.js';
import { hasDefaultedLabels } from '../../../src/engine/updates/job-labels.js';
import { planWrite } from '../../../src/engine/updates/plan-write.js';
import { isEmpty, isMap, own, withKey, withValueAt } from '../../../src/model/json.js';
import type { KubeObject } from '../../../src/model/objects.js';
import { ALICE, planAmong, reasonsOf, viewOf } from '../../support/planning.js';
import { scenario, type Scenario } from './scenarios.js';

const RUNS = { seed: 20260101, numRuns: 1000 };

function situationOf({ subject, surroundings, policies, earlier, userEdit }: Scenario) {
  const view = viewOf(...surroundings, ...policies);
  return {
    view,
    /** With the edits of other policies, some of which share a name with those in force now. */
    aged: planAmong(subject, ...surroundings, ...earlier).object,
    settled: planObject(subject, view).object,
    edit: (object: KubeObject) => writeSlot(object, { at: 'label', key: userEdit.key }, userEdit.value),
  };
}

function holds(title: string, check: (given: Scenario & ReturnType<typeof situationOf>) => void): void {
  it(title, () => {
    fc.assert(
      fc.property(scenario, (given) => {
        check({ ...given, ...situationOf(given) });
      }),
      RUNS,
    );
  });
}

function merged(target: unknown, patch: unknown): unknown {
  if (!isMap(patch)) return patch ?? undefined;
  return Object.entries(patch).reduce(
    (result, [key, value]) => withKey(result, key, merged(own(result, key), value)),
    isMap(target) ? target : {},
  );
}

function outcomeOf({ object, changes, companions, skips, matched }: Plan): string {
  return JSON.stringify({ object, changes, companions, skips, matched });
}

describe('for any object and any policies', () => {
  holds('the JSONPatch gives the planned object, and planning leaves its input alone', ({ aged, view }) => {
    const before = JSON.stringify(aged);
    const { object } = planObject(aged, view);
    const patch = jsonPatch(aged, object);
    expect(JSON.stringify(fastJsonPatch.applyPatch(JSON.parse(before), patch).newDocument, sorted)).toBe(
      JSON.stringify(object, sorted),
    );
    expect(JSON.stringify(aged)).toBe(before);
  });

  holds('the merge patch gives the planned object', ({ aged, view }) => {
    const { object } = planObject(aged, view);
    const result = merged(aged, mergePatch(aged, object)) as KubeObject;
    const asStored = isEmpty(result.metadata.annotations)
      ? withValueAt(result, ['metadata', 'annotations'], undefined)
      : result;
    expect(jsonPatch(asStored, object)).toEqual([]);
  });

  holds('a second plan is empty, and the ledger reads back', ({ aged, edit, view }) => {
    const { object, edits } = planObject(edit(aged), view);
    expect(planObject(object, view).object).toBe(object);
    expect(readLedger(object).edits).toHaveLength(edits.length);
  });

  holds('removing every policy undoes every edit', ({ subject, surroundings, aged, view }) => {
    const undone = planAmong(planObject(aged, view).object, ...surroundings).object;
    expect(jsonPatch(undone, planAmong(subject, ...surroundings).object)).toEqual([]);
  });

  holds('the order of policies does not matter', ({ aged, surroundings, policies, view }) => {
    expect(outcomeOf(planAmong(aged, ...surroundings, ...policies.toReversed()))).toBe(
      outcomeOf(planObject(aged, view)),
    );
  });

  holds('the index leaves out no policy that matters', ({ aged, view }) => {
    expect(outcomeOf(planObject(aged, view))).toBe(outcomeOf(planObject(aged, view, { exhaustive: true })));
  });

  holds('pausing every policy changes nothing', ({ settled, surroundings, policies }) => {
    const paused = policies.map((policy) => withValueAt(policy, ['spec', 'mode'], 'Paused'));
    expect(jsonPatch(settled, planAmong(settled, ...surroundings, ...paused).object)).toEqual([]);
  });

  holds('what admission creates needs no second pass and no reconciling', ({ subject, view }) => {
    const { object } = planWrite(subject, ALICE, view);
    expect(jsonPatch(object, planWrite(object, ALICE, view).object)).toEqual([]);
    // A Job with no labels of its own must keep its defaulted ones, so its metadata is left to the reconciler.
    if (hasDefaultedLabels(subject)) return;
    expect(jsonPatch(object, planObject(subject, view, { creating: true }).object)).toEqual([]);
    expect(planObject(object, view).object).toBe(object);
  });

  holds('admission is stable when an export is created again', ({ aged, view }) => {
    const { object } = planWrite(aged, ALICE, view);
    expect(jsonPatch(object, planWrite(object, ALICE, view).object)).toEqual([]);
  });

  holds('admission of an update agrees with the reconciler, owners apart', ({ settled, edit, view }) => {
    const admitted = planWrite(edit(settled), { ...ALICE, oldObject: settled }, view);
    const entries = ({ edits }: Plan) => new Set(edits.filter(({ at }) => at !== 'owner'));
    expect(entries(admitted)).toEqual(entries(planObject(edit(settled), view)));
  });

  holds('a reinvoked update is empty', ({ subject, settled, aged, edit, view }) => {
    for (const oldObject of [subject, settled, aged]) {
      const request = { ...ALICE, oldObject };
      const { object } = planWrite(edit(oldObject), request, view);
      expect(jsonPatch(object, planWrite(object, request, view).object)).toEqual([]);
    }
  });

  holds('a replacement that knows nothing of our edits keeps them', ({ subject, settled, view }) => {
    expect(jsonPatch(planWrite(subject, { ...ALICE, oldObject: settled }, view).object, settled)).toEqual([]);
  });
});

function sorted(_key: string, value: unknown): unknown {
  return isMap(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

it('the scenarios are valid, and reach every kind of policy, edit and conflict', () => {
  const seen = fc.sample(scenario, RUNS).flatMap((given) => {
    const { aged, view } = situationOf(given);
    expect(view.policies.all.filter(({ valid }) => !valid)).toEqual([]);
    const plan = planObject(aged, view);
    return [
      ...plan.edits.flatMap(({ at, by, was, made }) => [at, by.split('/')[0], was && 'overwritten', made && 'made']),
      ...plan.changes.map(({ undoes }) => undoes && 'undone'),
      ...plan.companions.map(() => 'companion'),
      ...reasonsOf(plan),
    ];
  });
  const expected = [
    ...['label', 'annotation', 'template', 'owner', 'overwritten', 'made', 'undone', 'companion'],
    ...['MetadataPolicy', 'ClusterMetadataPolicy', 'ClusterInheritancePolicy', 'NodePoolLabelSet'],
    ...['ClusterDisruptionPolicy', 'OwnershipClaim', 'chaperone.dev'],
    ...['Outranked', 'KeptExisting', 'SelectedLabel', 'HasController', 'ImmutableTemplate', 'OwnerNotFound'],
  ];
  expect(expected.filter((wanted) => seen.filter((item) => item === wanted).length < 10)).toEqual([]);
});
