const MIB = 1024 * 1024;

export const MAX_FILE_BYTES = 64 * MIB;

export const MAX_YAML_DOCUMENTS = 100_000;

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
