import { describe, expect, it } from 'vitest';
import { reviewWrite } from '../../../src/engine/planning/review.js';
import type { ObjectMeta } from '../../../src/model/objects.js';
import { TRANSLATIONS } from '../../support/peer-translations.js';
import { ALICE, policy, stored, viewOf } from '../../support/planning.js';

describe("our translations of Kyverno's samples", () => {
  it.each(Object.entries(TRANSLATIONS))('%s', (_name, { match, require, before, passes, refused }) => {
    const rule = policy('ClusterMetadataPolicy', 'sample', { match, require: { ...require, action: 'Deny' } });
    const view = viewOf(rule, stored('Namespace', 'shop'));
    const objectWith = (metadata: ObjectMeta) => stored(match.kinds[0], 'web', metadata);
    const request = { ...ALICE, ...(before && { oldObject: objectWith(before) }) };
    const isRefused = (metadata: ObjectMeta) => reviewWrite(objectWith(metadata), request, view).faults.length > 0;
    expect([...passes, ...refused].filter(isRefused)).toEqual(refused);
  });
});
