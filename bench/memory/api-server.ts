/** As much of an API server as Chaperone needs to lead a cluster that only it changes. Its argument is a `Size` as JSON. */
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { LOOPBACK } from '../../dev/control-plane/ports.js';
import { DEFAULT_NAMESPACE } from '../../src/model/names.js';
import type { KubeObject } from '../../src/model/objects.js';
import { webhookConfiguration } from '../webhook-configurations.js';
import { clusterOf, policies, type Size } from './cluster.js';
import { discovery, RESOURCES } from './discovery.js';
import { WrittenObjects } from './written-objects.js';

/** The answer to `GET /report`. */
export interface Report {
  readonly policies: Pick<KubeObject, 'kind' | 'status'>[];
  /** Of objects, in a backfill. */
  readonly writes: number;
  /** Requests for anything but lists, watches, the Lease, Events and the status of policies. */
  readonly unexpected: string[];
  readonly longestLeaseGapMs: number;
  /** Lists that have begun, and that no watch has followed yet. */
  readonly listsUnderWay: number;
}

const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/([^/]+))?$/;

const size = JSON.parse(process.argv[2] ?? '') as Size;
const listings = clusterOf(size);
const allPolicies = policies(size);
const objects = new WrittenObjects();
if (size.backfill) objects.add(listings);
for (const policy of allPolicies) {
  const {
    kind,
    metadata: { name = '' },
  } = policy;
  objects.write(kind, name, policy);
  listings.set(kind, [...(listings.get(kind) ?? []), () => JSON.stringify(objects.get(kind, name))]);
}
const watches = new Map<ServerResponse, string>();
const unexpected: string[] = [];
const renewals: number[] = [];
const listing = new Set<string>();
let lease: unknown;
let writes = 0;

function report(): Report {
  const gaps = renewals.map((at, index) => (renewals[index + 1] ?? performance.now()) - at);
  return {
    policies: allPolicies.map(({ kind, metadata }) => ({
      kind,
      status: objects.get(kind, metadata.name ?? '')?.status,
    })),
    writes,
    unexpected,
    listsUnderWay: listing.size,
    longestLeaseGapMs: Math.max(0, ...gaps),
  };
}

function page(kind: string, query: URLSearchParams): string {
  const all = listings.get(kind) ?? [];
  if (all.length > 0) listing.add(kind);
  const start = Number(query.get('continue'));
  const end = start + Number(query.get('limit') ?? all.length);
  const metadata = JSON.stringify({ resourceVersion: '1', continue: end < all.length ? String(end) : undefined });
  const items = all.slice(start, end).map((item) => item());
  return `{"metadata":${metadata},"items":[${items.join()}]}`;
}

function write(kind: string, name: string, body: KubeObject): KubeObject {
  const type = objects.get(kind, name) ? 'MODIFIED' : 'ADDED';
  const object = objects.write(kind, name, body);
  for (const [watch, watched] of watches) if (watched === kind) watch.write(`${JSON.stringify({ type, object })}\n`);
  return object;
}

async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const send = (body: unknown, status = 200): unknown => response.writeHead(status).end(JSON.stringify(body));
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://server');
  if (pathname === '/report') return send(report());
  if (pathname === '/api' || pathname === '/apis') return send(discovery(pathname === '/api'));

  const [, plural, name, subresource] = PATH.exec(pathname) ?? [];
  const kind = RESOURCES.find((resource) => resource.plural === plural)?.kind ?? '';
  if (request.method === 'GET') {
    // A replica looks for the pods of an old release in its own namespace, where this cluster has none.
    if (pathname === `/api/v1/namespaces/${DEFAULT_NAMESPACE}/pods`)
      return searchParams.has('watch')
        ? response.flushHeaders()
        : send({ metadata: { resourceVersion: '1' }, items: [] });
    if (searchParams.has('watch')) {
      listing.delete(kind);
      watches.set(response, kind);
      return response.on('close', () => watches.delete(response)).flushHeaders();
    }
    const configuration = webhookConfiguration(plural, name);
    if (configuration) return send(configuration);
    if (name === undefined) return response.end(page(kind, searchParams));
    if (kind === 'Lease') return send(lease ?? {}, lease ? 200 : 404);
    if (size.backfill) return send(objects.get(kind, name) ?? {}, objects.get(kind, name) ? 200 : 404);
  } else if (request.method !== 'DELETE') {
    const body = (await json(request)) as KubeObject;
    if (name !== undefined && subresource === 'status') return send(write(kind, name, body));
    if (plural === 'events') return send({ ...body, metadata: {} });
    if (plural === 'selfsubjectreviews') return send({ status: { userInfo: { username: 'chaperone' } } });
    if (kind === 'Lease') {
      renewals.push(performance.now());
      return send((lease = body));
    }
    if (size.backfill) {
      writes++;
      return send(write(kind, name ?? body.metadata.name ?? '', body));
    }
  }
  unexpected.push(`${request.method} ${pathname}`);
  return send({}, 403);
}

const server = createServer((request, response) => void handle(request, response).catch(() => response.destroy()));
server.listen(0, LOOPBACK, () => console.log(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`));
