import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { LOOPBACK } from '../../dev/control-plane/ports.js';
import type { Listing } from './cluster.js';

/** The lists of Kubernetes' own groups and of Chaperone's. Those that the cluster has no objects for are empty. */
const LIST =
  /^\/(?:api|apis\/(?:apps|batch|policy|\w+\.k8s\.io|chaperone\.dev))\/v1\w*\/(?:namespaces\/[^/]+\/)?(\w+)$/;

/** Serves the listings in pages, and `answers` at their paths. It prints its URL. */
export function serveLists(
  listings: ReadonlyMap<string, Listing>,
  answers: Readonly<Record<string, object>> = {},
): void {
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://server');
    if (Object.hasOwn(answers, pathname)) return void response.end(JSON.stringify(answers[pathname]));
    const [, plural] = LIST.exec(pathname) ?? [];
    if (plural === undefined) return void response.writeHead(404).end('{}');
    const [count, item] = listings.get(plural) ?? [0, String];
    const start = Number(searchParams.get('continue'));
    const end = Math.min(count, start + Number(searchParams.get('limit') ?? count));
    const metadata = end < count ? { continue: String(end), remainingItemCount: count - end } : {};
    const items = Array.from({ length: end - start }, (_, offset) => item(start + offset));
    response.end(`{"metadata":${JSON.stringify(metadata)},"items":[${items.join()}]}`);
  });
  server.listen(0, LOOPBACK, () => console.log(`http://${LOOPBACK}:${(server.address() as AddressInfo).port}`));
}
