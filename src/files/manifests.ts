import { formatFault, MAX_FAULTS, type Fault, type FieldPath } from '../model/faults.js';
import { isMap, valueAt, type JsonMap } from '../model/json.js';
import type { KubeObject } from '../model/objects.js';
import { MAX_FILE_OBJECTS } from '../parsing/limits.js';
import { decodeObject } from './decode-object.js';
import { eachDocument, type Document, type Located, type ReadOptions } from './documents.js';
import { refuseFaults } from './faults.js';
import { buildHint } from './kustomize.js';
import { wrongType } from './metadata.js';
import { sizeFaults } from './size.js';

export interface Manifest extends Located {
  readonly object: KubeObject;
}

/**
 * The Kubernetes objects in files, folders and `-`, in order, read as kubectl reads them. Lists are flattened and a
 * missing namespace stays missing. An InputError lists every fault, each as `file:line: field: what is wrong`.
 */
export async function readManifests(paths: readonly string[], options: ReadOptions = {}): Promise<Manifest[]> {
  const manifests: Manifest[] = [];
  const faults: string[] = [];
  const objectsByFile = new Map<string, number>();
  for await (const document of eachDocument(paths, options, faults)) {
    // The other files of such a folder are patches or templates, and their faults would bury the hint.
    const hint = buildHint(document.file, document.value);
    if (hint !== undefined) refuseFaults([hint]);
    let count = objectsByFile.get(document.file) ?? 0;
    for (const manifest of manifestsIn(document, document.value, [], faults)) {
      if (++count > MAX_FILE_OBJECTS)
        refuseFaults([`${document.file}: more than ${MAX_FILE_OBJECTS} objects in one file`]);
      manifests.push(manifest);
    }
    objectsByFile.set(document.file, count);
  }
  refuseFaults([...new Set(faults)]);
  return manifests;
}

/** Objects that a program has made, checked and flattened as those of a file are. */
export function decodeManifests(documents: readonly Omit<Document, 'file'>[]): Manifest[] {
  const faults: string[] = [];
  const manifests = documents.flatMap((document) => [...manifestsIn(document, document.value, [], faults)]);
  refuseFaults([...new Set(faults)]);
  return manifests;
}

function* manifestsIn(document: Located, value: unknown, at: FieldPath, faults: string[]): Generator<Manifest> {
  if (faults.length >= MAX_FAULTS) return;
  const locate = (path: FieldPath): string => document.locate([...at, ...path]);
  const report = ({ path, message }: Fault): void => {
    faults.push(`${locate(path)}: ${formatFault({ path: [...at, ...path], message })}`);
  };

  if (!isMap(value)) {
    faults.push(`${locate([])}: not a Kubernetes object: expected a map with apiVersion, kind and metadata`);
  } else if (isList(value)) {
    const items = value.items ?? [];
    if (!Array.isArray(items)) return report({ path: ['items'], message: wrongType(items, 'a list') });
    // Judging one page would pass the objects on the others unseen.
    if (valueAt(value, ['metadata', 'continue']))
      report({ path: ['metadata', 'continue'], message: 'this is only one page of a list; `kubectl get` reads all' });
    for (const [index, item] of items.entries()) {
      if (faults.length >= MAX_FAULTS) return;
      yield* manifestsIn(document, withTypeOfList(item, value), [...at, 'items', index], faults);
    }
  } else {
    const fieldFaults = sizeFaults(value);
    if (fieldFaults.length > 0) return fieldFaults.forEach(report);
    const object = decodeObject(value, fieldFaults);
    fieldFaults.forEach(report);
    yield {
      object,
      origin: document.origin,
      locate,
      // Finding a line inside JSON costs a second parse, so it is done only when someone asks.
      get source() {
        return locate([]);
      },
    };
  }
}

/** To kubectl, any kind that has `items` is a list. */
function isList(value: JsonMap): boolean {
  return typeof value.kind === 'string' && (value.kind === 'List' || Object.hasOwn(value, 'items'));
}

/** The API server leaves the type out of the items of a PodList and its like. */
function withTypeOfList(item: unknown, list: JsonMap): unknown {
  if (!isMap(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion: list.apiVersion, kind: String(list.kind).replace(/List$/, '') };
}
