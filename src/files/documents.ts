import type { Readable } from 'node:stream';
import { MAX_FAULTS, type FieldPath } from '../model/faults.js';
import { ParseFault } from '../parsing/parse-fault.js';
import { parseStream } from '../parsing/stream.js';
import { fileErrorReason, refuseFaults } from './faults.js';
import { filesAt, readInput, STDIN } from './inputs.js';
import { buildKustomization } from './kustomize.js';

export interface ReadOptions {
  /** What the path `-` reads. The default is the standard input of the process. */
  readonly stdin?: Readable | undefined;
  readonly recursive?: boolean | undefined;
  /** Folders that `kubectl kustomize` builds. Their objects come before those of the paths. */
  readonly kustomize?: readonly string[] | undefined;
  readonly kustomizeFlags?: readonly string[] | undefined;
  /** Refuses a repeated key, and one that is not read as written, such as `1.10`. kubectl takes both. */
  readonly exactKeys?: boolean | undefined;
}

export interface Located {
  /** The `-f` path or `-k` folder that it came from. */
  readonly origin?: string | undefined;
  /** `file:line` of the start. */
  readonly source: string;
  /** `file:line` of a field, or of its nearest ancestor. */
  readonly locate: (path: FieldPath) => string;
}

export interface Document extends Located {
  readonly file: string;
  readonly value: unknown;
}

/** The YAML and JSON documents in files, folders and `-`, as plain values. An InputError lists every fault. */
export async function readDocuments(paths: readonly string[], options: ReadOptions = {}): Promise<Document[]> {
  const documents: Document[] = [];
  const faults: string[] = [];
  for await (const document of eachDocument(paths, options, faults)) documents.push(document);
  refuseFaults(faults);
  return documents;
}

/** Yields what can be read and adds the rest to `faults`, so that a caller can list them among its own. */
export async function* eachDocument(
  paths: readonly string[],
  { stdin, recursive = false, kustomize = [], kustomizeFlags, exactKeys }: ReadOptions,
  faults: string[],
): AsyncGenerator<Document> {
  if (paths.indexOf(STDIN) !== paths.lastIndexOf(STDIN)) refuseFaults(['"-" (standard input) can be given only once']);
  const report = (name: string) => (error: unknown) => void faults.push(`${name}: ${fileErrorReason(error)}`);

  function* documentsIn(origin: string, file: string, text = ''): Generator<Document> {
    for (const parsed of parseStream(text, exactKeys)) {
      if (faults.length >= MAX_FAULTS) return;
      if (parsed instanceof ParseFault) {
        faults.push(`${file}:${parsed.line}: ${parsed.message}`);
      } else {
        const locate = (field: FieldPath): string => `${file}:${parsed.lineOf(field)}`;
        yield { origin, file, value: parsed.value, source: locate([]), locate };
      }
    }
  }

  for (const folder of kustomize) {
    const name = `<kustomize ${folder}>`;
    yield* documentsIn(name, name, await buildKustomization(folder, kustomizeFlags).catch(report(name)));
  }
  for (const path of paths) {
    for (const file of (await filesAt(path, recursive).catch(report(path))) ?? []) {
      const name = file === STDIN ? '<stdin>' : file;
      yield* documentsIn(path, name, await readInput(file, stdin).catch(report(name)));
    }
  }
}
