/** Large objects that all differ, so that no cache can share their values. Each is made when it is asked for. */
import { policy } from '../../dev/control-plane/builders.js';
import type { KubeObject, ObjectMeta } from '../../src/model/objects.js';

export interface Size {
  readonly configMaps: number;
  readonly deployments: number;
}

export const NAMESPACE = 'shop';
/** These come first in their list, so that the large ones arrive when pages are at their longest. */
export const SMALL_CONFIG_MAPS = 400;
const PART_BYTES = 250 * 1024;
const KEY = 'example.com/report';

function metadataOf(name: string): ObjectMeta {
  return { name, namespace: NAMESPACE, uid: `uid-${name}`, resourceVersion: '1' };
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

/** Every object meets it, but a plan can tell that only from the value itself. */
export function requirement(): KubeObject {
  const require = { annotations: [{ key: KEY, values: ['flags-*', 'report-*', 'web-*'] }] };
  const object = policy('ClusterMetadataPolicy', 'reports', { match: { kinds: ['ConfigMap', 'Deployment'] }, require });
  return { ...object, metadata: { ...object.metadata, uid: 'uid-reports', generation: 1, resourceVersion: '2' } };
}

/** The object of this name, if it is a large one. */
export function largeObject(name: string): object | undefined {
  if (name.startsWith('web-')) return deployment(name);
  return name.startsWith('report-') ? largeConfigMap(name) : undefined;
}

function largeConfigMap(name: string): object {
  return { metadata: { ...metadataOf(name), annotations: largeAnnotations(name) } };
}

export function listingsOf({ configMaps, deployments }: Size): Map<string, (() => object)[]> {
  const many = (length: number, prefix: string, make: (name: string) => object): (() => object)[] =>
    Array.from({ length }, (_, index) => () => make(`${prefix}-${index}`));
  const small = many(SMALL_CONFIG_MAPS, 'flags', (name) => ({
    metadata: { ...metadataOf(name), annotations: { [KEY]: name } },
  }));
  return new Map([
    ['Namespace', [(): object => ({ metadata: { ...metadataOf(NAMESPACE), namespace: undefined } })]],
    ['ConfigMap', [...small, ...many(configMaps, 'report', largeConfigMap)]],
    ['Deployment', many(deployments, 'web', deployment)],
  ]);
}
