/** As much of an API server as Chaperone needs to lead a cluster of large objects. Its argument is a `Size` as JSON. */
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { LOOPBACK } from '../../dev/control-plane/ports.js';
import { BEHAVIOURS } from '../../src/behaviours/index.js';
import { policyKindsOf } from '../../src/engine/policies/registry.js';
import { BUILT_IN_RESOURCES } from '../../src/model/kinds.js';
import type { KubeObject } from '../../src/model/objects.js';
import { webhookConfiguration } from '../webhook-configurations.js';
import { listingsOf, requirement, type Size } from './objects.js';

/** The answer to `GET /report`. */
export interface Report {
  /** Requests for anything but reads, the Lease, the policy's status and Normal Events. */
  readonly unexpected: string[];
  /** The kinds whose list a watch has followed. */
  readonly watched: string[];
  readonly pages: number;
  /** Reads of one large object. */
  readonly reads: number;
  readonly status?: unknown;
}

const RESOURCES = [...BUILT_IN_RESOURCES, ...policyKindsOf(BEHAVIOURS)];
const PATH = /^\/(?:api|apis\/[^/]+)\/[^/]+(?:\/namespaces\/[^/]+(?=\/))?\/([^/]+)(?:\/([^/]+))?(?:\/status)?$/;

const listings = listingsOf(JSON.parse(process.argv[2] ?? '') as Size);
const report = { unexpected: [] as string[], watched: [] as string[], pages: 0, reads: 0 };
const watches = new Map<string, ServerResponse>();
let policy = requirement();
let lease: unknown;

function discovery(isCore: boolean): object {
  const served = RESOURCES.filter(({ group }) => (group === '') === isCore);
  const items = served.map(({ group, version, kind, plural, namespaced }) => {
    const resource = { resource: plural, responseKind: { kind }, scope: namespaced ? 'Namespaced' : 'Cluster' };
    return { metadata: { name: group }, versions: [{ version, resources: [resource] }] };
  });
  return { items };
}

/** One item at a time, as kube-apiserver has encoded lists since 1.33. */
function* page(kind: string, query: URLSearchParams): Generator<string> {
  const all = [...(listings.get(kind)?.values() ?? [])];
  if (all.length > 0) report.pages++;
  const start = Number(query.get('continue'));
  const end = start + Number(query.get('limit') ?? all.length);
  const metadata = { resourceVersion: '1', continue: end < all.length ? String(end) : undefined };
  yield `{"metadata":${JSON.stringify(metadata)},"items":[`;
  for (const [index, item] of all.slice(start, end).entries()) yield (index > 0 ? ',' : '') + JSON.stringify(item());
  yield ']}';
}

function storePolicy(type: string, status?: unknown): KubeObject {
  const resourceVersion = String(Number(policy.metadata.resourceVersion) + 1);
  policy = { ...policy, metadata: { ...policy.metadata, resourceVersion }, status };
  watches.get(policy.kind)?.write(`${JSON.stringify({ type, object: policy })}\n`);
  return policy;
}

/** The answer to a request for one object. Undefined if there is no such object. */
async function answer(request: IncomingMessage, kind: string, name: string): Promise<unknown> {
  if (request.method === 'GET') {
    if (kind === 'Lease') return lease;
    if (kind === policy.kind) return policy;
    report.reads++;
    return listings.get(kind)?.get(name)?.();
  }
  const body = (await json(request)) as KubeObject;
  if (kind === 'Lease') return (lease = body);
  if (kind === policy.kind) return storePolicy('MODIFIED', body.status);
  if (body.kind === 'SelfSubjectReview') return { status: { userInfo: { username: 'chaperone' } } };
  if (body.type === 'Normal') return { ...body, metadata: {} };
  report.unexpected.push(`${request.method} ${request.url}`);
  return undefined;
}

async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
  const send = (body: unknown, status = 200): unknown => response.writeHead(status).end(JSON.stringify(body));
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://server');
  if (pathname === '/report') return send({ ...report, status: policy.status });
  if (pathname === '/require') return send(storePolicy('ADDED'));
  if (pathname === '/api' || pathname === '/apis') return send(discovery(pathname === '/api'));

  const [, plural, name] = PATH.exec(pathname) ?? [];
  const kind = RESOURCES.find((resource) => resource.plural === plural)?.kind ?? '';
  if (request.method === 'GET' && searchParams.has('watch')) {
    report.watched.push(kind);
    watches.set(kind, response);
    return response.flushHeaders();
  }
  const configuration = request.method === 'GET' && webhookConfiguration(plural, name);
  if (configuration) return send(configuration);
  if (request.method === 'GET' && name === undefined)
    return pipeline(Readable.from(page(kind, searchParams), { highWaterMark: 1 }), response);
  const object = await answer(request, kind, name ?? '');
  return send(object ?? {}, object ? 200 : 404);
}

const server = createServer((request, response) => void handle(request, response).catch(() => response.destroy()));
server.listen(0, LOOPBACK, () => console.log(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`));
