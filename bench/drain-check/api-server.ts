/** Lists a large cluster's whole objects, and does nothing else. Its argument is a `Shape` as JSON. */
import { listingsOf } from './cluster.js';
import type { Shape } from './layout.js';
import { serveLists } from './serve-lists.js';

serveLists(listingsOf(JSON.parse(process.argv[2] ?? '') as Shape));
