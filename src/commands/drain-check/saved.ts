/**
 * The file of `--save`: one JSON document, with an object on each line, so that a large one can be read by the line.
 */
import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { errorListing, fileErrorReason } from '../../files/faults.js';
import { decodeManifests, readManifests, type Manifest } from '../../files/manifests.js';
import { LineSplitter } from '../../kube/lines.js';
import { InputError } from '../../model/errors.js';
import { formatFault, type FieldPath } from '../../model/faults.js';
import { API_VERSION, SAVED_CLUSTER_KIND as KIND } from '../../model/names.js';
import type { KubeObject } from '../../model/objects.js';
import { validated } from '../../model/validation.js';
import { inMebibytes, MAX_FILE_BYTES } from '../../parsing/limits.js';
import { parseJsonLine } from '../../parsing/stream.js';

const OPENING = `{"apiVersion":"${API_VERSION}","kind":"${KIND}",`;
const BEFORE_OBJECTS = ',"objects":[\n';
const CLOSING = ']}';
/** Far more than the first line takes. */
const HEAD_BYTES = 65_536;

const names = z.array(z.string());
const READING = z.object({
  /** When the cluster was read. Rehearsals use this as the current time, however much later the file is used. */
  time: z.iso.datetime({ offset: true }),
  /** The kinds that the user was refused. */
  unread: names,
  chaperone: z.object({
    /** Whether Chaperone's eviction webhook is registered. */
    installed: z.boolean(),
    /** Its namespace, if the cluster showed that no replica there is Ready. */
    downIn: z.string().optional(),
    /** False under the server's `--no-evictions`. */
    evictions: z.boolean(),
    excludedNamespaces: names,
    excludedKinds: names,
    poolLabels: names,
  }),
});

/** What a reading of a cluster found out besides its objects. */
export type Reading = z.output<typeof READING>;

export interface Snapshot {
  readonly reading: Reading;
  /** Trimmed to what a drain depends on. */
  readonly objects: readonly KubeObject[];
}

/** The `Reading` as a Kubernetes-style object, so that it can be passed in one list with the cluster's objects. */
export function recordOf(reading: Reading): KubeObject {
  return { apiVersion: API_VERSION, kind: KIND, metadata: { name: 'cluster' }, ...reading };
}

export function isRecord({ apiVersion, kind }: KubeObject): boolean {
  return kind === KIND && apiVersion === API_VERSION;
}

export function readingIn({ object, locate }: Manifest): Reading {
  const { data, issues } = validated(READING, object);
  if (data !== undefined) return data;
  const faults = issues.map(({ path, message }) => ({ path: path as FieldPath, message }));
  throw errorListing(faults.map((fault) => `${locate(fault.path)}: ${KIND}: ${formatFault(fault)}`));
}

/** The objects inside a saved cluster, checked as those of any file are. */
export function objectsIn({ object: { objects = [] }, locate }: Manifest): Manifest[] {
  if (!Array.isArray(objects)) throw new InputError(`${locate(['objects'])}: ${KIND}: objects: must be a list`);
  return decodeManifests(
    objects.map((value: unknown, index) => ({
      value,
      source: '',
      locate: (path) => locate(['objects', index, ...path]),
    })),
  );
}

export async function save(path: string, { reading, objects }: Snapshot): Promise<void> {
  function* lines(): Generator<string> {
    yield JSON.stringify(recordOf(reading)).slice(0, -1) + BEFORE_OBJECTS;
    for (const [index, object] of objects.entries())
      yield `${JSON.stringify(object)}${index < objects.length - 1 ? ',' : ''}\n`;
    yield `${CLOSING}\n`;
  }
  await pipeline(lines, createWriteStream(path)).catch((error: unknown) => {
    throw new InputError(`--save: cannot write ${path}: ${fileErrorReason(error)}`);
  });
}

/** The objects in files, in order. Only a saved cluster may be larger than the limit on files. */
export async function* manifestsAt(paths: readonly string[]): AsyncGenerator<Manifest> {
  if (paths.indexOf('-') !== paths.lastIndexOf('-'))
    throw new InputError('"-" (standard input) can be given only once');
  for (const path of paths) yield* (await isLargeAndSaved(path)) ? byTheLine(path) : await readManifests([path]);
}

/**
 * A saved cluster can pass the limit on values before the one on bytes, so one of half that size is read by the line
 * too, unless another tool has changed its lines.
 */
async function isLargeAndSaved(path: string): Promise<boolean> {
  const { size = 0 } = (await stat(path).catch(() => undefined)) ?? {};
  if (size <= MAX_FILE_BYTES / 2) return false;
  const start = (await createReadStream(path, { end: HEAD_BYTES, encoding: 'utf8' }).toArray()).join('');
  return start.startsWith(OPENING) && (size > MAX_FILE_BYTES || start.includes(BEFORE_OBJECTS));
}

async function* byTheLine(path: string): AsyncGenerator<Manifest> {
  const splitter = new LineSplitter();
  let [number, isWhole] = [0, false];
  let lineBytes = 0;
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    lineBytes += chunk.length;
    if (lineBytes > MAX_FILE_BYTES)
      throw new InputError(
        `${path}:${number + 1}: the line is longer than the limit of ${inMebibytes(MAX_FILE_BYTES)}`,
      );
    for (const line of splitter.push(chunk)) {
      lineBytes = 0;
      const source = `${path}:${++number}`;
      const text = line.trimEnd();
      isWhole = text === CLOSING;
      if (isWhole) continue;
      const value = parseJsonLine(number === 1 ? text + CLOSING : text.replace(/,$/, ''), source);
      yield* decodeManifests([{ value, source, locate: () => source }]);
    }
  }
  if (!isWhole) throw new InputError(`${path}:${number}: the saved cluster is cut short; save it again`);
}
