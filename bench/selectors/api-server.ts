/** Lists the objects of `workloads.ts` as a cluster has them. Its argument is a `Workloads` as JSON. */
import { randomUUID } from 'node:crypto';
import { pluralOf } from '../../src/model/kinds.js';
import { addTo } from '../../src/model/multimap.js';
import type { Listing } from '../drain-check/cluster.js';
import { serveLists } from '../drain-check/serve-lists.js';
import { discovery } from '../memory/discovery.js';
import { objectsOf, type Workloads } from './workloads.js';

const byPlural = new Map<string, string[]>();
for (const object of objectsOf(JSON.parse(process.argv[2] ?? '') as Workloads)) {
  const metadata = { ...object.metadata, uid: randomUUID(), generation: 1, resourceVersion: '1' };
  addTo(byPlural, pluralOf(object.kind), JSON.stringify({ ...object, metadata }));
}

const listingOf = (items: readonly string[]): Listing => [items.length, (index) => items[index] ?? ''];

serveLists(new Map([...byPlural].map(([plural, items]) => [plural, listingOf(items)])), {
  '/api': discovery(true),
  '/apis': discovery(false),
  '/apis/apps/v1/namespaces/chaperone-system/deployments/chaperone': { metadata: { name: 'chaperone' } },
});
