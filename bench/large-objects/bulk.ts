/** Objects of about 250 KB whose bulk is in the parts that plans read. They all differ, and no text in them compresses. */
import { createHash } from 'node:crypto';
import type { JsonMap } from '../../src/model/json.js';

export interface Bulk {
  readonly kind: string;
  readonly metadata?: JsonMap;
  readonly spec?: JsonMap;
}

type Texts = (length: number) => string;
type Form = (text: Texts) => Bulk;

const BYTES = 250_000;

/** Gives texts of any length. The same seed gives the same texts, so an object reads as it was listed. */
export function textsOf(seed: number): Texts {
  const all = createHash('shake128', { outputLength: BYTES / 2 })
    .update(String(seed))
    .digest('hex');
  let used = 0;
  return (length) => all.slice(used, (used += length));
}

const many = <T>(bytesEach: number, make: () => T): T[] => Array.from({ length: BYTES / bytesEach }, make);
const shortValues = (text: Texts): JsonMap => Object.fromEntries(many(50, () => [text(20), text(24)]));
const owner = (text: Texts): JsonMap => ({ apiVersion: 'v1', kind: 'ConfigMap', name: text(28), uid: text(36) });
const configMap = (metadata: JsonMap): Bulk => ({ kind: 'ConfigMap', metadata });
const budget = (selector: JsonMap): Bulk => ({ kind: 'PodDisruptionBudget', spec: { maxUnavailable: 1, selector } });

function deployment(labels: JsonMap, selector: JsonMap): Bulk {
  return { kind: 'Deployment', spec: { replicas: 1, selector, template: { metadata: { labels } } } };
}

function longList(operator: string, text: Texts): JsonMap {
  return { matchExpressions: [{ key: 'app', operator, values: many(25, () => text(22)) }] };
}

/** The objects of one cluster take turns among the forms of its shape. */
export const SHAPES = {
  'own-annotations': {
    label: 'a chaperone.dev/ annotation',
    forms: [(text) => configMap({ annotations: { 'chaperone.dev/note': text(BYTES) } })],
  },
  'short-values': {
    label: 'short labels, annotations, owners or finalizers',
    forms: [
      (text) => configMap({ labels: shortValues(text) }),
      (text) => configMap({ annotations: shortValues(text) }),
      (text) => configMap({ ownerReferences: many(125, () => owner(text)) }),
      (text) => configMap({ finalizers: many(40, () => `example.com/${text(24)}`) }),
      (text) => deployment({ app: 'web', ...shortValues(text) }, { matchLabels: { app: 'web' } }),
    ],
  },
  selectors: {
    label: 'a selector',
    forms: [
      (text) => budget({ matchLabels: shortValues(text) }),
      (text) => budget(longList('In', text)),
      (text) => deployment({ app: 'web' }, longList('NotIn', text)),
    ],
  },
} satisfies Record<string, { label: string; forms: Form[] }>;

export type Shape = keyof typeof SHAPES;
