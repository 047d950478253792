/** Lists a large cluster's whole objects, and does nothing else. Its argument is a `Shape` as JSON. */
import { serveLists } from '../drain-check/serve-lists.js';
import { listingsOf, type Shape } from './cluster.js';

serveLists(listingsOf(JSON.parse(process.argv[2] ?? '') as Shape), {
  '/api': { items: [] },
  '/apis': { items: [] },
  '/apis/apps/v1/namespaces/chaperone-system/deployments/chaperone': { metadata: { name: 'chaperone' } },
});
