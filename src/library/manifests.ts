/** The library deals in plain objects. Their places in files are kept beside them, for findings to name. */
import type { Located } from '../files/documents.js';
import { decodeManifests, readManifests as read, type Manifest } from '../files/manifests.js';
import { InputError } from '../model/errors.js';
import type { KubeObject } from '../model/objects.js';

export interface ReadOptions {
  /** Also reads the folders inside a folder. */
  readonly recursive?: boolean;
}

const places = new WeakMap<object, Located>();

/** Reads the objects in files and folders, as `-f` does. It rejects with every fault, each by file and line. */
export async function readManifests(
  paths: string | readonly string[],
  options: ReadOptions = {},
): Promise<KubeObject[]> {
  const manifests = await read([paths].flat(), { recursive: options.recursive });
  for (const manifest of manifests) places.set(manifest.object, manifest);
  return manifests.map(({ object }) => object);
}

/** Copies the objects as JSON, as a client would send them, so that no result shares a part with an input. */
export function manifestsOf(objects: readonly object[]): Manifest[] {
  if (!Array.isArray(objects)) throw new InputError('give the policies and objects in one array');
  const copies = JSON.parse(JSON.stringify(objects)) as unknown[];
  return decodeManifests(
    copies.map((value, index) => {
      const source = `objects[${index}]`;
      return { source, locate: () => source, ...places.get(objects[index] as object), value };
    }),
  );
}
