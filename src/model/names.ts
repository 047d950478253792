/** Names that users and stored objects depend on. They never change. */

export const GROUP = 'chaperone.dev';
export const VERSION = 'v1alpha1';
/** The kind of the one object in a file that `--save` writes. */
export const SAVED_CLUSTER_KIND = 'SavedCluster';
export const API_VERSION = `${GROUP}/${VERSION}`;

export const KEY_PREFIX = `${GROUP}/`;
export const LEDGER_ANNOTATION = `${GROUP}/ledger`;
/** The one annotation that asks for edits with no policy. The ledger names it as their source. */
export const OWNER_ANNOTATION = `${GROUP}/owner`;

export const FIELD_MANAGER = 'chaperone';
export const DEFAULT_NAMESPACE = 'chaperone-system';

export const LAST_APPLIED_ANNOTATION = 'kubectl.kubernetes.io/last-applied-configuration';
export const MIRROR_POD_ANNOTATION = 'kubernetes.io/config.mirror';
export const REVISION_ANNOTATION = 'deployment.kubernetes.io/revision';

/** The annotations in which Chaperone keeps its own records. No user writes them. */
export const RECORD_ANNOTATIONS: readonly string[] = [
  'ledger',
  'disruption-policy',
  'replacing',
  'added',
  'shutdown-delayed',
].map((name) => KEY_PREFIX + name);
