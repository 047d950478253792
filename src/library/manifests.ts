/** The library deals in plain objects. Their places in files are kept beside them, for findings to name. */
import { isRecord } from '../commands/drain-check/saved.js';
import { nextTurn } from '../event-loop/turns.js';
import type { Located } from '../files/documents.js';
import { decodeManifests, readManifests as read, type Manifest } from '../files/manifests.js';
import { coverageOf, skippedFolders, type Coverage } from '../files/subfolders.js';
import { InputError } from '../model/errors.js';
import { isMap } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';

export interface ReadOptions {
  /** Also reads the folders inside a folder. */
  readonly recursive?: boolean;
}

const BATCH = 500;
const places = new WeakMap<object, Located>();
const coverages = new WeakMap<object, Coverage>();

/** Reads the objects in files and folders, as `-f` does. It rejects with every fault, each by file and line. */
export async function readManifests(
  paths: string | readonly string[],
  options: ReadOptions = {},
): Promise<KubeObject[]> {
  const manifests = await read([paths].flat(), { recursive: options.recursive });
  const coverage = await coverageOf([paths].flat(), { recursive: options.recursive });
  for (const manifest of manifests) {
    places.set(manifest.object, manifest);
    coverages.set(manifest.object, coverage);
  }
  return manifests.map(({ object }) => object);
}

/** The subfolders of manifests that `readManifests` left out when it read these objects. */
export function skippedBeside(objects: readonly object[]): string[] {
  return skippedFolders([...new Set(objects.flatMap((object) => coverages.get(object) ?? []))]);
}

/** Copies the objects as JSON, as a client would send them, so that no result shares a part with an input. */
function manifestsOf(objects: readonly object[], firstIndex = 0): Manifest[] {
  refuseOtherThanArray(objects);
  const copies = JSON.parse(JSON.stringify(objects)) as unknown[];
  return decodeManifests(
    copies.map((value, index) => {
      const source = `objects[${firstIndex + index}]`;
      return { source, locate: () => source, ...places.get(objects[index] as object), value };
    }),
  );
}

/** Like `manifestsOf`, for the functions that plan objects, and so read more of them than `readCluster` keeps. */
export function wholeManifestsOf(objects: readonly object[]): Manifest[] {
  refuseOtherThanArray(objects);
  if (objects.some((object) => isMap(object) && isRecord(object as KubeObject)))
    throw new InputError('what readCluster gives is for report, drainCheck and upgradeCheck; give manifests here');
  return manifestsOf(objects);
}

/** Like `manifestsOf`, a batch at a time, since a copy of a whole cluster may not fit in a string. */
export async function* eachManifestOf(objects: readonly object[]): AsyncGenerator<Manifest> {
  refuseOtherThanArray(objects);
  for (let first = 0; first < objects.length; first += BATCH) {
    yield* manifestsOf(objects.slice(first, first + BATCH), first);
    await nextTurn('loop');
  }
}

export function refuseOtherThanArray(objects: unknown): void {
  if (!Array.isArray(objects)) throw new InputError('give the policies and objects in one array');
}
