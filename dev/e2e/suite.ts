import type { Cleanup } from './cleanup.js';
import type { Cluster } from './cluster.js';
import type { Options } from './options.js';
import type { Site } from './preflight.js';

/** What every check works with. */
export interface Suite {
  readonly cluster: Cluster;
  readonly cleanup: Cleanup;
  readonly options: Options;
  readonly site: Site;
  /** Prints a line of progress. */
  readonly say: (text: string) => void;
}
