/** Large objects that all differ, so that no cache can share their values. Each is made when it is asked for. */
import { policy } from '../../dev/control-plane/builders.js';
import type { KubeObject, ObjectMeta } from '../../src/model/objects.js';
import { SHAPES, textsOf, type Bulk, type Shape } from './bulk.js';

export interface Size {
  readonly configMaps: number;
  readonly deployments: number;
  readonly bulky?: { readonly shape: Shape; readonly count: number };
}

export const NAMESPACE = 'shop';
/** These come first in their list, so that the large ones arrive when pages are at their longest. */
export const SMALL_CONFIG_MAPS = 400;
const PART_BYTES = 250 * 1024;
const KEY = 'example.com/report';
const JUDGED = { judged: 'yes' };

function metadataOf(name: string): ObjectMeta {
  return { name, namespace: NAMESPACE, uid: `uid-${name}`, resourceVersion: '1', labels: JUDGED };
}

function largeAnnotations(seed: string): Record<string, string> {
  return { [KEY]: seed.padEnd(PART_BYTES, '.') };
}

/** A quarter each in its annotations, its template's annotations, its volumes and its environment. */
function deployment(name: string): object {
  const entries = Array.from({ length: PART_BYTES / 100 }, (_, index) => `${name}-${index}`);
  const env = entries.map((each) => ({ name: each.padEnd(30, 'e'), value: each.padEnd(48, 'v') }));
  const volumes = entries.map((each) => ({ name: each.padEnd(30, 'v'), secret: { secretName: each.padEnd(32, 's') } }));
  const labels = { app: name };
  const template = {
    metadata: { labels, annotations: largeAnnotations(`pods of ${name}`) },
    spec: { containers: [{ name: 'app', image: 'registry.example.com/app:1', env }], volumes },
  };
  return {
    metadata: { ...metadataOf(name), annotations: largeAnnotations(name) },
    spec: { replicas: 1, selector: { matchLabels: labels }, template },
  };
}

/** Every object meets it, but a plan can tell that only from the label and the annotation themselves. */
export function requirement(): KubeObject {
  const require = { annotations: [{ key: KEY, values: ['flags-*', 'report-*', 'web-*', 'bulky-*'] }] };
  const match = { kinds: ['ConfigMap', 'Deployment', 'PodDisruptionBudget'], selector: { matchLabels: JUDGED } };
  const object = policy('ClusterMetadataPolicy', 'reports', { match, require });
  return { ...object, metadata: { ...object.metadata, uid: 'uid-reports', generation: 1, resourceVersion: '2' } };
}

function largeConfigMap(name: string): object {
  return { metadata: { ...metadataOf(name), annotations: largeAnnotations(name) } };
}

/** The label and the annotation that the policy reads come after the bulk. */
function bulkyObject(name: string, { metadata, spec }: Bulk): object {
  const labels = { ...(metadata?.labels as object), ...JUDGED };
  const annotations = { ...(metadata?.annotations as object), [KEY]: name };
  return { metadata: { ...metadataOf(name), ...metadata, labels, annotations }, spec };
}

/** What makes each object, by kind and name. */
export function listingsOf({ configMaps, deployments, bulky }: Size): Map<string, Map<string, () => object>> {
  const listings = new Map<string, Map<string, () => object>>();
  const add = (kind: string, name: string, make: (name: string) => object): void =>
    void listings.set(
      kind,
      (listings.get(kind) ?? new Map<string, () => object>()).set(name, () => make(name)),
    );
  const small = (name: string): object => ({ metadata: { ...metadataOf(name), annotations: { [KEY]: name } } });

  add('Namespace', NAMESPACE, (name) => ({ metadata: { ...metadataOf(name), namespace: undefined } }));
  for (let index = 0; index < SMALL_CONFIG_MAPS; index++) add('ConfigMap', `flags-${index}`, small);
  for (let index = 0; index < configMaps; index++) add('ConfigMap', `report-${index}`, largeConfigMap);
  for (let index = 0; index < deployments; index++) add('Deployment', `web-${index}`, deployment);
  const forms = bulky ? SHAPES[bulky.shape].forms : [];
  for (const [first, form] of forms.entries()) {
    const { kind } = form(textsOf(first));
    for (let index = first; index < (bulky?.count ?? 0); index += forms.length)
      add(kind, `bulky-${index}`, (name) => bulkyObject(name, form(textsOf(index))));
  }
  return listings;
}
