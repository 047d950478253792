const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 64 * MIB;

/** kubectl's output has 20 to 50 bytes a line, so a file of the largest size has about 3 million at most. */
export const MAX_FILE_LINES = 5_000_000;

/** The entries of all maps and lists. JSON with no white space has about 18 bytes for each, so 3.7 million in a file. */
export const MAX_JSON_VALUES = 5_000_000;

/** In all the documents of a file. A line of YAML mostly has one key and one value. */
export const MAX_FILE_YAML_NODES = 7_000_000;

/** In one map or list of JSON. A map of millions of different keys takes `JSON.parse` several seconds. */
export const MAX_ENTRIES = 1_000_000;

/** YAML documents, or JSON objects that follow each other. */
export const MAX_DOCUMENTS = 100_000;

/** The items of lists count too. Kubernetes supports up to 150,000 pods. */
export const MAX_FILE_OBJECTS = 250_000;

/** The API server takes a request of up to 3 MiB, and the largest CRDs have some tens of thousands of values. */
export const MAX_OBJECT_VALUES = 500_000;
export const MAX_OBJECT_TEXT = 8 * MIB;

/** The YAML parser builds a string from a piece for each escape, and each piece takes up to 100 bytes. */
export const MAX_YAML_ESCAPES = 5_000_000;

/** Parsing takes memory by the key and value, not by the byte. This is about 500,000 lines; etcd stores 1.5 MiB an object. */
export const MAX_YAML_NODES = 1_000_000;

/** The schemas of the largest CRDs nest about 50 deep. */
export const MAX_DEPTH = 200;

/** What the aliases of one file may add to it, measured as JSON. */
export const MAX_ALIAS_BYTES = 8 * MIB;

export const TOO_DEEP = `nested more than ${MAX_DEPTH} levels deep`;

export function inMebibytes(bytes: number): string {
  return `${bytes / MIB} MiB`;
}
