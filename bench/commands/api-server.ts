/** Answers gets and lists, and counts them at `/requests`. Its argument is a `Shape` as JSON. */
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from '../../dev/control-plane/ports.js';
import { addTo } from '../../src/model/multimap.js';
import type { ApiResource } from '../../src/model/objects.js';
import { discovery, RESOURCES } from '../memory/discovery.js';
import { clusterOf, type Shape, type Stored } from './cluster.js';

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/([^/]+)(?=\/))?\/([^/]+)(?:\/([^/]+))?$/;

const shape = JSON.parse(process.argv[2] ?? '') as Shape;
const custom = Array.from({ length: shape.customKinds ?? 0 }, (_, index): ApiResource => {
  return { group: `g${index}.example.com`, version: 'v1', kind: 'Widget', plural: 'widgets', namespaced: true };
});
const resources = [...RESOURCES, ...custom];

/** By `plural/namespace/name`, where an empty part stands for all. */
const answers = new Map<string, Stored[]>();
for (const [kind, objects] of clusterOf(shape)) {
  const plural = RESOURCES.find((resource) => resource.kind === kind)?.plural;
  for (const stored of objects) {
    const { namespace = '', name } = stored;
    for (const key of new Set(['/', `${namespace}/`, `${namespace}/${name}`]))
      addTo(answers, `${plural}/${key}`, stored);
  }
}

function textOf({ name, uid, object }: Stored, isBrief: boolean): string {
  const metadata = { ...object.metadata, name, uid, resourceVersion: '1' };
  return JSON.stringify(isBrief ? { metadata } : { ...object, metadata });
}

let requests = 0;

function answer({ pathname, searchParams }: URL, isBrief: boolean): string | undefined {
  if (pathname === '/requests') return String(requests);
  requests++;
  if (pathname === '/api' || pathname === '/apis') return JSON.stringify(discovery(pathname === '/api', resources));
  if (pathname === '/apis/chaperone.dev/v1alpha1') return '{}';
  const [, namespace = '', plural, name = ''] = PATH.exec(pathname) ?? [];
  if (plural === undefined) return undefined;
  const all = answers.get(`${plural}/${namespace}/${name}`) ?? [];
  if (name !== '') return all[0] && textOf(all[0], isBrief);
  const start = Number(searchParams.get('continue'));
  const end = start + Number(searchParams.get('limit') ?? all.length);
  const metadata = end < all.length ? { continue: String(end), remainingItemCount: all.length - end } : {};
  const items = all.slice(start, end).map((stored) => textOf(stored, isBrief));
  return `{"metadata":${JSON.stringify(metadata)},"items":[${items.join()}]}`;
}

const server = createServer(({ url = '', headers }, response) => {
  const text = answer(new URL(url, 'http://server'), headers.accept?.includes('PartialObjectMetadata') === true);
  response.writeHead(text === undefined ? 404 : 200).end(text ?? '{}');
});
server.listen(0, LOOPBACK, () => console.log(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`));
