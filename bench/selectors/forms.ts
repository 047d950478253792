/** Ways to write a selector for the pods of one application. All select the same pods, so they must give the same answers. */
import type { StringMap } from '../../src/model/objects.js';
import type { LabelSelector, Requirement } from '../../src/model/selector.js';

export interface Selection {
  readonly selector: LabelSelector;
  /** Labels that the pods must have. */
  readonly labels: StringMap;
}

const NAME = 'app.kubernetes.io/name';
const TIER = { tier: 'web' };
const NEGATIONS: readonly Requirement[] = [
  { key: 'track', operator: 'NotIn', values: ['canary'] },
  { key: 'batch.kubernetes.io/job-name', operator: 'DoesNotExist' },
];

function named(app: string, others: readonly string[]): Requirement {
  return { key: NAME, operator: 'In', values: [app, ...others] };
}

export const FORMS = {
  matchLabels: (app) => ({ selector: { matchLabels: { [NAME]: app } }, labels: { [NAME]: app } }),
  In: (app) => ({ selector: { matchExpressions: [named(app, [`${app}-canary`])] }, labels: { [NAME]: app } }),
  Exists: (app) => ({
    selector: { matchExpressions: [{ key: `example.com/${app}`, operator: 'Exists' }] },
    labels: { [`example.com/${app}`]: 'true' },
  }),
  // Every selector has the same label, the same second value and the same negations.
  mixed: (app) => ({
    selector: { matchLabels: TIER, matchExpressions: [...NEGATIONS, named(app, ['legacy'])] },
    labels: { ...TIER, [NAME]: app },
  }),
} satisfies Record<string, (app: string) => Selection>;

export type Form = keyof typeof FORMS;
